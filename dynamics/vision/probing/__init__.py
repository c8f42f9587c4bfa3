"""Measures of a model's behaviour on images."""
