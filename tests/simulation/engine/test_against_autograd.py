"""Random mixtures of every option, against torch's own autograd and optimisers."""

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.networks.activations import FORMULAS
from dynamics.networks.losses import LOSSES
from dynamics.networks.optimisers import OPTIMISERS
from dynamics.networks.teachers import fresh_examples
from dynamics.simulation import training
from dynamics.simulation.engine.kernel import shuffle

torch = pytest.importorskip("torch")
F, X = torch.nn.functional, sympy.Symbol("u")
OWN = str(dy.Network(activation=X * sympy.tanh(X) + sympy.log(1 + sympy.exp(X)) / 4).activation)
ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": F.relu,
    "leaky_relu": F.leaky_relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "erf": lambda x: torch.erf(x / 2**0.5),
    "gelu": F.gelu,
    OWN: lambda x: x * x.tanh() + F.softplus(x) / 4,
}


def order(stimuli, run, epoch):
    places = np.zeros(stimuli, int)
    with np.errstate(over="ignore"):
        shuffle(places, 0, run, epoch)
    return places


class Reference:
    """One run in torch, from the weights that a result recorded at epoch 0."""

    def __init__(self, network, start, run, loss="squared"):
        self.network, self.kind, self.depth = network, loss, len(network.hidden) + 1
        names = [name for name in start if name.startswith(("weights_", "bias_"))]
        self.weights = {
            name: torch.tensor(start[name].sel(run=run, epoch=0).values, requires_grad=True) for name in names
        }

    def sums(self, inputs, weights=None):
        """The last input is the one that may enter late."""
        weights, late = weights or self.weights, dict(self.network.enters).get("cue", 1)
        inputs = torch.tensor(inputs)
        x = inputs if late == 1 else inputs[:, :-1]
        for layer in range(1, self.depth + 1):
            x = torch.cat([x, inputs[:, -1:]], 1) if layer == late > 1 else x
            x = x @ weights[f"weights_{layer}"].T + weights.get(f"bias_{layer}", 0)
            x = ACTIVATIONS[self.network.activations[layer - 1].name](x) if layer < self.depth else x
        return x

    def output(self, sums):
        return {"linear": sums, "sigmoid": sums.sigmoid(), "softmax": sums.softmax(1)}[self.network.output]

    def loss(self, task, rows=slice(None), weights=None):
        sums, y = self.sums(task.inputs[rows], weights), torch.tensor(task.targets[rows])
        if self.kind == "squared":
            entries = (self.output(sums) - y) ** 2 / 2
        elif self.network.output == "softmax":
            entries = -y * sums.log_softmax(1)
        else:
            entries = F.binary_cross_entropy_with_logits(sums, y, reduction="none")
        return (entries if task.mask is None else entries * torch.tensor(task.mask[rows])).sum(1).mean()

    def train(self, batches, learning_rate, optimiser="sgd", **options):
        rates = np.broadcast_to(learning_rate, self.depth)
        groups = [{"params": [value], "lr": rates[int(name[-1]) - 1]} for name, value in self.weights.items()]
        step = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimiser](groups, **options)
        for task, rows in batches:
            step.zero_grad()
            self.loss(task, rows).backward()
            step.step()


def close(found, expected):
    np.testing.assert_allclose(
        found, expected.detach() if hasattr(expected, "detach") else expected, rtol=0, atol=1e-10
    )


