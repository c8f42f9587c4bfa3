"""The compiled training loop: tiles and threads on plain arrays."""
