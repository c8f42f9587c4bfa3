"""What learns: architectures, initial weights, and what is recorded of them."""