def assert_equals_autograd(phases, network, runs, test=None, batch_size=None, loss="squared", **options):
    epochs = sum(count for _, count in phases)
    result = dy.simulate(
        dy.Curriculum(phases) if len(phases) > 1 else phases[0][0],
        network,
        epochs=[0, 1, epochs],
        runs=runs,
        record=["weights", "output", "loss", "mode_strength"],
        test=test,
        batch_size=batch_size,
        loss=loss,
        **options,
    )
    reference, end = Reference(network, result, runs - 1, loss), result.sel(run=runs - 1, epoch=epochs)
    tasks = [task for task, count in phases for _ in range(count)]
    batches = (
        (task, rows)
        for epoch, task in enumerate(tasks)
        for rows in np.split(
            order(len(task.inputs), runs - 1, epoch),
            range(batch_size or 10**6, len(task.inputs), batch_size or 1),
        )
    )
    reference.train(batches, **options)
    for name, value in reference.weights.items():
        close(end[name], value)
    output = reference.output(reference.sums(tasks[0].inputs)).detach().numpy()
    close(end["output"][: len(output)], output)
    np.testing.assert_allclose(end["mode_strength"], dy.mode_strength(output, tasks[0]), rtol=1e-7, atol=1e-9)
    close(end["loss"], reference.loss(tasks[-1]))
    for place, task in enumerate([*(dict(phases) if len(phases) > 1 else ()), *([test] if test else ())]):
        close(end["test_loss"][place], reference.loss(task))


@st.composite
def mixtures(draw, most=14, hidden=None):
    """A network, some tasks that it can learn, and how."""
    choose, rng = (
        lambda *values: draw(st.sampled_from(values)),
        np.random.default_rng(draw(st.integers(0, 1000))),
    )
    hidden = draw(st.lists(st.integers(1, 35), max_size=3)) if hidden is None else hidden
    inputs, features, output = (
        draw(st.integers(2, most)),
        draw(st.integers(2, most)),
        choose("linear", "linear", "sigmoid", "softmax"),
    )
    names = [name for name in ACTIVATIONS if name in FORMULAS or name == OWN]
    network = dy.Network(
        hidden,
        choose(
            "linear",
            "linear",
            "relu",
            [choose(*names) for _ in hidden or [0]],
            [choose(*names) for _ in hidden or [0]],
        ),
        choose(0.01, 0.3, rng.uniform(0.01, 0.5, len(hidden) + 1)),
        bias=choose(False, False, True, "hidden", "output"),
        output=output,
        enters={"cue": choose(1, 1, max(len(hidden), 1))},
    )

    def task():
        count = choose(inputs, draw(st.integers(1, most)))
        x = (
            np.eye(inputs)
            if count == inputs and choose(True, False)
            else rng.normal(size=(count, inputs)) / np.sqrt(inputs)
        )
        mask = choose(None, None, (rng.random((count, features)) < 0.7) | np.eye(count, features, dtype=bool))
        return dy.Task(
            x, rng.random((count, features)) / 2, mask=mask, input_names=[*range(inputs - 1), "cue"]
        )

    optimiser = choose(*(one.name for one in OPTIMISERS))
    options = {
        "optimiser": optimiser,
        "loss": choose(*(one.name for one in LOSSES if output != "linear" or not one.probabilities)),
        "learning_rate": choose(
            0.03, 0.03, [*(choose(0, 0.01, 0.03) for _ in hidden), 0.03][:: choose(1, -1)]
        ),
        "weight_decay": choose(0, 0, 0.1),
        "batch_size": choose(None, None, 1, 3),
    } | ({"momentum": choose(0, 0, 0.6)} if optimiser == "sgd" else {})
    return (
        network,
        [task() for _ in range(choose(1, 1, 2))],
        options | {"test": task() if choose(True, False) else None},
    )


@settings(max_examples=300)
@given(mixtures(), st.sampled_from([1, 19]))
def test_any_mixture_of_options_equals_autograd(mixture, runs):
    network, tasks, options = mixture
    assert_equals_autograd([(task, 3) for task in tasks], network, runs, **options)


