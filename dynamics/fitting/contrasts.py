"""Differences between groups in a fitted parameter."""

from itertools import combinations

import numpy as np
import xarray as xr
from scipy.special import stdtr, stdtrit

from dynamics.core.checks import one_of
from dynamics.core.errors import InputError, listing
from dynamics.core.schema import result
from dynamics.stats.resampling import CONFIDENCE


def contrast(best: xr.Dataset, parameter: str) -> xr.Dataset:
    """Compare a parameter between every two groups, each of which `fit` has fitted apart.

    Parameters
    ----------
    best
        A fit to trials that were read with ``group=``.
    parameter
        One of its parameters.

    Returns
    -------
    xarray.Dataset
        Over ``contrast``, for the group ``first`` less the group ``second``: the ``difference`` on the parameter's
        scale (of natural logs, if ``attrs["scale"]`` is "log"), its 95% interval ``low`` to ``high``, and the
        two-sided ``p``, which is not corrected for the number of pairs. On the log scale ``ratio`` is the first
        estimate over the second. A group that the learner does not fit has no interval and no p.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> cohorts = [dy.simulate_participants(task, participants=8, learning_time=time) for time in (1.5, 3)]
    >>> both = pd.concat(one.assign(group=name, participant=name + one.participant) for name, one in zip("ab", cohorts))
    >>> bool(dy.contrast(dy.fit(both, task), "learning_time")["high"].item() < 0)
    True
    """
    if not isinstance(best, xr.Dataset) or "group_estimate" not in best or best.sizes["group"] < 2:
        raise InputError(
            "contrast needs a fit to two groups or more. Name their column with read_trials(group=)."
        )
    own = best.sel(parameter=one_of("parameter", parameter, best["parameter"].values.tolist()))
    scale, names = str(own["scale"].item()), own["group"].values
    with np.errstate(divide="ignore"):
        centre, low, high = (
            (np.log if scale == "log" else np.asarray)(own[f"group_{part}"].values)
            for part in ("estimate", "low", "high")
        )
    a, b = np.array([*combinations(range(len(names)), 2)]).T
    # Each end of the difference combines the two ends that lie that way (Zou and Donner 2008).
    difference = centre[a] - centre[b]
    below, above = (
        np.hypot(centre[a] - low[a], high[b] - centre[b]),
        np.hypot(high[a] - centre[a], centre[b] - low[b]),
    )
    freedom = np.maximum(np.minimum(*own["group_size"].values[[a, b]]) - 1, 1)
    t = (
        stdtrit(freedom, (1 + CONFIDENCE) / 2)
        * abs(difference)
        / np.maximum(np.where(difference > 0, below, above), 1e-300)
    )
    known = own["group_fits"].values[a] & own["group_fits"].values[b]
    columns = {"low": difference - below, "high": difference + above, "p": 2 * stdtr(freedom, -t)}
    columns = {"difference": difference} | {
        name: np.where(known, one, np.nan) for name, one in columns.items()
    }
    columns |= {"ratio": np.exp(difference)} if scale == "log" else {}
    missed = names[~own["group_fits"].values]
    return result(
        {name: ("contrast", one) for name, one in columns.items()},
        {
            "contrast": [f"{one} - {other}" for one, other in zip(names[a], names[b], strict=True)],
            "first": ("contrast", names[a]),
            "second": ("contrast", names[b]),
        },
        parameter=parameter,
        scale=scale,
        notes=f"The learner does not fit these groups, which get no interval: {listing(missed)}."
        if len(missed)
        else "",
    )
