"""Rumelhart's network tells plants from animals first, and one tree from another last."""

import os

import matplotlib.pyplot as plt
import numpy as np
from scipy.special import expit

import dynamics as dy

task = dy.read_task(f"{os.environ['DYNAMICS_DATA']}/rumelhart_tidy.csv")
net = dy.Network((8, 15), "sigmoid", 0.1, bias=True, output="sigmoid", enters={"relation": 2})
settings = {"learning_rate": 0.1, "batch_size": 1, "epochs": range(0, 6001, 25), "runs": 20}
result = dy.simulate(task, net, record=["weights", "accuracy"], **settings)
items = expit(result["weights_1"] + result["bias_1"])  # each item's pattern in the first hidden layer
groups = np.array(items["input"]).reshape(2, 2, 2)  # kingdom, class, item
pairs = {"plants | animals": groups, "birds | fish": groups[1], "trees | flowers": groups[0]}
plt.style.use("tableau-colorblind10")
for name, sides in (pairs | {"robin | canary": groups[1, 0], "pine | oak": groups[0, 0]}).items():
    one, other = (items.sel(input=np.ravel(side)).mean("input") for side in sides)
    distance = np.sqrt(((one - other) ** 2).sum("hidden_1")).mean("run")
    distance.plot(label=name)
    print(name, "is half made at epoch", (distance > distance[-1] / 2).idxmax().item())
print("final accuracy", result["accuracy"][:, -1].mean().item())
plt.ylabel("distance between representations")
plt.legend()
plt.savefig("rumelhart.png")
