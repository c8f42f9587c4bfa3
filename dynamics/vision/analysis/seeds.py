"""Statistics of a population: curves over `run` and `epoch`, as in Ritter et al. (2017).

Seeds are the unit of every test. Other dimensions, such as probe set and layer, are kept.
"""

import numpy as np
import xarray as xr
from scipy import special

from dynamics.core.checks import number, one_of
from dynamics.core.errors import InputError
from dynamics.core.schema import stamp

WINDOWS = ("start", "middle", "end")
LEAST_GAIN = (
    0.015  # about three standard errors of a paired difference on the 1,000 episodes of `vision.train`
)


def variable(result: xr.Dataset, name: str, *dims: str) -> xr.DataArray:
    """Return the named variable, which must have these dimensions."""
    if not isinstance(result, xr.Dataset) or name not in result or not set(dims) <= set(result[name].dims):
        raise InputError(f"Expected a result with {name} over {' and '.join(dims)}, as vision.train gives.")
    return result[name].reset_coords(drop=True)


def comparable(result: xr.Dataset) -> xr.Dataset:
    """Cut a population that is still training down to a part with no gaps.

    That is the runs that have reached the last epoch or, while none has, all those that have been
    probed twice, up to the epoch that all of them have reached.
    """
    bias = variable(result, "shape_bias", "run", "epoch")
    known = bias.notnull().all([dim for dim in bias.dims if dim not in ("run", "epoch")])
    counts = known.sum("epoch")
    runs = counts == result.sizes["epoch"]
    if not runs.any():
        runs = counts >= min(2, max(int(counts.max()), 1))
    if not runs.any():
        raise InputError("No network has been probed yet.")
    return result.isel(run=runs.values, epoch=known.isel(run=runs.values).all("run").values)


def in_window(curves: xr.DataArray, window: str, width: float = 0.1) -> xr.DataArray:
    """The records in the first, central or last `width` of training; at least the nearest one."""
    number("width", width, above=0, most=1)
    epochs = curves["epoch"].values
    share = (epochs - epochs[0]) / max(epochs[-1] - epochs[0], 1)
    centre = width / 2 + (1 - width) * WINDOWS.index(one_of("window", window, WINDOWS)) / 2
    gaps = np.abs(share - centre)
    return curves.isel(epoch=gaps <= max(width / 2, gaps.min()) + 1e-9)


def bias_windows(result: xr.Dataset, width: float = 0.1) -> xr.Dataset:
    """Shape bias at the start, middle and end of training.

    Parameters
    ----------
    result
        A population, as from `vision.train`.
    width
        The share of training that a window covers.

    Returns
    -------
    xarray.Dataset
        Over `window`: the `mean` and `sd` across seeds of each seed's mean, and the number of `probes`.

    Examples
    --------
    >>> import xarray as xr
    >>> curves = np.linspace(0, 1, 11) * np.array([[0.7], [0.8], [0.9]])
    >>> variables = {"shape_bias": (("run", "epoch"), curves), "accuracy": (("run", "epoch"), curves**2)}
    >>> result = xr.Dataset(variables, {"run": [0, 1, 2], "epoch": range(0, 101, 10)})
    >>> dy.bias_windows(result)["mean"].values.round(2).tolist()
    [0.04, 0.4, 0.76]
    """
    bias = comparable(result)["shape_bias"].reset_coords(drop=True)
    parts = [in_window(bias, window, width) for window in WINDOWS]
    seeds = xr.concat([part.mean("epoch") for part in parts], "window").assign_coords(window=list(WINDOWS))
    probes = "window", [part.sizes["epoch"] for part in parts]
    found = xr.Dataset({"mean": seeds.mean("run"), "sd": _sd(seeds, "run"), "probes": probes})
    return stamp(found, width=width, runs=bias.sizes["run"])


def bias_fluctuation(result: xr.Dataset, width: float = 0.5) -> xr.Dataset:
    """How much the bias moves within a seed, against how much it differs between seeds.

    Parameters
    ----------
    result
        A population, as from `vision.train`.
    width
        The last share of training to use.

    Returns
    -------
    xarray.Dataset
        `within_sd`, the residual SD once each seed's mean and the common curve are taken out;
        `between_sd`, the SD of the seeds' means; their `ratio`; `probe_sd`, the SD across seeds at a single
        probe, which holds both; and `largest_swing`, the widest range of one seed about the common curve,
        in units of `probe_sd`.

    Examples
    --------
    >>> import xarray as xr
    >>> curves = np.linspace(0, 1, 11) * np.array([[0.7], [0.8], [0.9]])
    >>> variables = {"shape_bias": (("run", "epoch"), curves), "accuracy": (("run", "epoch"), curves**2)}
    >>> result = xr.Dataset(variables, {"run": [0, 1, 2], "epoch": range(0, 101, 10)})
    >>> round(dy.bias_fluctuation(result)["between_sd"].item(), 3)
    0.075
    """
    bias = in_window(comparable(result)["shape_bias"].reset_coords(drop=True), "end", width)
    apart = bias - bias.mean("run")
    freedom = (bias.sizes["run"] - 1) * (bias.sizes["epoch"] - 1)
    within = (((apart - apart.mean("epoch")) ** 2).sum(["run", "epoch"]) / (freedom or np.nan)) ** 0.5
    between = _sd(bias.mean("epoch"), "run")
    across = (_sd(bias, "run") ** 2).mean("epoch", skipna=False) ** 0.5
    swing = (apart.max("epoch") - apart.min("epoch")).max("run")
    found = {"within_sd": within, "between_sd": between, "ratio": within / between.where(between > 1e-12)}
    found |= {"probe_sd": across, "largest_swing": swing / across.where(across > 1e-12)}
    return stamp(xr.Dataset(found), width=width, runs=bias.sizes["run"])


