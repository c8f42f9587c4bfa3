"""One decoupled mode in numbers: its strength over time, and when it is learned."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, fits_in_memory, number, whole
from dynamics.core.errors import InputError

from . import generated
from .implicit import deep_strength, deep_time


def mode_curve(
    t: ArrayLike,
    s: ArrayLike,
    a0: ArrayLike,
    *,
    d: ArrayLike = 1.0,
    depth: int = 2,
    weight_decay: float = 0.0,
    imbalance: ArrayLike = 0.0,
) -> np.ndarray:
    """The exact strength of an aligned mode under gradient flow. Array arguments broadcast.

    Parameters
    ----------
    t
        Time: epochs times the learning rate.
    s, d
        The mode's singular value in Σyx and its input variance. Without decay it ends at s / d.
    a0
        The initial strength, of either sign.
    depth
        The number of weight matrices: 1 is a shallow network.
    weight_decay
        γ, for one layer or two balanced ones.
    imbalance
        w2² − w1², for two layers.

    Examples
    --------
    >>> dy.theory.mode_curve([0, 3.5, 1e12], s=1, a0=1e-3).round(3).tolist()
    [0.001, 0.523, 1.0]
    """
    t, s, a0, d, imbalance = _checked(depth, weight_decay, t=t, s=s, a0=a0, d=d, imbalance=imbalance)
    if imbalance.any():
        plus, minus = two_layers(t, s, d, *_halves(a0, imbalance))
        return (plus - minus)[()]
    zeros = np.zeros(imbalance.shape)
    return balanced_layers(t, s, d, a0 + zeros, depth, weight_decay)[()]


def learning_time(
    s: ArrayLike,
    a0: ArrayLike,
    fraction: ArrayLike = 0.5,
    *,
    d: ArrayLike = 1.0,
    depth: int = 2,
    weight_decay: float = 0.0,
    imbalance: ArrayLike = 0.0,
) -> np.ndarray:
    """The time at which `mode_curve` first has `fraction` of its final strength.

    It is 0 for a mode that starts with that much, and infinite for one that is never learned.
    Divide by the learning rate for epochs.

    Examples
    --------
    >>> [dy.theory.learning_time(1, 1e-3, depth=depth).round(2).item() for depth in (1, 2, 3)]
    [0.69, 3.45, 9.14]
    """
    arrays = _checked(depth, weight_decay, s=s, a0=a0, fraction=fraction, d=d, imbalance=imbalance)
    s, a0, fraction, d, imbalance = np.broadcast_arrays(*arrays)
    if ((fraction <= 0) | (fraction >= 1)).any():
        raise InputError("fraction must lie strictly between 0 and 1.")
    final = s / (d + weight_decay) if depth == 1 else (s - weight_decay) / d
    learned = (final > 0) & ((a0 > 0) | (depth == 1) | (imbalance != 0))
    time = np.where(learned, 0.0, np.inf)
    rising = learned & (a0 < fraction * final)
    s, a0, f, d, imbalance = (array[rising] for array in (s, a0, fraction, d, imbalance))
    if depth <= 2:
        formula = generated.shallow_time if depth == 1 else generated.balanced_time
        plus, minus = _halves(a0, imbalance)
        unbalanced = generated.unbalanced_time(s=s, d=d, f=f, z0=plus, q=plus * minus)
        time[rising] = np.where(imbalance == 0, formula(s=s, d=d, f=f, a0=a0, gamma=weight_decay), unbalanced)
    elif rising.any():
        time[rising] = deep_time(s, d, a0, f, depth)
    return time[()]


def balanced_layers(
    t: np.ndarray, s: np.ndarray, d: np.ndarray, a0: np.ndarray, depth: int, decay: float
) -> np.ndarray:
    """The strength when every layer is equally strong. Beyond two layers `decay` must be 0."""
    if depth > 2:
        return deep_strength(t, s, d, a0, depth)
    formula = generated.shallow_strength if depth == 1 else generated.balanced_strength
    return formula(t=t, s=s, d=d, a0=a0, gamma=decay)


def two_layers(
    t: np.ndarray, s: np.ndarray, d: np.ndarray, plus: np.ndarray, minus: np.ndarray, decay: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """|w + r|²/4 and |w − r|²/4 from their initial values: the strength is their difference.

    With decay, one of each pair must start at 0.
    """
    q = plus * minus
    tied = q * d**2 > 1e-290
    if tied.all():
        z = generated.unbalanced_z(t=t, s=s, d=d, z0=plus, q=q)
        return z, q / z
    grown = balanced_layers(t, s, d, plus, 2, decay)
    shrunk = -balanced_layers(t, s, d, -minus, 2, decay) if minus.any() else np.zeros(())
    if tied.any():
        z = np.where(tied, generated.unbalanced_z(t=t, s=s, d=d, z0=plus, q=q), 1.0)
        return np.where(tied, z, grown), np.where(tied, q / z, shrunk)
    return grown, np.broadcast_to(shrunk, grown.shape)


def _halves(a0: np.ndarray, imbalance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(w1 + w2)²/4 and (w1 − w2)²/4. The smaller comes from their product, not from a difference."""
    large = (np.hypot(a0, imbalance / 2) + np.abs(a0)) / 2
    small = (imbalance / 4) * (imbalance / 4 / np.where(large > 0, large, 1.0))
    return np.where(a0 >= 0, large, small), np.where(a0 >= 0, small, large)


def _checked(depth: int, weight_decay: float, **given: Any) -> list[np.ndarray]:
    arrays = {name: finite_array(name, value) for name, value in given.items()}
    depth, decay = whole("depth", depth), number("weight_decay", weight_decay, least=0)
    for name in ("t", "s"):
        if name in arrays and (arrays[name] < 0).any():
            raise InputError(f"{name} must be at least 0.")
    if (arrays["d"] <= 0).any():
        raise InputError("d must be above 0.")
    if arrays["imbalance"].any() and depth != 2:
        raise InputError("imbalance needs depth=2.")
    if decay and (depth > 2 or arrays["imbalance"].any()):
        raise InputError(
            "With weight decay, only depth 1 and balanced depth 2 have a closed form. Use predict."
        )
    try:
        shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(f"The arguments do not broadcast together: {shapes}.") from None
    fits_in_memory(96 * np.prod(shape, dtype=float), f"curves of shape {shape}")
    return list(arrays.values())
