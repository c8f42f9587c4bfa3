"""The measures of vision models, as words and as tables."""

import json
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from dynamics.plot.probe import each_model

from .page import Report

Parts = Mapping[str, xr.Dataset]

_PREPARATION = ("input_size", "mean", "std", "resize", "crop", "transform")
ESTIMATE = ["shape_bias", "low", "high"]
_MOST_PAIRS = 3  # that are put into words


def say_pairs(report: Report, paired: xr.Dataset, where: str) -> None:
    tested = [one for _, one in each_model(paired.rename(pair="learner")) if np.isfinite(one["p"])]
    corrected = "p_holm" in paired
    lines = [
        f"between {one['learner'].item()} is "
        + worded_test(one["difference"], one["low"], one["high"], one["p_holm" if corrected else "p"])
        for one in tested[:_MOST_PAIRS]
    ]
    if lines:
        notes = " Each p has Holm's correction." * corrected + " A table has the rest." * (
            len(tested) > len(lines)
        )
        report.finding(f"{where}, the paired difference (first less second) {'; '.join(lines)}.{notes}")


def worded_test(*values: xr.DataArray) -> str:
    difference, low, high, p = map(float, values)
    return f"{difference:+.3f} (95% interval {low:+.3f} to {high:+.3f}, {worded_p(p)})"


def worded_p(p: float) -> str:
    return "p < .001" if p < 0.001 else f"p = {p:.3f}".replace("0.", ".")


def worded_estimate(result: xr.Dataset, name: str) -> str:
    value, low, high = (float(result[key]) for key in (name, "low", "high"))
    return f"{value:.4g} (95% interval {low:.3f} to {high:.3f})" if np.isfinite(low) else f"{value:.4g}"


def tidy(result: xr.Dataset) -> pd.DataFrame:
    """A tidy table of a result's variables."""
    own = result.reset_coords(drop=True)
    frame = own.to_dataframe().reset_index() if own.dims else own.expand_dims("row").to_dataframe()
    return (
        frame.dropna(how="all", subset=list(own)).rename(columns={"learner": "model"}).reset_index(drop=True)
    )


def stacked(models: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    """One tidy table of all the models' results, with what is known of each layer, triple or image."""
    frames = []
    for name, one in models.items():
        own = one.drop_vars([key for key, values in one.coords.items() if not values.dims])
        frame = own.to_dataframe().reset_index() if own.dims else own.expand_dims("row").to_dataframe()
        frames.append(frame.assign(model=name)[["model", *frame.columns]])
    return pd.concat(frames, ignore_index=True)


def _setting(one: xr.Dataset, key: str) -> str:
    return one.attrs[key] if key in one.attrs else one[key].item()


def preparation(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        [
            {"model": name} | {key: _setting(one, key) for key in _PREPARATION}
            for name, one in each_model(result)
        ]
    )


def layers_read(result: xr.Dataset) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": name,
            "layer": layer,
            "read_from": read["module"],
            "shape": " × ".join(map(str, read["shape"])),
        }
        for name, one in each_model(result)
        for layer, read in json.loads(_setting(one, "layers_read")).items()
    )
