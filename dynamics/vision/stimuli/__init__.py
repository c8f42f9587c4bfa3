"""Images, and the triples that probe a model."""
