"""Everything that `dynamics demo` computes: the semantic-learning study, on networks and a simulated cohort."""

from typing import Any

import pandas as pd
import xarray as xr

from dynamics.core.paths import PathLike
from dynamics.core.schema import stamp
from dynamics.fitting.participants import simulate_participants
from dynamics.tasks.modes import task_svd
from dynamics.tasks.structures import hierarchy
from dynamics.theory.prediction import predict

from . import presets
from .humans import humans_study

PARTICIPANTS, BLOCKS = 49, 8
COHORT = {"cohort_init_variance": 1e-3, "cohort_learning_time": BLOCKS / 3}
EVERY = 5  # epochs between records
THEORY_VARIANCES = (1.0, 1e-2, 1e-5)


def demo_study(
    recipe: presets.Recipe = "paper", *, seed: int = 0, executor: Any = None, store: PathLike | None = None
) -> xr.Dataset:
    """Both halves of the study of Rubruck, Saxe and Summerfield, with simulated participants.

    Returns
    -------
    xarray.Dataset
        The variables of `presets.semantic_study`, which takes `recipe`, `executor` and `store`; those of `task_svd`;
        ``theory_mode_strength`` for three of the linear networks; and those of `humans_study`, whose
        ``mode_strength`` is here ``group_mode_strength``.

    Examples
    --------
    >>> dy.studies.demo_study().attrs["compare_stage_like"]
    'yes'
    """
    task = hierarchy()
    epochs = range(0, presets.EPOCHS + 1, EVERY)
    networks = presets.semantic_study(recipe, epochs=epochs, seed=seed, executor=executor, store=store)
    settings: dict[str, Any] = {
        "learning_rate": presets.LEARNING_RATE,
        "epochs": epochs,
        "runs": networks.sizes["run"],
    }
    theory = [
        predict(
            task, presets.semantic_network(recipe, variance), seed=seed, record="mode_strength", **settings
        )["mode_strength"]
        for variance in THEORY_VARIANCES
    ]
    networks["theory_mode_strength"] = xr.concat(
        theory, pd.Index(THEORY_VARIANCES, name="theory_variance")
    ).reset_coords(drop=True)
    truth = presets.semantic_network("paper", COHORT["cohort_init_variance"])
    trials = simulate_participants(
        task,
        truth,
        participants=PARTICIPANTS,
        blocks=BLOCKS,
        learning_time=COHORT["cohort_learning_time"],
        seed=seed,
    )
    people = humans_study(trials, task, networks=networks, seed=seed).rename_vars(
        mode_strength="group_mode_strength"
    )
    result = xr.merge([networks, task_svd(task), people], compat="override", join="outer")
    return stamp(result, **people.attrs | networks.attrs | COHORT | {"recipe": recipe})
