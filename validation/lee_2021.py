"""After a change of teacher, a student forgets most when the two teachers are neither alike nor unrelated."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

inputs, overlaps, ends = 1000, np.linspace(0, 1, 11), []
student, run = dy.Network(2, "erf", 1e-3), {"learning_rate": 1 / inputs, "epochs": range(0, 100_001, 1000)}
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for overlap, colour in zip(overlaps, plt.cm.viridis(0.9 * overlaps), strict=True):
    units = [np.eye(1, inputs), [[overlap, np.sqrt(1 - overlap**2)]] @ np.eye(2, inputs)]
    nets = [dy.Network.from_weights([unit, np.ones((2, 1))], "erf") for unit in units]
    tasks = dy.Curriculum((dy.tasks.teacher(nets[k], mask=np.eye(2)[k]), 50_000) for k in (0, 1))
    theory, simulated = (f(tasks, student, **run)["test_loss"][0, :, 0] for f in (dy.predict, dy.simulate))
    left.plot(theory["epoch"] / inputs, theory, color=colour)
    left.plot(theory["epoch"][::5] / inputs, simulated[::5], "o", color=colour, mfc="white", ms=3)
    right.plot(overlap, simulated[-1], "o", color=colour, mfc="white")
    ends.append(theory[-1])
    print(f"overlap {overlap:.1f}: final error {theory[-1].item():.4f}, simulated {simulated[-1].item():.4f}")
right.plot(overlaps, ends, "k", zorder=0)
left.set(xlabel="examples per input", ylabel="error on the first teacher")
right.set(xlabel="overlap of the teachers", ylabel="final error on the first teacher")
figure.savefig("lee_2021.png")
