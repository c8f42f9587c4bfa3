"""Networks against data: distances, fits, model comparison, simulated participants and power."""
