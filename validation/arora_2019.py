"""Deeper linear networks complete a matrix at a lower rank, and given enough entries more accurately."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

shares = np.array([0.25, 0.3, 0.4, 0.5, 0.6])
run = {"learning_rate": 0.1, "epochs": [50_000], "record": "singular_value"}
tasks = [dy.tasks.low_rank(size=20, rank=2, observed=share) for share in shares]
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for depth, colour in {1: "#0072B2", 2: "#D55E00", 3: "#009E73"}.items():
    net = dy.Network((20,) * (depth - 1), init_variance=1e-3 ** (2 / depth))
    for follow, style, label in ((dy.predict, "-", f"depth {depth}"), (dy.simulate, "o", None)):
        ends = [follow(seen, net, test=unseen, **run) for seen, unseen in tasks]
        errors = [end["test_loss"].item() for end in ends] / (10 * (1 - shares))  # per entry
        ranks = [dy.theory.effective_rank(end).item() for end in ends]
        left.semilogy(shares, errors, style, color=colour, mfc="white")
        right.plot(shares, ranks, style, color=colour, mfc="white", label=label)
        print(depth, follow.__name__, np.round(errors, 4), np.round(ranks, 2))
left.set(xlabel="share of entries observed", ylabel="mean squared error on the others")
right.set(xlabel="share of entries observed", ylabel="effective rank")
right.legend()
figure.savefig("arora_2019.png")
