"""The loss's largest curvature rises to 2 / learning rate and stays there, while the loss goes on falling."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

x = np.linspace(-1, 1, 20)
task = dy.Task(x, np.polynomial.Chebyshev.basis(5)(x))
net = dy.Network((32, 32), "tanh", init_variance=(2.0, 1.0, 0.03), bias=True)
plt.style.use("tableau-colorblind10")
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
for rate in (0.06, 0.04, 0.03):
    epochs = np.linspace(0, 400 / rate, 150).round()
    result = dy.simulate(task, net, learning_rate=rate, epochs=epochs, record=["loss", "curvature", "time"])
    left.semilogy(result["time"], result["loss"][0], label=f"rate {rate}")
    (dots,) = right.plot(result["time"], result["curvature"][0], ".", ms=3)
    right.axhline(2 / rate, color=dots.get_color(), lw=1)
    print(rate, "late curvature × rate / 2:", result["curvature"][0, 100:].median().item() * rate / 2)
left.set(xlabel="flow time", ylabel="loss")
right.set(xlabel="flow time", ylabel="largest curvature (lines: 2 / rate)")
left.legend()
figure.savefig("edge_of_stability.png")
