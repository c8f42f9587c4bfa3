"""Loading a user's model, and the networks that the package trains."""
