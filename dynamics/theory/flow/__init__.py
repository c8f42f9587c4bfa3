"""Gradient flow of whole networks, in closed form and by integration: arrays in, arrays out."""
