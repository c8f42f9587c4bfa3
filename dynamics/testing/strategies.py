"""Hypothesis strategies for tasks and networks. They try the awkward cases on purpose, and shrink to plain ones."""

from typing import Any, Literal

import numpy as np

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import InputError, MissingExtraError
from dynamics.networks.network import Network
from dynamics.tasks.task import Task

try:
    from hypothesis import strategies as st
except ImportError as error:
    raise MissingExtraError(
        'dy.testing needs Hypothesis. In the project\'s folder: pip install ".[testing]"', name="hypothesis"
    ) from error

# The first of each is what a failing case shrinks to. The gap between 1 and 0.999 is a near tie.
STRENGTHS = (1.0, 2.0, 0.5, 3.0, 0.999, 0.25)
VARIANCES = (1.0, 0.5, 2.0, 0.25)
STARTS = (0.1, 0.01, 1e-4, 1e-8, 1e-12, 1.0, 4.0)
INITS = ("aligned", "balanced", "gaussian", "orthogonal")
LARGEST = 4


def tasks(
    *, white: bool | None = None, decoupled: bool = True, max_size: int = LARGEST
) -> st.SearchStrategy[Task]:
    """Small tasks with at least one mode. Ties, null modes and targets that no linear map fits are common.

    A task's name gives each mode's singular value s in Σyx, and its input variance d.

    Parameters
    ----------
    white
        Whether Σx is a multiple of the identity. By default both kinds come up.
    decoupled
        Whether Σx is diagonal in the modes, as the formulas for aligned starts need. Tied modes then share their d.
    max_size
        The most inputs, and the most features.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(dy.testing.tasks(), lambda task: True)
    <Task 's = (1), d = (1)': 1 stimuli, 1 inputs, 1 features>
    """
    one_of("white", white, (None, True, False))
    most = whole("max_size", max_size, least=1 + (white is False))

    @st.composite
    def drawn(draw: Any) -> Task:
        even = draw(st.sampled_from([True, False])) if white is None else white
        inputs, features = draw(st.integers(1 + (white is False), most)), draw(st.integers(1, most))
        s = sorted(
            draw(
                st.lists(
                    st.sampled_from(STRENGTHS), min_size=1, max_size=min(inputs - (white is False), features)
                )
            ),
            reverse=True,
        )
        by_strength = {
            value: draw(st.sampled_from(VARIANCES)) for value in dict.fromkeys(s[:1] if even else s)
        }
        d = [by_strength.get(value, by_strength[s[0]]) for value in s]
        others = VARIANCES if white is None else [value for value in VARIANCES if value != d[0]]
        d += [d[0] if even else draw(st.sampled_from(others)) for _ in range(inputs - len(s))]
        return _task(
            s, d, features, draw(st.integers(0, 2)), draw(st.integers(0, 999)), not (decoupled or even)
        )

    return drawn()


def _task(s: list[float], d: list[float], features: int, spare: int, seed: int, coupled: bool) -> Task:
    """Seed 0 keeps every basis the plain one. `spare` stimuli carry targets that the inputs do not explain."""
    generator, inputs, count = np.random.default_rng(seed), len(d), len(s)

    def basis(size: int, turned: bool) -> np.ndarray:
        return np.linalg.qr(generator.standard_normal((size, size)))[0] if turned else np.eye(size)

    u, v, stimuli = (basis(size, seed > 0) for size in (features, inputs, inputs + spare))
    axes, stimuli = v @ basis(inputs, coupled), stimuli * np.sqrt(inputs + spare)
    x = stimuli[:, :inputs] * np.sqrt(d) @ axes.T
    y = x @ (axes / d @ axes.T) @ (v[:, :count] * s) @ u[:, :count].T
    y += stimuli[:, inputs:] @ generator.standard_normal((spare, features)) / 4
    strengths, variances = (", ".join(f"{value:g}" for value in values) for values in (s, d))
    extras = " on other axes" * coupled + f", bases from seed {seed}" * (seed > 0)
    return Task(x, y, name=f"s = ({strengths}), d = ({variances}){extras}")


def networks(
    *,
    init: Literal["aligned", "balanced", "gaussian", "orthogonal"] | None = None,
    depth: int | st.SearchStrategy[int] = 2,
    narrow: bool = False,
    imbalanced: bool = False,
    bias: bool = False,
) -> st.SearchStrategy[Network]:
    """Small linear networks, from starts as tiny as 1e-12 to starts above the solution.

    Parameters
    ----------
    init
        The kind of initial weights. By default all come up.
    depth
        The number of weight matrices, or a strategy for it. Starts below 0.01 come up only at depths 1 and 2,
        since deeper networks would take too long to leave them.
    narrow
        Also try hidden layers of under four units, which may not hold every mode.
    imbalanced
        Also try an `imbalance`, where `init` and `depth` allow one.
    bias
        Also try biases.

    Examples
    --------
    >>> from hypothesis import find
    >>> find(dy.testing.networks(init="aligned"), lambda net: net.init_variance < 1e-6).init_variance
    1e-08
    """
    one_of("init", init, (None, *INITS))
    if isinstance(depth, int) and depth < 1:
        raise InputError(f"depth counts weight matrices, and must be at least 1, not {depth}.")

    @st.composite
    def drawn(draw: Any) -> Network:
        kind, layers = init or draw(st.sampled_from(INITS)), depth if isinstance(depth, int) else draw(depth)
        hidden = [draw(st.integers(1 if narrow else LARGEST, 2 * LARGEST)) for _ in range(layers - 1)]
        variance = draw(st.sampled_from([value for value in STARTS if layers < 3 or 0.01 <= value <= 1]))
        uneven = imbalanced and layers == 2 and kind in ("aligned", "balanced")
        biases = draw(st.sampled_from([False, True, "hidden", "output"])) if bias else False
        return Network(
            hidden, "linear", variance, kind, biases, draw(st.sampled_from([0, 1, -1, 0.01])) if uneven else 0
        )

    return drawn()
