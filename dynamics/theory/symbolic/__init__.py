"""The sympy side of the theory. Nothing here is imported by `predict`."""
