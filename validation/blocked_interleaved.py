"""Two rules, each in its own context: blocked training forgets the first, and interleaved training does not."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

grid = np.array([(size, speed) for size in np.linspace(-1, 1, 5) for speed in np.linspace(-1, 1, 5)])
first, second = (
    dy.Task(np.column_stack([grid, np.tile(np.eye(2)[context], (25, 1))]), grid[:, context], name=name)
    for context, name in enumerate(["judge size", "judge speed"])
)
schedules = {"blocked": [(first, 1000), (second, 1000)], "interleaved": [(first, 1), (second, 1)] * 1000}
plt.style.use("tableau-colorblind10")
figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
for ax, (name, phases) in zip(panels, schedules.items(), strict=True):
    net = dy.Network(64, "relu", init_variance=0.1)
    result = dy.simulate(dy.Curriculum(phases), net, learning_rate=0.02, runs=20, record="loss")
    losses = result["test_loss"].mean("run")
    losses.plot(ax=ax, add_legend=name == "interleaved", hue="test_set")
    ax.set(title=name, ylabel="loss")
    print(name, losses[-1].to_pandas().round(4).to_dict())
figure.savefig("blocked_interleaved.png")
