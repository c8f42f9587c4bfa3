"""The files that a command leaves in its output folder."""
