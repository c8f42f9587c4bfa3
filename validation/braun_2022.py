"""Forgetting grows as two tasks differ, and a reversal is slow for a nearly balanced network."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

task, similarity = dy.tasks.hierarchy(), np.linspace(-0.9, 0.9, 7)
others, run = [dy.tasks.similar(task, value) for value in similarity], {"learning_rate": 0.005}
ends = [dy.simulate(dy.Curriculum([(task, 20_000), (one, 40_000)]), dy.Network(), **run) for one in others]
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
left.plot(similarity, [dy.theory.forgetting(task, one)["forgetting"] for one in others], "k")
left.plot(similarity, [end["test_loss"][0, -1, 0] for end in ends], "ko", mfc="white")
reversal = dy.Curriculum([(task, 40_000), (dy.tasks.similar(task, -1), 6000)])
for imbalance, colour in {1: "#0072B2", 0.1: "#D55E00", 0.01: "#009E73"}.items():
    net, epochs = dy.Network(4, init="aligned", imbalance=imbalance), np.arange(0, 3001, 20)
    theory = dy.theory.reversal(task, net, times=0.005 * epochs)["mode_strength"].sel(mode=1)
    simulated = dy.simulate(reversal, net, epochs=40_000 + epochs, **run)["mode_strength"][0, :, 0]
    right.plot(theory["time"], theory, colour, label=f"imbalance {imbalance}")
    right.plot(theory["time"][::5], simulated[::5], "o", color=colour, mfc="white", ms=4)
    print("reversal, largest gap:", np.abs(theory.values - simulated.values).max())
left.set(xlabel="similarity of the second task", ylabel="final loss on the first", xticks=[-1, 0, 1])
right.legend()
right.set(xlabel="flow time since the reversal", ylabel="strength of mode 1")
figure.savefig("braun_2022.png")
