"""The network half of the semantic-learning study of Rubruck, Saxe and Summerfield."""

from collections.abc import Iterable
from typing import Any, Literal, get_args

import xarray as xr

from dynamics.core.checks import one_of
from dynamics.networks.network import Network
from dynamics.simulation.sweeps import sweep
from dynamics.tasks.structures import hierarchy

Recipe = Literal["paper", "authors"]
RECIPES = get_args(Recipe)
VARIANCES = (1.0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
# The authors' rate of 0.25 on the mean over all 28 outputs, for half the mean over the 4 stimuli.
LEARNING_RATE = 2 * 0.25 / 7
EPOCHS = 800


def semantic_network(
    recipe: Recipe = "paper", init_variance: float = 1e-3, activation: str = "linear"
) -> Network:
    """The study's 4-16-7 network.

    "paper" follows the text: no biases, and weights of variance a0²/4 and a0²/7. "authors" follows the code
    that made the published runs: trained biases, and `init_variance` is the label v of a standard deviation,
    v/4 for the weights and v/7 for the biases.

    Examples
    --------
    >>> dy.presets.semantic_network("authors").bias
    True
    """
    authors = one_of("recipe", recipe, RECIPES) == "authors"
    return Network(16, activation, init_variance, "authors" if authors else "gaussian", bias=authors)


def semantic_study(
    recipe: Recipe = "paper",
    *,
    variances: Iterable[float] = VARIANCES,
    activations: Iterable[str] = ("linear", "relu"),
    **settings: Any,
) -> xr.Dataset:
    """Train `semantic_network` on the four-item hierarchy: 48 runs of 800 epochs at rate 1/14.

    The result has the dimensions ``activation`` and ``init_variance``. `settings` go to `sweep`, and
    replace these defaults.

    Examples
    --------
    >>> dy.presets.semantic_study(runs=2, epochs=[0, 800])["loss"].shape
    (2, 6, 2, 2)
    """
    defaults: dict[str, Any] = {"learning_rate": LEARNING_RATE, "epochs": EPOCHS, "runs": 48}
    over: dict[str, Any] = {"activation": activations, "init_variance": variances}
    return sweep(hierarchy(), semantic_network(recipe), over, **defaults | settings).assign_attrs(
        recipe=recipe
    )
