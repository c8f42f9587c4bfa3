"""Under cross-entropy a network first learns each feature's base rate, whatever the stimulus."""

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import entr

import dynamics as dy

task = dy.tasks.hierarchy(depth=3)
net = dy.Network(16, "tanh", init_variance=1e-4, bias=True, output="sigmoid")
epochs = np.geomspace(1, 20_000, 200).round()
result = dy.simulate(task, net, loss="cross_entropy", learning_rate=0.05, epochs=epochs, runs=20).mean("run")
rates = task.targets.mean(axis=0)
plt.style.use("tableau-colorblind10")
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
result["loss"].plot(ax=left, xscale="log", label="network")
left.axhline((entr(rates) + entr(1 - rates)).sum(), color="0.3", ls=":", label="best constant output")
for place, feature in enumerate(["root", "branch1", "branch1.1", "leaf1"]):
    right.semilogx(result["epoch"], result["output"].sel(feature=feature), color=f"C{place}", lw=1)
    right.axhline(rates[task.features.index(feature)], color=f"C{place}", ls=":", label=feature)
right.set(xlabel="epoch", ylabel="outputs (dotted: base rate)")
left.legend()
right.legend(loc="upper left", fontsize="small")
print("closest to the base rates:", abs(result["output"] - rates).max(["stimulus", "feature"]).min().item())
figure.savefig("constant_solution.png")
