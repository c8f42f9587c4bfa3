"""The letters that every derivation shares, for use in ``subs`` and ``diff``."""

import sympy as sp

t = sp.Symbol("t", nonnegative=True)  # epochs times learning rate
a = sp.Function("a", positive=True)  # a mode's strength
a0 = sp.Symbol("a0", positive=True)
s = sp.Symbol("s", positive=True)  # the mode's singular value in the input-output correlation
d = sp.Symbol("d", positive=True)  # the mode's input variance
gamma = sp.Symbol("gamma", nonnegative=True)  # weight decay
eta = sp.Symbol("eta", positive=True)  # the learning rate
D = sp.Symbol("D", integer=True, positive=True)  # number of weight matrices
f = sp.Symbol("f", positive=True)  # a fraction of the final strength

# Unbalanced modes with input weights w and output weights r: z = |w + r|²/4, q = z |w - r|²/4.
z = sp.Function("z", positive=True)
z0, q, R = sp.symbols("z0 q R", positive=True)

# The shape bias: initial |w|², |r|² and w·r of a mode, and the hidden width.
alpha, beta, H = sp.symbols("alpha beta H", positive=True)
rho = sp.Symbol("rho", real=True)

# Signal in noise: a mode's true strength, and inputs per output.
theta, c = sp.symbols("theta c", positive=True)
