"""Gradient descent on many small networks at once."""
