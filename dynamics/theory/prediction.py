"""`predict`: what gradient flow does from the weights with which `simulate` starts."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, number, one_of
from dynamics.core.errors import InputError
from dynamics.networks.descent import Descent
from dynamics.networks.losses import SQUARED, Loss
from dynamics.networks.network import Network, check_network
from dynamics.networks.optimisers import SGD, Optimiser
from dynamics.networks.records import Recording, recorded_epochs
from dynamics.networks.schedule import Schedule
from dynamics.networks.teachers import Teacher
from dynamics.tasks.curriculum import Curriculum
from dynamics.tasks.task import Task

from .flow.choice import METHODS
from .flow.following import follow
from .flow.gates import checked_gates


def predict(
    task: Task | Curriculum | Teacher,
    network: Network,
    *,
    learning_rate: float | Sequence[float] | None = None,
    epochs: int | Iterable[int] | None = None,
    times: Iterable[float] | None = None,
    runs: int | None = None,
    seed: int = 0,
    record: str | Iterable[str] | None = None,
    test: Task | Mapping[str, Task | Teacher] | None = None,
    loss: Literal["squared", "cross_entropy"] | Loss = "squared",
    optimiser: Literal["sgd", "adam"] | Optimiser = "sgd",
    weight_decay: float = 0.0,
    momentum: float = 0.0,
    batch_size: int | None = None,
    shuffle: bool = True,
    method: Literal["auto", "closed_form", "integrated", "small_weights"] = "auto",
    gates: ArrayLike | Sequence[ArrayLike] | Literal["initial"] | None = None,
) -> xr.Dataset:
    """Follow gradient flow: the limit of `simulate` as the learning rate shrinks.

    With a teacher it follows the overlaps instead, which is the limit as the number of inputs grows.

    Parameters
    ----------
    task, network, runs, seed, record, test, weight_decay
        As in `simulate`. The same seed gives the same initial weights.
    learning_rate
        The flow time of one full-batch epoch, or a tuple with each layer's rate.
    epochs
        A number records every epoch from 0 to it. A list records just those, however late.
    times
        In place of `epochs`, the flow times to record, which become the coordinate ``time``. The
        learning rate is then 1 unless it is given.
    loss, optimiser
        Only the defaults have a theory.
    momentum, batch_size, shuffle
        In the limit, momentum and mini-batches only make an epoch stand for more time.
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
        "closed_form", "integrated" (if any run was), "small_weights" or "overlaps". ``attrs["saddle"]`` is true,
        with a warning, if a closed form finds that a run starts on a saddle and stays there. For a ReLU network,
        ``attrs["gates_hold_until"]`` is the last recorded epoch up to which every run's units were
        on just where the gates say, or -1: later values describe the gated network alone.

    Examples
    --------
    >>> result = dy.predict(dy.tasks.hierarchy(), dy.Network(init="aligned"), times=[0.5, 1e12])
    >>> result.attrs["method"], (result["mode_strength"][0, -1] ** 2).round(9).values.tolist()
    ('closed_form', [7.0, 3.0, 1.0, 1.0])
    """
    one_of("method", method, METHODS)
    if times is None and learning_rate is None:
        raise InputError("Give learning_rate= and epochs=, or the flow times with times=.")
    options: dict[str, Any] = {
        "loss": loss,
        "optimiser": optimiser,
        "seed": seed,
        "weight_decay": weight_decay,
    }
    options |= {"momentum": momentum, "batch_size": batch_size, "shuffle": shuffle}
    schedule = Schedule.of(task, test)
    descent = Descent.of(check_network(network), 1.0 if learning_rate is None else learning_rate, **options)
    _refuse_without_theory(schedule, network, descent, gates)
    marks = (
        recorded_epochs(schedule, epochs) if times is None else _epochs_at(times, epochs, schedule, descent)
    )
    recording = Recording.plan(schedule, network, descent, record, marks, runs)
    number("learning_rate times the last epoch", float(recording.times[-1]), most=1e100)
    settings = {name: value for name, value in descent.settings.items() if name not in ("shuffle", "dtype")}
    if schedule.online:
        from .online import follow_overlaps

        values, facts = follow_overlaps(recording), dict[str, Any](method="overlaps")
    else:
        values, facts = _flow(recording, method, gates)
    found = recording.dataset(values, learner="theory", **settings, **facts)
    return (
        found if times is None else found.assign_coords(time=("epoch", np.unique(np.asarray(times, float))))
    )


def _refuse_without_theory(schedule: Schedule, network: Network, descent: Descent, gates: Any) -> None:
    kinds = {one.name for one in network.activations}
    uneven = any(
        phase.stimuli and phase.stimuli % min(descent.batch_size or 1, phase.stimuli)
        for phase in schedule.phases
    )
    for unmet, what in (
        (descent.loss != SQUARED, f"loss={descent.loss.name!r}"),
        (descent.optimiser != SGD, f"optimiser={descent.optimiser.name!r}"),
        (network.output != "linear", f"a {network.output} output"),
        (network.late, "inputs that enter at a later layer"),
        (
            not (schedule.online or network.linear or kinds == {"relu"}),
            f"activation={network.activation!r} on a fixed task",
        ),
        (uneven and not descent.shuffle, "mini-batches of unequal size in a fixed order"),
        (
            gates is not None and (schedule.online or len(schedule.sources) > 1),
            "gates on more than one set of stimuli",
        ),
    ):
        if unmet:
            raise InputError(f"No theory applies to {what}. Use simulate.")
    if gates is None and not (network.linear or schedule.online):
        raise InputError(
            "No theory applies to a ReLU network whose gates are not given: which gates emerge from random "
            "weights cannot be predicted. Use simulate, or pass gates= (an array, or 'initial') to hold them fixed."
        )
    if gates is not None and not network.hidden:
        raise InputError("gates needs a hidden layer, and this network has none.")


def _epochs_at(times: Any, epochs: Any, schedule: Schedule, descent: Descent) -> np.ndarray:
    """The epochs, whole or not, at which these flow times are reached."""
    values = finite_array("times", times)
    if epochs is not None or values.ndim > 1 or not values.size or values.min() < 0:
        raise InputError("times must be a flat list with none below 0, and takes the place of epochs.")
    values, phases = np.unique(values), schedule.phases
    speeds, starts = np.array([(descent.time_per_epoch(phase.stimuli), phase.start) for phase in phases]).T
    before = np.cumsum([0, *(speeds[:-1] * np.diff(starts))])
    own = np.maximum(np.searchsorted(before, values * (1 - 1e-14)) - 1, 0)
    marks = starts[own] + (values - before[own]) / speeds[own]
    return np.where(abs(marks - marks.round()) <= 1e-14 * marks, marks.round(), marks)


def _flow(recording: Recording, method: str, gates: Any) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    if method == "small_weights" and recording.schedule.length:
        raise InputError(
            "method='small_weights' takes no curriculum, since its later phases start from large weights."
        )
    if isinstance(gates, str):
        one_of("gates", gates, ("initial",))
    elif gates is not None:
        gates = checked_gates(gates, recording.task, recording.network, recording.runs)
    found = follow(recording, method, gates)
    if found.saddle:
        warnings.warn(
            "The start is on a saddle, to within rounding error, and exact gradient flow stays there with a mode "
            "unlearned. A simulation leaves it at a time that only its errors decide. To see an escape, give the "
            "layers an imbalance, or start from Gaussian weights.",
            RuntimeWarning,
            stacklevel=3,
        )
    held = int(recording.epochs[found.gates_broken - 1]) if found.gates_broken else -1
    return found.values, {
        "method": "integrated" if "integrated" in found.methods else found.methods.pop(),
        "saddle": found.saddle,
        "gates": gates if gates is None or isinstance(gates, str) else "given",
        "gates_hold_until": None if recording.network.linear else held,
    }
