"""What `dynamics curves` computes: how one task is learned, in theory and in simulation."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import whole
from dynamics.core.errors import InputError
from dynamics.core.schema import stamp
from dynamics.networks.accuracy import marker
from dynamics.networks.network import Network, check_network
from dynamics.networks.schedule import Schedule
from dynamics.simulation.simulating import simulate
from dynamics.tasks.alignment import align
from dynamics.tasks.curriculum import Curriculum
from dynamics.tasks.modes import task_modes, task_svd
from dynamics.tasks.task import Task, check_task
from dynamics.theory.prediction import predict

from .horizon import automatic_epochs, automatic_learning_rate, automatic_width, followed_modes
from .phenomena import with_phenomena

RECORDS = 200
FEW_CELLS = 20_000  # up to which a table gets several runs, and a short training a record at every epoch
# Numbers of one learner's outputs: the most that a result keeps unasked, and the most that are looked at.
KEPT_OUTPUTS, SEEN_OUTPUTS = 2**22, 2**24


def curves_study(
    task: Task,
    network: Network | None = None,
    *,
    learning_rate: float | Sequence[float] | None = None,
    epochs: int | Sequence[int] | None = None,
    runs: int | None = None,
    record: str | Iterable[str] = (),
    test: Task | Sequence[Task] = (),
    then: Task | Sequence[Task] = (),
    **options: Any,
) -> xr.Dataset:
    """Simulate a task, predict it where a theory applies, and work out what its modes mean.

    Parameters
    ----------
    task, network
        What is learned, and by what: by default a linear network of `automatic_width`.
    learning_rate
        As in `simulate`. By default `automatic_learning_rate`.
    epochs
        How long to train: one number, or one for each task. By default `automatic_epochs`.
    runs
        By default 4, or 1 for a table of over 20,000 cells.
    record
        Variables to keep besides ``loss``, ``mode_strength`` and, if it is under about 4 million numbers, ``output``.
        A network with a sigmoid or softmax output also records ``accuracy``.
    test, then
        Held-out tasks, and tasks to learn afterwards. Inputs and features are matched by name, by `tasks.align`.
    **options
        `seed`, `loss`, `optimiser`, `weight_decay`, `momentum`, `batch_size`, `shuffle` and `dtype`, as in `simulate`.

    Returns
    -------
    xarray.Dataset
        The recorded variables over ``learner`` ("theory" and "simulation"), and those of `task_svd`. For a large
        table they cover only the leading modes, and ``attrs["task_modes"]`` counts them all. ``attrs["no_theory"]``
        says why a theory is missing. The phenomena of the first task stand under prefixes, which `part` removes:
        ``stages``, ``expected`` (the stages in theory), ``distinctions``, ``graded`` (typicality), ``categories``,
        ``differentiation``, ``representation``, ``induction``, ``illusions``, ``stopping``, ``regimes`` and
        ``stability``. Those that do not apply are missing.

    Examples
    --------
    >>> study = dy.studies.curves_study(dy.tasks.hierarchy(), dy.Network(init="aligned"))
    >>> study["learner"].values.tolist(), study["stages_half_epoch"].round(-1).values.tolist()
    (['theory', 'simulation'], [80.0, 120.0, 190.0, 190.0])
    """
    later, held_out = ([one] if isinstance(one, Task) else list(one) for one in (then, test))
    tasks = _distinct(align(task, *later, *held_out)) if later or held_out else [check_task(task)]
    phases, tests = tasks[: 1 + len(later)], {one.name: one for one in tasks[1 + len(later) :]}
    task, network = phases[0], check_network(network or Network(automatic_width(*phases)))
    if not len(task_modes(task).s):
        raise InputError(f"{task.name} has no modes to learn: its features are uncorrelated with its inputs.")
    few = task.targets.size <= FEW_CELLS
    runs = network.count_runs(4 if runs is None and few and network.weights is None else runs)
    chosen = [name for name, given in (("epochs", epochs), ("learning_rate", learning_rate)) if given is None]
    rate: Any = learning_rate
    if rate is None:
        rate = min(automatic_learning_rate(one, network, runs, **options) for one in phases)
    lengths, settled = _lengths(phases, network, epochs, rate, runs, options)
    source = Curriculum(zip(phases, lengths, strict=True), task.name) if later else task

    cells = runs * Schedule.of(source).shown.targets.size
    marks = _marks(lengths, every=few and cells * sum(lengths) <= KEPT_OUTPUTS)
    names = ["loss", "mode_strength", *([record] if isinstance(record, str) else record)]
    names += ["accuracy"] * bool(network.output != "linear" and marker(task, network.output == "softmax"))
    kept, seen = (
        [*names, *["output"] * (cells * len(marks) <= most)] for most in (KEPT_OUTPUTS, SEEN_OUTPUTS)
    )
    settings = {"learning_rate": rate, "epochs": marks, "runs": runs, "test": tests, **options}
    simulated = simulate(source, network, record=seen, **settings)
    learners = {
        "simulation": simulated if "output" in kept else simulated.drop_vars("output", errors="ignore")
    }
    facts: dict[str, Any] = {"chosen": " ".join(chosen), "settled": settled, "sizes": network.sizes(task)}
    settings.pop("dtype", None)
    try:
        learners = {"theory": predict(source, network, record=kept, **settings), **learners}
    except InputError as error:
        facts["no_theory"] = str(error).split(". ")[0].split(": ")[0].rstrip(".") + "."

    result = (
        _side_by_side(learners)
        .merge(task_svd(task).drop_vars("stimulus" if "output" in kept else []))
        .isel(mode=slice(followed_modes(task, network)))
    )
    if "theory" in learners:
        facts["theory_gap"] = float(abs(result["mode_strength"].diff("learner")).max())
    result = stamp(result, **facts, **_about(phases, tests), phase_epochs=lengths)
    first_phase = simulated.sel(epoch=slice(lengths[0])).sel(
        {"stimulus": list(task.stimuli)} if "output" in seen else {}
    )
    return with_phenomena(result, task, network, first_phase, rate, options)


def _distinct(tasks: list[Task]) -> list[Task]:
    """Tasks with names that differ, since results tell them apart by name."""
    names = [task.name for task in tasks]
    return [
        replace(task, name=f"{task.name} ({place + 1})") if task.name in names[:place] else task
        for place, task in enumerate(tasks)
    ]


def _lengths(
    phases: list[Task], network: Network, epochs: Any, rate: Any, runs: int, options: dict[str, Any]
) -> tuple[list[int], bool | None]:
    """Each phase's epochs and, if they were chosen, whether all settled."""
    if epochs is not None:
        lengths = [whole("epochs", length) for length in np.ravel(epochs).tolist()]
        if len(lengths) not in (1, len(phases)):
            raise InputError(f"epochs must be one number, or one for each of the tasks ({len(phases)}).")
        return lengths * (len(phases) // len(lengths)), None
    found, runs = [], runs if network.weights else min(runs, 8)
    for task in phases:
        found.append(automatic_epochs(task, network, rate, runs, **options))
        if len(found) < len(phases):
            end = [found[-1].epochs]
            network = Network.from_result(
                simulate(
                    task, network, learning_rate=rate, epochs=end, runs=runs, record="weights", **options
                )
            )
    return [one.epochs for one in found], all(one.settled for one in found)


def _marks(lengths: list[int], every: bool) -> np.ndarray:
    """Every epoch of a short phase. Of a long one, an even grid and a geometric one, for fast and slow modes."""
    grids = [
        np.arange(last + 1)
        if last <= (5 if every else 1) * RECORDS
        else np.round([*np.linspace(0, last, RECORDS // 2 + 1), *np.geomspace(1, last, RECORDS * 2 // 3)])
        for last in lengths
    ]
    return np.unique(np.concatenate([grid + sum(lengths[:place]) for place, grid in enumerate(grids)]))


def _side_by_side(learners: dict[str, xr.Dataset]) -> xr.Dataset:
    names = xr.Variable("learner", np.array(list(learners)))
    both = xr.concat(
        list(learners.values()), names, coords="minimal", compat="override", combine_attrs="drop"
    )
    return both.assign_attrs(
        {name: value for each in learners.values() for name, value in each.attrs.items() if name != "learner"}
    )


def _about(phases: list[Task], tests: dict[str, Task]) -> dict[str, Any]:
    """The attributes that describe the tasks, and what in the test sets no training could have taught."""
    task = phases[0]

    def used(tasks: Iterable[Task]) -> tuple[set[Any], set[Any]]:
        inputs = {at for one in tasks for at in np.flatnonzero(one.inputs.any(axis=0))}
        seen = (np.ones(len(one.features)) if one.mask is None else one.mask.any(axis=0) for one in tasks)
        return inputs, {at for features in seen for at in np.flatnonzero(features)}

    untrained = [
        len(tested - trained) for tested, trained in zip(used(tests.values()), used(phases), strict=True)
    ]
    return {
        "task_stimuli": len(task.stimuli),
        "task_modes": len(task_modes(task).s),
        "task_masked": 0 if task.mask is None else int((~task.mask[:, task.mask.any(axis=0)]).sum()),
        "task_summary": " ".join(one.summary for one in (*phases, *tests.values()) if one.summary),
        "untrained_inputs": untrained[0] if tests else None,
        "untrained_features": untrained[1] if tests else None,
    }
