"""Linear regression overtrains most when it has as many examples as inputs."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

inputs, epochs, counts = 100, np.geomspace(1, 10_000, 17).round(), [20, 50, 80, 100, 125, 200, 300]
teachers = [dy.tasks.teacher(dy.Network((), init_variance=1), inputs, noise=0.5, seed=k) for k in range(40)]
net, run = dy.Network((), init_variance=0), {"learning_rate": 0.02, "epochs": epochs, "record": "loss"}
ends = [dy.simulate(one.sample(n, k), net, test=one, **run) for n in counts for k, one in enumerate(teachers)]
errors = np.reshape([end["test_loss"] for end in ends], (len(counts), 40, -1)).mean(axis=1)
theory = dy.theory.regression(range(10, 305, 5), inputs, times=0.02 * epochs, noise=0.5)
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for place, colour in {1: "#0072B2", 3: "#D55E00", 5: "#009E73"}.items():
    theory["test_loss"].sel(samples=counts[place]).plot(ax=left, color=colour, label=counts[place])
    left.plot(theory["time"], errors[place], "o", color=colour, mfc="white")
right.plot(theory["samples"], theory["test_loss"][:, -1], "k", label="at time 200")
right.plot(theory["samples"], theory["best_test_loss"], "k--", label="at the best time")
right.plot(counts, errors[:, -1], "ko", counts, errors.min(axis=1), "ks", mfc="white")
left.set(xlabel="flow time", ylabel="test loss", xscale="log", title="")
right.set(xlabel="examples, for 100 inputs")
left.legend(title="examples")
right.legend()
print("largest relative gap:", abs(errors / theory["test_loss"].sel(samples=counts) - 1).max().item())
figure.savefig("advani_saxe_2020.png")
