"""Statistics of probes and of trained populations. They need no torch."""
