"""How the error of each theory that is a limit falls with size.

python validation/limits.py
"""

import numpy as np

import dynamics as dy


def gradient_flow(rate: float) -> float:
    """The largest gap in mode strength on the four-item hierarchy, from Gaussian weights."""
    task, net = dy.tasks.hierarchy(), dy.Network()
    run = {"learning_rate": rate, "epochs": round(40 / rate), "record": "mode_strength"}
    return float(abs(dy.simulate(task, net, **run) - dy.predict(task, net, **run))["mode_strength"].max())


def regression(inputs: int) -> float:
    """The RMS relative gap in test loss between many inputs and the exact mean on 20 drawn sets of them."""
    settings, rng = {"times": np.geomspace(0.1, 100, 13), "noise": 0.5}, np.random.default_rng(0)
    limit = dy.theory.regression(2 * inputs, inputs, **settings)["test_loss"]
    tasks = (dy.Task(rng.normal(size=(2 * inputs, inputs)), np.ones(2 * inputs)) for _ in range(20))
    gaps = [dy.theory.regression(task, **settings)["test_loss"] / limit - 1 for task in tasks]
    return float(np.sqrt(np.mean(np.square(gaps))))


def overlaps(inputs: int) -> float:
    """The RMS gap in the overlaps with a teacher of two erf units, over 32 runs and 10 examples per input."""
    teacher = dy.tasks.teacher(dy.Network.from_weights([np.eye(2, inputs), np.ones((1, 2))], "erf"))
    first = np.array([[0.3, 0, 0.5, 0], [0, 0.1, 0, 0.5]]) @ np.eye(4, inputs)
    student = dy.Network.from_weights([first, np.ones((1, 2))], "erf")
    run = {"learning_rate": (0.5 / inputs, 0), "epochs": inputs * np.arange(1, 11), "record": "overlaps"}
    simulated = dy.simulate(teacher, student, runs=32, **run)["teacher_overlap"].values
    return float(
        np.sqrt(np.mean((simulated - dy.predict(teacher, student, **run)["teacher_overlap"].values) ** 2))
    )


if __name__ == "__main__":
    for gap, sizes in {
        gradient_flow: (0.16, 0.04, 0.01),
        regression: (25, 100, 400),
        overlaps: (50, 200, 800),
    }.items():
        print(gap.__name__, {size: float(f"{gap(size):.2g}") for size in sizes})
