"""Training populations of vision networks, probed as they learn."""
