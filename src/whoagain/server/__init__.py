"""The HTTP service, live audio and the review pages. It holds no domain logic."""
