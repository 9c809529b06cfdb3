"""Callers that last: what is done with a store. `memory.Memory` is the way in."""
