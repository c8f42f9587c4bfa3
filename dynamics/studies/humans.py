"""Everything that `dynamics humans` computes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import prefixed, stamp
from dynamics.fitting.comparison import QUESTIONS, Learners, compare
from dynamics.fitting.contrasts import contrast
from dynamics.fitting.design import By
from dynamics.fitting.distances import distance
from dynamics.fitting.estimation import TOLERANCE, fit
from dynamics.fitting.pooling import POOLINGS, Pooling
from dynamics.fitting.timeline import block_places
from dynamics.human.effects import anova
from dynamics.human.marking import follows_task
from dynamics.human.scores import accuracy, accuracy_of, group_accuracy, response_matrices
from dynamics.human.spectrum import group_matrices, group_modes, response_svd
from dynamics.human.trials import SIMULATED, as_trials
from dynamics.learners.protocol import Learner
from dynamics.networks.network import Network
from dynamics.tasks.task import Task

from .distance_sweep import scaled_study

GROUP = "group_name"  # the dimension of the groups, since ``group`` is each participant's


def humans_study(
    data: pd.DataFrame | xr.DataArray,
    task: Task | None = None,
    *,
    learner: Learner | Network | str | None = None,
    learners: Learners | None = None,
    by: By | None = None,
    pooling: Pooling = "partial",
    network: Network | None = None,
    networks: xr.Dataset | None = None,
    readout: Literal["choice", "raw"] = "choice",
    missing: Literal["error", "drop", "skip"] = "error",
    ss_type: Literal[2, 3] = 2,
    chance: float | None = None,
    group_size: int | None = None,
    block_lengths: Sequence[float] | None = None,
    tolerance: float = TOLERANCE,
    resamples: int = 1000,
    seed: int = 0,
) -> xr.Dataset:
    """Every analysis that the data allow. One that they do not is left out, with the reason in ``attrs["notes"]``.

    Parameters
    ----------
    data
        Trials, or a group's results from `read_matrices`.
    learner
        The one to fit. By default `network`, or "flexible" for scores that do not say what was taught.
    learners
        As for `compare`. An empty list leaves the comparison out.
    networks
        A sweep over ``activation`` and ``init_variance`` for the distances. Without it, the study's is run.
    missing, ss_type
        As for `anova`. "skip" does without the ANOVA.
    task, by, pooling, network, readout, chance, group_size, block_lengths, tolerance, resamples, seed
        As for `fit`.

    Returns
    -------
    xarray.Dataset
        ``accuracy``, ``response`` and ``mode_strength``, and the results of each analysis under its prefix:
        ``accuracy_``, ``anova_``, ``svd_``, ``mode_``, ``distance_``, ``fit_``, ``contrast_`` and ``compare_``.
        With groups, those that describe the data come again under ``by_group_``, over ``group_name``.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> study = dy.studies.humans_study(dy.simulate_participants(task, participants=8), task, learners=[])
    >>> study["accuracy_mean"].dims, study.attrs["fit_fits"]
    (('block', 'level'), True)
    """
    for name, value, options in (
        ("readout", readout, ("choice", "raw")),
        ("missing", missing, ("error", "drop", "skip")),
        ("pooling", pooling, POOLINGS),
        ("by", by or "block", ("trial", "block")),
    ):
        one_of(name, value, options)
    resamples, seed = whole("resamples", resamples, least=20), whole("seed", seed, least=0)
    chance = None if chance is None else number("chance", chance, least=0, most=1)
    notes, parts, simulated, responses = list[str](), list[xr.Dataset](), False, None
    if isinstance(data, pd.DataFrame):
        data = as_trials(data, task)
        simulated = bool(data["participant"].astype(str).str.startswith(SIMULATED).any())
        notes.append(data.attrs.get("summary", ""))
        plain = task is not None and not {"angle", "rating"} & set(data) and follows_task(data, task)
        if plain and task and "choices" in data and "block" in data:
            responses = response_matrices(data, task)
        with _optional(notes, "accuracy or ANOVA", needed="block" in data and "rating" not in data):
            own = task if plain or "correct" in data else None
            scores = (
                accuracy(data, own) if responses is None or task is None else accuracy_of(responses, task)
            )
            if chance is not None:
                scores = scores.assign_coords(chance=("level", np.full(scores.sizes["level"], chance)))
            parts += [
                _accuracy(scores),
                _by_group(scores, _accuracy_means),
                _anova(scores, missing, ss_type, notes),
            ]
    else:
        kind = "response matrices" if "feature" in data.dims else "singular values"
        notes.append(
            f"Read {kind} for {data.sizes.get('block', 0)} blocks. With no trials, there is no ANOVA."
        )
        responses = data
    if responses is not None and task is not None:
        parts.append(responses.to_dataset(name=responses.name or "response"))
        if "feature" in responses.dims:
            with _optional(notes, "SVD or distances"):
                parts += _matrices(responses, task, network or Network(), networks, resamples, seed, notes)
    scored = isinstance(data, pd.DataFrame) and not {"choices", "angle", "rating"} & set(data)
    shared: dict[str, Any] = {
        "by": by,
        "pooling": pooling,
        "network": network,
        "readout": readout,
        "seed": seed,
    }
    shared |= {"chance": chance if scored else None, "block_lengths": block_lengths, "tolerance": tolerance}
    # What was asked for by name must not be left out with a mere note.
    with _optional(
        notes, "fit", needed=not parts or not isinstance(data, pd.DataFrame) or bool(learner or by)
    ):
        bare = scored and task is None and not {"feedback", "target"} & set(data)
        learner = learner or ("flexible" if bare else None)
        own_network: dict[str, Any] = {"network": None} if isinstance(learner, Learner | Network) else {}
        best = fit(
            data, task, learner=learner, group_size=group_size, resamples=resamples, **shared | own_network
        )
        parts += [_apart(prefixed(best, "fit", *best.attrs), "fit", parts), _contrasts(best)]
        notes.append(best.attrs["notes"])
        if learners is None or len(learners):
            with _optional(notes, "comparison of learners", needed=learners is not None):
                ranking = compare(data, task, learners=learners, resamples=resamples, **shared)
                parts.append(prefixed(ranking, "compare", "best", "verdict", "reasons", "by", *QUESTIONS))
    settings = {
        name: value for one in parts for name, value in one.attrs.items() if not name.endswith("_version")
    }
    settings |= {"task": task and task.name, "simulated_participants": simulated, "seed": seed}
    joined = xr.merge(parts, join="outer", compat="override", combine_attrs="drop")
    return stamp(joined, **settings, notes=[note for note in notes if note])


@contextmanager
def _optional(notes: list[str], what: str, needed: bool = False) -> Iterator[None]:
    """An analysis that these data cannot have costs none of the others."""
    try:
        yield
    except InputError as error:
        if needed:
            raise
        notes.append(f"No {what}: {error}")


def _accuracy_means(scores: xr.DataArray) -> xr.Dataset:
    return prefixed(group_accuracy(scores), "accuracy")


def _accuracy(scores: xr.DataArray) -> xr.Dataset:
    return _accuracy_means(scores).assign(accuracy=scores).assign_attrs(left_out=scores.attrs["left_out"])


def _by_group(values: xr.DataArray, analysis: Any) -> xr.Dataset:
    """An analysis of each group's people, in the blocks that they did."""
    if "group" not in values.coords or "participant" not in values.dims:
        return xr.Dataset()
    names = list(dict.fromkeys(values["group"].values.tolist()))
    each = [
        analysis(values.isel(participant=values["group"].values == name).dropna("block", how="all"))
        for name in names
    ]
    joined = xr.concat(
        [one.reset_coords(drop=True) for one in each], pd.Index(names, name=GROUP), join="outer"
    )
    return prefixed(joined.reindex(block=values["block"].values), "by_group")


