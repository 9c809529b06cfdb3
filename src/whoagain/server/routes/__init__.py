"""The API. Each file has a `router`, whose paths are whole: they begin with /v1."""