def bias_accuracy_correlation(result: xr.Dataset, width: float = 0.1) -> xr.Dataset:
    """Pearson's correlation, across seeds, of bias with accuracy in the last `width` of training.

    Returns
    -------
    xarray.Dataset
        `r`, `df`, two-tailed `p`, and `p_one_tailed` in the direction found, as Ritter et al. report.
        They are NaN with fewer than three seeds, or if either measure is the same in all. `low` and `high` are
        Fisher's 95% interval, which three seeds leave at −1 to 1.

    Examples
    --------
    >>> import xarray as xr
    >>> curves = np.linspace(0, 1, 11) * np.array([[0.7], [0.8], [0.9]])
    >>> variables = {"shape_bias": (("run", "epoch"), curves), "accuracy": (("run", "epoch"), curves**2)}
    >>> result = xr.Dataset(variables, {"run": [0, 1, 2], "epoch": range(0, 101, 10)})
    >>> found = dy.bias_accuracy_correlation(result)
    >>> [round(found[name].item(), 2) for name in ("r", "low", "high")]
    [1.0, -1.0, 1.0]
    """
    result = comparable(result)
    bias, accuracy = (
        in_window(variable(result, name, "run", "epoch"), "end", width).mean("epoch", skipna=False)
        for name in ("shape_bias", "accuracy")
    )
    df = bias.sizes["run"] - 2
    x, y = ((v - v.mean("run")) / _sd(v, "run").where(_sd(v, "run") > 1e-12) for v in (bias, accuracy))
    r = ((x * y).sum("run", skipna=False) / (df + 1 if df > 0 else np.nan)).clip(-1, 1)
    p = special.betainc(max(df, 1) / 2, 0.5, 1 - r**2)
    z = np.arctanh(r.clip(-1 + 1e-15, 1 - 1e-15))
    reach = special.ndtri(0.975) / np.sqrt(df - 1) if df > 1 else np.inf
    found = {"r": r, "df": max(df, 0), "p": p, "p_one_tailed": p / 2}
    found |= {"low": np.tanh(z - reach), "high": np.tanh(z + reach)}
    return stamp(xr.Dataset(found), width=width, runs=df + 2)


def bias_inheritance(result: xr.Dataset, bound: float = 0.05, least_gain: float | None = None) -> xr.Dataset:
    """The paired test of trained Matching Nets against the networks whose features they use.

    Matching Nets on one network are not independent, so their mean makes one pair with it. In a population of one
    network, such as a pretrained one, each Matching Net makes a pair, and the test speaks of that network alone.

    Parameters
    ----------
    result
        A population with Matching Nets, probed at the pooled layer.
    bound
        The largest difference in bias that counts as none.
    least_gain
        Use only the Matching Nets whose one-shot accuracy ended this far above both its own start and the nearest
        neighbour's. One that has learned nothing has its network's bias for no better reason than that.

    Returns
    -------
    xarray.Dataset
        The mean `difference` (Matching Net less network), `t`, `df` and two-tailed `p`; its 90% interval,
        `low` to `high`; and `p_equivalent` from two one-sided tests, which is below 0.05 exactly when the
        interval lies within ±`bound`. A large `p` alone is no evidence that the two are alike. `nets` counts the
        Matching Nets used.

    Examples
    --------
    >>> import xarray as xr
    >>> network = xr.DataArray([0.6, 0.7, 0.8], dims="run").expand_dims(epoch=[100], layer=["pooled"])
    >>> nets = xr.DataArray([0.61, 0.7, 0.82], dims="run").expand_dims(matching_net=1, matching_epoch=1)
    >>> found = dy.bias_inheritance(xr.Dataset({"shape_bias": network, "matching_shape_bias": nets}))
    >>> [round(found[name].item(), 3) for name in ("difference", "low", "high")]
    [0.01, -0.007, 0.027]
    """
    number("bound", bound, above=0)
    network, matching = matched_pairs(result)
    if least_gain is not None:
        matching = matching.where(matching_gain(result) >= number("least_gain", least_gain))
    gaps, unit = matching - network, "run" if result.sizes["run"] > 1 else "matching_net"
    nets = int(gaps.notnull().all([dim for dim in gaps.dims if dim not in ("run", "matching_net")]).sum())
    gaps = gaps.mean("matching_net" if unit == "run" else "run").dropna(unit)
    df = max(gaps.sizes[unit] - 1, 0)
    difference = gaps.sum(unit) / (gaps.sizes[unit] or np.nan)
    error = _sd(gaps, unit) / np.sqrt(df + 1) if df else difference * np.nan
    reach = special.stdtrit(df, 0.95) * error
    error = error.where(error > 1e-12)  # with no spread at all, the tests are undefined
    t = difference / error
    found = {"difference": difference, "t": t, "df": df, "p": 2 * special.stdtr(df, -abs(t))}
    found |= {"low": difference - reach, "high": difference + reach}
    found |= {"p_equivalent": special.stdtr(df, (abs(difference) - bound) / error), "nets": nets}
    return stamp(xr.Dataset(found), bound=bound, least_gain=least_gain, unit=unit)


