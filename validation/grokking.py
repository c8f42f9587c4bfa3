"""On addition modulo 23, a network fits its training set long before it gets the held-out sums right."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

p = 23
a, b = np.divmod(np.random.default_rng(0).permutation(p * p), p)
inputs, sums = np.hstack([np.eye(p)[a], np.eye(p)[b]]), np.eye(p)[(a + b) % p]
train, test = dy.Task(inputs[:320], sums[:320]), dy.Task(inputs[320:], sums[320:])
net = dy.Network(128, activation="x**2", init_variance=(4, 0.1))
epochs = np.geomspace(1, 10_000, 100).round()
settings = {"optimiser": "adam", "learning_rate": 0.003, "weight_decay": 5e-5, "record": "accuracy"}
result = dy.simulate(train, net, test=test, epochs=epochs, runs=3, **settings)
plt.style.use("tableau-colorblind10")
for name, accuracy in {"training": result["accuracy"], "held out": result["test_accuracy"][..., 0]}.items():
    plt.semilogx(result["epoch"], accuracy.mean("run"), label=name)
    print(name, "passes 95% at epochs", (accuracy > 0.95).idxmax("epoch").values)
plt.gca().set(xlabel="epoch", ylabel="accuracy")
plt.legend()
plt.savefig("grokking.png")
