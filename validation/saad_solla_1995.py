"""A student of three erf units waits on a plateau until each unit picks one of its teacher's."""

import matplotlib.pyplot as plt
import numpy as np

import dynamics as dy

inputs, readout = 1000, np.ones((1, 3))
teacher = dy.tasks.teacher(dy.Network.from_weights([np.eye(3, inputs), readout], "erf"))
first = np.random.default_rng(0).normal(size=(3, inputs)) / np.sqrt(2 * inputs) + 0.1 * np.eye(3, inputs)
student = dy.Network.from_weights([first, readout], "erf")
run = {"learning_rate": (0.8 / inputs, 0), "epochs": range(0, 300_001, 2000), "record": "overlaps"}
theory, simulated = dy.predict(teacher, student, **run), dy.simulate(teacher, student, runs=4, **run)
figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
steps = theory["epoch"] / inputs
for ax, name in zip(panels, ["test_loss", "teacher_overlap"], strict=True):
    lines, points = (one[name].mean("run").values.reshape(len(steps), -1) for one in (theory, simulated))
    ax.plot(steps, lines, color="#0072B2")
    ax.plot(steps[::6], points[::6], "o", color="#0072B2", mfc="white", ms=4)
    ax.set(xlabel="examples per input", ylabel=name.replace("_", " "))
    print(name, "largest gap:", np.abs(lines - points).max())
panels[0].set_yscale("log")
figure.savefig("saad_solla_1995.png")
