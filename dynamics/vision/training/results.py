"""Gather what the checkpoints record into the common schema."""

from dataclasses import asdict

import numpy as np
import xarray as xr

from dynamics.core.paths import PathLike
from dynamics.core.schema import stamp
from dynamics.vision.training.checkpoints import read_tensors
from dynamics.vision.training.probe_sets import bias_by_set
from dynamics.vision.training.study import Study

MEASURES = ("accuracy", "loss", "one_shot_accuracy")


def read_population(out: PathLike) -> xr.Dataset:
    """Read the results of `train` from its folder, whether or not training has ended.

    Parameters
    ----------
    out
        The folder that `train` was given.

    Returns
    -------
    xarray.Dataset
        As from `train`. What has not been measured yet is NaN, and ``attrs["finished_runs"]`` counts
        the runs that are complete.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16}, "matching": {"nets": 0}}
    >>> _ = vision.train(small, out="out", runs=1, steps=2, triples=vision.novel_triples(4, pixels=16))
    >>> vision.read_population("out").attrs["finished_runs"]
    1
    """
    study = Study.open(out)
    return join_runs(study, [read_run(study, run) for run in range(study.recipe.runs)])


def read_run(study: Study, run: int) -> xr.Dataset:
    recipe, sizes = study.recipe, study.notes()["probe_sets"]
    steps, nets = recipe.probed_steps, recipe.matching.nets
    margin = np.full((len(steps), len(recipe.probe.layers), sum(sizes.values())), np.nan, np.float32)
    measures, attrs = np.full((len(MEASURES), len(steps)), np.nan), {}
    for k, step in enumerate(steps):
        if study.checkpoint(run, step).exists():
            notes, tensors = read_tensors(study.checkpoint(run, step), "probe")
            margin[k] = tensors["probe"]["margin"].numpy()
            measures[:, k] = [notes["recorded"][name] for name in MEASURES]
            attrs = {name: notes[name] for name in ("computed_in", "device")}
    variables = {
        "shape_bias": (("epoch", "probe_set", "layer"), bias_by_set(margin, sizes).swapaxes(1, 2)),
        **{name: (("epoch",), values) for name, values in zip(MEASURES, measures, strict=True)},
        "margin": (("epoch", "layer", "triple"), margin),
    }
    if nets:
        bias = np.full((nets, len(recipe.matching_steps), len(sizes)), np.nan)
        accuracy = np.full(bias.shape[:2], np.nan)
        for net in range(nets):
            if study.matching_checkpoint(run, net).exists():
                history = read_tensors(study.matching_checkpoint(run, net))[0]["history"]
                bias[net] = [[one["shape_bias"][name]["pooled"] for name in sizes] for one in history]
                accuracy[net] = [one["one_shot_accuracy"] for one in history]
        variables["matching_shape_bias"] = ("matching_net", "matching_epoch", "probe_set"), bias
        variables["matching_one_shot_accuracy"] = ("matching_net", "matching_epoch"), accuracy
    return xr.Dataset(variables, attrs=attrs)


def join_runs(study: Study, runs: list[xr.Dataset]) -> xr.Dataset:
    recipe, notes = study.recipe, study.notes()
    sizes, facts, steps = notes["probe_sets"], notes["facts"], np.array(recipe.probed_steps)
    joined = xr.concat(runs, "run", data_vars="all", combine_attrs="drop_conflicts").assign_coords(
        run=np.arange(recipe.runs),
        epoch=("epoch", steps, {"long_name": "training step"}),
        passes=("epoch", steps / (facts["training_images"] // facts["batch"])),
        probe_set=list(sizes),
        layer=list(recipe.probe.layers),
        triple_set=("triple", np.repeat(list(sizes), list(sizes.values()))),
        objects=(("triple", "object_role"), np.array(notes["objects"])),
    )
    finished = joined["shape_bias"].notnull().all(["epoch", "probe_set", "layer"])
    if recipe.matching.nets:
        finished &= (
            joined["matching_shape_bias"].notnull().all(["matching_net", "matching_epoch", "probe_set"])
        )
        joined = joined.assign_coords(
            matching_net=np.arange(recipe.matching.nets), matching_epoch=recipe.matching_steps
        )
    return stamp(
        joined,
        architecture=recipe.model.architecture,
        distance=recipe.probe.distance,
        seed=recipe.seed,
        **facts,
        finished_runs=int(finished.sum()),
        recipe=asdict(recipe),
    )
