"""How outputs become responses."""
