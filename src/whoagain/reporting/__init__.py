"""Who calls again, and how they fare: linked calls as one page and its tables."""