def _anova(scores: xr.DataArray, missing: Any, ss_type: Any, notes: list[str]) -> xr.Dataset:
    if missing == "skip" or scores.sizes["participant"] < 2 or scores[0].size < 2:
        notes.append(
            "No ANOVA"
            + (", as asked." if missing == "skip" else ": it needs two participants and two cells.")
        )
        return xr.Dataset()
    try:
        table = anova(scores, missing=missing, ss_type=ss_type)
    except InputError as error:
        raise InputError(
            f"{error} With --missing skip, everything but the ANOVA runs on all the data."
        ) from None
    if dropped := json.loads(table.attrs["dropped"]):
        notes.append(f"Left out of the ANOVA only, for an empty cell: {listing(dropped, 50)}.")
    return prefixed(table, "anova", "participants", "dropped").assign_attrs(anova_sentence=table.attrs["apa"])


def _matrices(
    responses: xr.DataArray,
    task: Task,
    network: Network,
    networks: xr.Dataset | None,
    resamples: int,
    seed: int,
    notes: list[str],
) -> list[xr.Dataset]:
    """The SVD, the mode strengths and the distances, of everyone and of each group."""

    def spectrum(own: xr.DataArray) -> xr.Dataset:
        modes = group_modes(own, task, resamples, seed).rename_vars(
            mode_strength="strength", target_strength="target"
        )
        return xr.merge(
            [prefixed(response_svd(own, task), "svd"), prefixed(modes, "mode")],
            join="outer",
            compat="override",
        )

    parts = [spectrum(responses)]
    with _optional(notes, "SVD by group"):
        parts.append(_by_group(responses, spectrum))
    with _optional(notes, "distances"):
        blocks = int(block_places(responses["block"].values).max()) + 1
        runs = scaled_study(task, network, blocks, seed) if networks is None else networks

        def distances(own: xr.DataArray) -> xr.Dataset:
            return prefixed(distance(group_matrices(own, task), runs, blocks), "distance")

        parts.append(distances(responses).assign_attrs(distance_epochs=int(runs["epoch"].max())))
        parts.append(_by_group(responses, distances))
    return parts


def _apart(own: xr.Dataset, prefix: str, others: list[xr.Dataset]) -> xr.Dataset:
    """Levels or blocks that are not those of the other parts get a dimension of their own."""
    taken = {name: index for one in others for name, index in one.indexes.items()}
    clashes = [
        name
        for name in ("level", "block")
        if name in own.indexes and name in taken and not taken[name].equals(own.indexes[name])
    ]
    return own.rename(
        {name: f"{prefix}_{name}" for name in clashes} | ({"group": GROUP} if "group" in own.dims else {})
    )


def _contrasts(best: xr.Dataset) -> xr.Dataset:
    if best.sizes.get("group", 0) < 2 or not best.sizes["parameter"]:
        return xr.Dataset()
    each = [
        contrast(best, name)[["difference", "low", "high", "p"]] for name in best["parameter"].values.tolist()
    ]
    return prefixed(xr.concat(each, best.indexes["parameter"]), "contrast")
