"""All that `dynamics train` computes from a population."""

from typing import Literal

import numpy as np
import xarray as xr

from dynamics.core.schema import prefixed, stamp
from dynamics.vision.analysis import seeds
from dynamics.vision.analysis.selection import select_for_bias

FEWEST_TO_CORRELATE = 5  # seeds; with fewer, nearly any r has an interval that spans most of −1 to 1
FEWEST_FOR_EQUIVALENCE = 3


def training_study(
    population: xr.Dataset,
    *,
    select: float | None = None,
    among: Literal["checkpoints", "seeds"] = "checkpoints",
    least_accuracy: float = 0.0,
) -> xr.Dataset:
    """Add the statistics of Ritter et al. (2017) to a population, as far as its data can carry them.

    Parameters
    ----------
    population
        From `vision.train` or `vision.read_population`, finished or not.
    select, among, least_accuracy
        With `select`, also find the network nearest to that shape bias, as `select_for_bias` does.

    Returns
    -------
    xarray.Dataset
        The population, and variables that start with ``windows_``, ``fluctuation_``, ``emergence_``,
        ``correlation_``, ``inheritance_`` and ``selection_``, from the functions of those names, and with
        ``summary_``. ``attrs["learned"]`` says whether accuracy rose by more than three standard errors. The
        correlation needs that, and five seeds. Inheritance is tested only on the Matching Nets that learned, which
        ``matching_learned`` marks.

    Examples
    --------
    >>> small = {"naming": {"shapes": 4, "images": 40}, "model": {"size": 16}, "matching": {"nets": 0}}
    >>> population = vision.train(small, runs=2, steps=2, triples=vision.novel_triples(4, pixels=16))
    >>> study = dy.studies.training_study(population)
    >>> study["windows_mean"].dims, "correlation_r" in study
    (('window', 'probe_set', 'layer'), False)
    """
    used = seeds.comparable(population)
    learned = _learned(used)
    parts = {"summary": _summary(used), "windows": seeds.bias_windows(population)}
    if used.sizes["epoch"] > 1:
        emergence = seeds.bias_emergence(population)
        parts |= {"fluctuation": seeds.bias_fluctuation(population), "emergence": emergence}
        parts["summary"] = parts["summary"].merge(_typical_times(emergence))
    if learned and used.sizes["run"] >= FEWEST_TO_CORRELATE:
        parts["correlation"] = seeds.bias_accuracy_correlation(population)
    if "matching_shape_bias" in population and population.attrs["finished_runs"]:
        parts["matching"] = _matching(population)
        if "pooled" in population["layer"].values and parts["matching"]["learned"].any():
            test = seeds.bias_inheritance(population, least_gain=seeds.LEAST_GAIN)
            enough = test["df"] + 1 >= FEWEST_FOR_EQUIVALENCE
            within = (test["low"] > -test.attrs["bound"]) & (test["high"] < test.attrs["bound"])
            parts["inheritance"] = test.assign(equivalent=enough & within & test["t"].notnull())
    if select is not None:
        parts["selection"] = select_for_bias(population, select, among=among, least_accuracy=least_accuracy)
    named = [
        prefixed(part.reset_coords(drop=True), name, "wanted", "unit", "bound", "least_gain")
        for name, part in parts.items()
    ]
    study = xr.merge([population, *named], join="left", compat="override", combine_attrs="override")
    attrs = {name: value for part in named for name, value in part.attrs.items()}
    return stamp(
        study, **attrs, learned=learned, used_runs=used.sizes["run"], used_epoch=int(used["epoch"][-1])
    )


def _learned(used: xr.Dataset) -> bool:
    """Whether the mean accuracy is above both chance and its start by three binomial standard errors."""
    first, last = (float(used["accuracy"].isel(epoch=k).mean(skipna=False)) for k in (0, -1))
    error = np.sqrt((first * (1 - first) + last * (1 - last)) / used.attrs["validation_images"])
    return bool(last - max(first, 1 / used.attrs["classes"]) > 3 * error)


def _summary(used: xr.Dataset) -> xr.Dataset:
    accuracy = used["accuracy"].isel(epoch=-1).to_series()
    return xr.Dataset(
        {
            "first_bias": used["shape_bias"].isel(epoch=0, drop=True).mean("run"),
            "accuracy": accuracy.mean(),
            "accuracy_sd": accuracy.std(),
        }
    )


def _typical_times(emergence: xr.Dataset) -> xr.Dataset:
    """Median halfway times, where more than half of the seeds have them."""
    known = emergence["lead"].notnull()
    most = 2 * known.sum("run") > emergence.sizes["run"]
    times = emergence[["bias_epoch", "accuracy_epoch"]].where(known)
    return times.where(most, 0).median("run").where(most)


def _matching(population: xr.Dataset) -> xr.Dataset:
    curves = population["matching_one_shot_accuracy"]
    last = curves.isel(matching_epoch=-1, drop=True)
    done = population["matching_shape_bias"].isel(matching_epoch=-1, probe_set=0, drop=True).notnull()
    nearest = population["one_shot_accuracy"].isel(epoch=-1, drop=True).where(done)
    means = {"first": curves.isel(matching_epoch=0), "last": last, "nearest": nearest}
    return xr.Dataset(
        {f"{name}_accuracy": values.to_series().mean() for name, values in means.items()}
        | {"learned": seeds.matching_gain(population) >= seeds.LEAST_GAIN, "finished": done.sum()},
        attrs={"least_gain": seeds.LEAST_GAIN},
    )
