"""`predict`: what gradient flow does from the weights with which `simulate` starts."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.progress import progress
from dynamics.networks.initialisation import initial_weights
from dynamics.networks.network import Network
from dynamics.networks.records import DEFAULT, Recording
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

from .flow.choice import METHODS, choose_paths
from .flow.gates import checked_gates, gates_hold, initial_gates
from .flow.paths import Path, Problem
from .flow.readout import from_modes, from_reduced

# Numbers handled at once, as weights of a batch of runs and as its records: enough to hide numpy's
# overhead, and few enough to stay in cache.
BATCH, CHUNK = 2**16, 2**18


def predict(
    task: Task,
    network: Network,
    *,
    learning_rate: float,
    epochs: Any,
    runs: int | None = None,
    seed: int = 0,
    record: str | Iterable[str] | None = None,
    weight_decay: float = 0.0,
    method: str = "auto",
    gates: Any = None,
) -> xr.Dataset:
    """Follow gradient flow: the limit of `simulate` as the learning rate shrinks.

    Parameters
    ----------
    task, network, runs, seed, record, weight_decay
        As in `simulate`. The same seed gives the same initial weights.
    learning_rate
        The flow time of one epoch.
    epochs
        A number records every epoch from 0 to it. A list records just those, however late.
    method
        "auto" uses a closed form where one is exact, and otherwise integrates to 1e-8.
        "closed_form" and "integrated" insist on one of the two. "small_weights" is the closed-form
        approximation for small Gaussian starts.
    gates
        Which hidden units are on for which stimuli, held fixed: a (stimulus, unit) or
        (run, stimulus, unit) array of zeros and ones, a list with one for each hidden layer, or
        "initial" for those with which a ReLU network starts. A ReLU network needs them.

    Returns
    -------
    xarray.Dataset
        The variables of `simulate`, over ``run`` and ``epoch``. ``attrs["method"]`` is
        "closed_form", "integrated" (if any run was) or "small_weights". For a ReLU network,
        ``attrs["gates_hold_until"]`` is the last recorded epoch up to which every run's units were
        on just where the gates say, or -1: later values describe the gated network alone.
    """
    from dynamics.networks.descent import Descent
    from dynamics.networks.records import recorded_epochs
    from dynamics.networks.schedule import Schedule

    schedule = Schedule.of(task)
    recording = Recording.plan(
        schedule, network, Descent.of(network, learning_rate), record, recorded_epochs(schedule, epochs), runs
    )
    rate = number("learning_rate", learning_rate, above=0)
    decay, seed = number("weight_decay", weight_decay, least=0), whole("seed", seed, least=0)
    one_of("method", method, METHODS)
    number("learning_rate times the last epoch", rate * int(recording.epochs[-1]), most=1e100)
    if gates is None and not network.linear:
        raise InputError(
            "No theory applies to a ReLU network whose gates are not given: which gates emerge from random "
            "weights cannot be predicted. Use simulate, or pass gates= (an array, or 'initial') to hold them fixed."
        )
    if gates is not None and not network.hidden:
        raise InputError("gates needs a hidden layer, and this network has none.")
    if isinstance(gates, str):
        one_of("gates", gates, ("initial",))
    elif gates is not None:
        gates = checked_gates(gates, task, network, recording.runs)

    literal = not network.linear or bool({"weights", "hidden_activity"} & set(recording.names))
    values, used, broken = recording.allocate(), set(), len(recording.epochs)
    batch = max(1, BATCH // _count_weights(recording))
    with progress(recording.runs * len(recording.epochs), "Predicting") as advance:
        for first in range(0, recording.runs, batch):
            count = min(batch, recording.runs - first)
            start = initial_weights(task, network, count, seed, first)
            own = None
            if isinstance(gates, str):
                own = initial_gates(task, start)
            elif gates is not None:
                own = [gate[first : first + count] for gate in gates]
            problem = Problem(task, start, rate * recording.epochs, decay, literal, own)
            for path in choose_paths(problem, method):
                used.add(path.method)
                for span, chunk, hold in _records(recording, problem, path):
                    for name, value in chunk.items():
                        values[name][first + path.runs, span] = value
                    if not hold.all():
                        broken = min(broken, span.start + int(hold.all(axis=0).argmin()))
                    advance(len(path.runs) * (span.stop - span.start))
    return recording.dataset(
        values,
        learner="theory",
        learning_rate=rate,
        seed=seed,
        weight_decay=decay,
        method="integrated" if "integrated" in used else used.pop(),
        gates=gates if gates is None or isinstance(gates, str) else "given",
        gates_hold_until=None if network.linear else int(recording.epochs[broken - 1]) if broken else -1,
    )


def _records(
    recording: Recording, problem: Problem, path: Path
) -> Iterator[tuple[slice, dict[str, np.ndarray], np.ndarray]]:
    """For each span of the times: the variables, and whether a ReLU network still has the gates."""
    task, names, times = recording.task, recording.names, problem.times
    modes, relu = task_modes(task), not recording.network.linear
    gates = None if problem.gates is None else [gate[path.runs] for gate in problem.gates]
    quick = set(names) <= set(DEFAULT) and not relu
    width = recording.values_per_record
    if quick and path.aligned is not None:
        width += 4 * path.aligned.v.shape[-1]
    else:
        width += _count_weights(recording) + len(task.stimuli) * max(recording.network.sizes(task)[1:])
    length = max(1, CHUNK // (width * len(path.runs)))
    for begin in range(0, len(times), length):
        span, hold = slice(begin, min(begin + length, len(times))), np.ones((1, 1), bool)
        if quick and path.aligned is not None:
            chunk = from_modes(path.aligned, times[span], modes, names)
        elif quick and path.reduced is not None:
            reduction, reduced = path.reduced
            chunk = from_reduced(reduction, reduced(span), gates, modes, names)
        elif gates is None:
            chunk = recording.from_weights(path.weights(span), task)
        else:
            weights = path.weights(span)
            chunk = recording.from_weights(weights, task, gates=[gate[:, None] for gate in gates])
            hold = gates_hold(task, weights, gates) if relu else hold
        yield span, chunk, hold


def _count_weights(recording: Recording) -> int:
    return sum(a * b for a, b in pairwise(recording.network.sizes(recording.task)))