@settings(max_examples=20)
@given(mixtures(most=5, hidden=[20]))
def test_so_do_wide_layers_over_enough_epochs_for_every_shortcut(mixture):
    network, tasks, options = mixture
    network = dy.Network(20, "linear", 0.1, bias=network.bias, output=network.output)
    options["learning_rate"] = np.divide(options["learning_rate"], 30).tolist()
    assert_equals_autograd([(task, 200 // len(tasks)) for task in tasks], network, 9, **options)


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize(
    ("network", "options"),
    [
        (dy.Network(150, "relu", 1.0), {}),
        (dy.Network(150, "tanh", 1.0, output="softmax"), {}),
        (dy.Network((530, 400), "relu", 1.0, bias=True), {}),
        (dy.Network((140, 33), "sigmoid", 1.0, bias=True), {"momentum": 0.5, "batch_size": 70}),
        (dy.Network(150, "linear", 1.0, bias="output"), {"weight_decay": 0.1}),
        (dy.Network(150, "tanh", 0.1), {"batch_size": 1}),
    ],
)
def test_large_layers_equal_autograd(network, options, one_hot):
    rng = np.random.default_rng(0)
    task = dy.Task(None if one_hot else rng.normal(size=(161, 131)) / 12, rng.normal(size=(161, 135)) / 12)
    assert_equals_autograd([(task, 3)], network, 2, learning_rate=0.1, **options)


@given(mixtures())
def test_a_run_has_the_same_bits_in_either_layout_and_whatever_is_recorded(mixture):
    network, tasks, options = mixture
    common = {"task": dy.Curriculum([(task, 110) for task in tasks * 2]), "network": network, **options}
    many, one = dy.simulate(**common, runs=41, threads=3), dy.simulate(**common, threads=1)
    assert one.equals(many.isel(run=[0]))
    sparse = dy.simulate(**common, runs=41, threads=1, record="loss", epochs=[7, 220])
    assert sparse["loss"].equals(many["loss"].sel(epoch=[7, 220]))


@pytest.mark.parametrize(("runs", "batch_size"), [(1, None), (9, None), (9, 3)])
def test_a_teachers_fresh_examples_are_learned_as_autograd_learns_them(runs, batch_size, monkeypatch):
    monkeypatch.setattr(training, "FRESH_NUMBERS", 7 * 6 * (batch_size or 1))  # 7 epochs at a time
    teachers = [dy.tasks.teacher(dy.Network(2, "erf", 1), 5, noise=0.1, seed=seed) for seed in (0, 1)]
    network = dy.Network(3, "erf", 0.5)
    result = dy.simulate(
        dy.Curriculum([(one, 20) for one in teachers]),
        network,
        learning_rate=0.1,
        epochs=[0, 9, 40],
        runs=runs,
        record="weights",
        batch_size=batch_size,
    )
    reference, batches = Reference(network, result, runs - 1), []
    for phase, teacher in enumerate(teachers):
        supply = fresh_examples(teacher, 0, runs - 1, phase, 7 * (batch_size or 1))
        rows = np.concatenate([next(supply) for _ in range(3)]).reshape(21, -1, 6)[:20]
        batches += [(dy.Task(batch[:, :5], batch[:, 5:]), slice(None)) for batch in rows]
    reference.train(batches, 0.1)
    for name, value in reference.weights.items():
        close(result[name].isel(run=-1, epoch=-1), value)


@settings(max_examples=40)
@given(mixtures(most=4, hidden=[3, 2]))
def test_curvature_is_the_top_of_autograds_hessian(mixture):
    network, (task, *_), options = mixture
    rates = np.broadcast_to(options["learning_rate"], 3)
    result = dy.simulate(
        task,
        network,
        learning_rate=rates,
        loss=options["loss"],
        epochs=[0],
        runs=2,
        record=["weights", "curvature"],
    )
    reference = Reference(network, result, 1, options["loss"])
    names, parts = zip(*reference.weights.items(), strict=True)
    scales = [np.sqrt(rates[int(name[-1]) - 1] / rates.max()) for name in names]

    def loss(step):
        steps = step.split([part.numel() for part in parts])
        moved = [
            part + scale * one.reshape(part.shape)
            for part, scale, one in zip(parts, scales, steps, strict=True)
        ]
        return reference.loss(task, weights=dict(zip(names, moved, strict=True)))

    hessian = torch.autograd.functional.hessian(
        loss, torch.zeros(sum(part.numel() for part in parts), dtype=float)
    )
    assert result["curvature"][1, 0] == pytest.approx(
        torch.linalg.eigvalsh(hessian)[-1].item(), rel=1e-7, abs=1e-12
    )