def matching_gain(result: xr.Dataset) -> xr.DataArray:
    """Each Matching Net's last one-shot accuracy, less the better of its first and the nearest neighbour's."""
    curves = variable(result, "matching_one_shot_accuracy", "run", "matching_net", "matching_epoch")
    nearest = variable(result, "one_shot_accuracy", "run", "epoch").isel(epoch=-1, drop=True)
    first, last = (curves.isel(matching_epoch=k, drop=True) for k in (0, -1))
    return last - first.where(first > nearest, nearest)


def matched_pairs(result: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    """The final bias of each network, and of its Matching Nets, for the runs that have both."""
    matching = variable(result, "matching_shape_bias", "run", "matching_net").isel(
        matching_epoch=-1, drop=True
    )
    if "pooled" not in result["layer"].values:
        raise InputError("Matching Nets are compared with the pooled layer, which was not probed.")
    network = variable(result, "shape_bias", "run", "epoch").sel(layer="pooled", drop=True)
    done = matching.notnull().all([dim for dim in matching.dims if dim != "run"]).values
    if not done.any():
        raise InputError("No run has finished its Matching Nets yet.")
    return network.isel(epoch=-1, run=done, drop=True), matching.isel(run=done)


def bias_emergence(result: xr.Dataset, least_change: float = 0.05) -> xr.Dataset:
    """When each seed's bias is halfway from its first value to its last, and when its accuracy is.

    The last value is the mean over the last tenth of training. The time is the total for which the curve is
    below its midpoint, interpolated between probes, so a passing spike hardly moves it.

    Parameters
    ----------
    result
        A population, as from `vision.train`.
    least_change
        A bias that ends nearer than this to where it began has not emerged, and gets NaN.

    Returns
    -------
    xarray.Dataset
        Over `run`: the bias's `change`; `bias_epoch` and `accuracy_epoch`; their difference `lead`, which
        is positive when the bias comes first; and `accuracy_share`, the part of the whole gain in
        accuracy that had been made at `bias_epoch`.

    Examples
    --------
    >>> import xarray as xr
    >>> curves = np.linspace(0, 1, 11) * np.array([[0.7], [0.8], [0.9]])
    >>> variables = {"shape_bias": (("run", "epoch"), curves), "accuracy": (("run", "epoch"), curves**2)}
    >>> result = xr.Dataset(variables, {"run": [0, 1, 2], "epoch": range(0, 101, 10)})
    >>> dy.bias_emergence(result)["lead"].values.round().tolist()
    [20.0, 20.0, 20.0]
    """
    number("least_change", least_change, least=0)
    result = comparable(result)
    epochs = result["epoch"].values

    def progress(name: str, least: float) -> tuple[xr.DataArray, xr.DataArray]:
        curves = variable(result, name, "run", "epoch")
        moved = curves - curves.isel(epoch=0, drop=True)
        change = in_window(moved, "end").mean("epoch")
        return moved / change.where((abs(change) >= least) & (change != 0)), change

    def halfway(curve: np.ndarray) -> float:
        low, high = np.minimum(curve[:-1], curve[1:]), np.maximum(curve[:-1], curve[1:])
        short = np.clip((0.5 - low) / np.maximum(high - low, 1e-12), 0, 1)
        return epochs[0] + short @ np.diff(epochs) if len(short) else np.nan

    def value_at(epoch: float, curve: np.ndarray) -> float:
        return np.interp(epoch, epochs, curve) if np.isfinite(epoch) else np.nan

    (bias, change), (accuracy, _) = progress("shape_bias", least_change), progress("accuracy", 0)
    when, then = (
        xr.apply_ufunc(halfway, c, input_core_dims=[["epoch"]], vectorize=True) for c in (bias, accuracy)
    )
    share = xr.apply_ufunc(value_at, when, accuracy, input_core_dims=[[], ["epoch"]], vectorize=True)
    found = {"change": change, "bias_epoch": when, "accuracy_epoch": then, "lead": then - when}
    return stamp(xr.Dataset(found | {"accuracy_share": share}), least_change=least_change)


def _sd(values: xr.DataArray, dim: str) -> xr.DataArray:
    """The sample SD, which is NaN for a single value."""
    return (((values - values.mean(dim)) ** 2).sum(dim) / (values.sizes[dim] - 1 or np.nan)) ** 0.5
