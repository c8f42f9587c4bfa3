"""Models beside people: whether they err on the same images, and choose alike on the same triples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike
from dynamics.core.schema import result as make_result
from dynamics.stats.two_match_interval import interval, paired_difference
from dynamics.vision.probing.conflict_names import source_images
from dynamics.vision.probing.conflict_trials import HUMANS, cue_conflict_trials

from .answers import Tallies, by_learner, pairs_of, tallies, triple_choices


def error_consistency(
    result: xr.Dataset, people: xr.Dataset | PathLike | Sequence[PathLike] | None = None
) -> xr.Dataset:
    """Measure whether observers are right and wrong on the same images (Geirhos, Meding and Wichmann 2020).

    An answer is right if it names the shape. For two observers with accuracies a and b, who agree in being
    right or wrong on a share c of the images, κ = (c − e) / (1 − e), where e = a b + (1 − a)(1 − b). It is 0
    if they agree no more than their accuracies imply. Images without a conflict count too.

    Parameters
    ----------
    result
        From `cue_conflict`, or from `cue_conflict_trials` for recorded networks.
    people
        From `cue_conflict_trials`, or the paths that it takes. Without it, the models are compared in pairs.

    Returns
    -------
    xarray.Dataset
        ``kappa``, with a 95% interval from ``low`` to ``high`` over the images that gave the shapes, and over
        the people. With people it is each model's mean over them, and ``ceiling``, ``ceiling_low`` and
        ``ceiling_high`` are the mean between two people, on the same images. Several models add the dimension
        ``learner``, or without people ``pair``.

    Examples
    --------
    >>> answers = {"net": "cat dog dog", "subject-01": "cat dog cat", "subject-02": "cat dog dog"}
    >>> rows = [(who, said, f"cat{k}-dog1.png") for who in answers for k, said in enumerate(answers[who].split())]
    >>> pd.DataFrame(rows, columns=["subj", "object_response", "imagename"]).to_csv("trials.csv", index=False)
    >>> trials = vision.cue_conflict_trials("trials.csv")
    >>> vision.error_consistency(trials, trials)[["kappa", "ceiling"]].to_dataarray().values.round(2).tolist()
    [0.7, 0.4]
    """
    own = tallies(result)
    names = own.learners[own.learners != HUMANS]
    if not len(names):
        raise InputError("The first argument must hold a model's answers, and it has only people's.")
    right = _share_right(own)[own.learners != HUMANS]
    if people is None:
        first, second, coords = pairs_of(names)
        kappa, without = _kappas(right, own.cues)
        found = _estimate(kappa[first, second], [without[:, first, second]])
        paired = make_result({key: ("pair", v) for key, v in found.items()}, coords, images=len(own.cues))
        return paired.isel(pair=0) if len(first) == 1 else paired

    human = _share_right(theirs := tallies(_trials(people)))[theirs.learners == HUMANS]
    if not len(human):
        raise InputError(
            f"None of {listing(theirs.learners)} is called subject-01 or the like. If they are people, pass "
            "vision.cue_conflict_trials(paths, all_people=True)."
        )
    places = pd.Index(theirs.cues["stimulus"]).get_indexer(own.cues["stimulus"])
    shared = (places >= 0) & np.isfinite(human).any(axis=0)[places]
    if not shared.any():
        raise InputError(
            f"The people saw none of the model's images, such as {listing(own.cues['stimulus'], 3)}."
        )
    kappa, without = _kappas(np.concatenate([right[:, shared], human[:, places[shared]]]), own.cues[shared])
    persons = np.arange(len(names), len(kappa))
    kappa[persons, persons] = without[:, persons, persons] = np.nan
    rests = [np.delete(persons, one) for one in range(len(persons))]

    def means(kappas: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Each model's mean with these people, and then theirs with each other."""
        between = kappas[..., among[:, None], among].reshape(*kappas.shape[:-2], 1, -1)
        return np.concatenate([_mean(kappas[..., : len(names), among]), _mean(between)], axis=-1)

    found = _estimate(
        means(kappa, persons), [means(without, persons), np.array([means(kappa, r) for r in rests])]
    )
    ceiling = dict(
        zip(("ceiling", "ceiling_low", "ceiling_high"), (v[-1] for v in found.values()), strict=True)
    )
    consistency = make_result(
        {key: ("learner", values[:-1]) for key, values in found.items()} | ceiling,
        {"learner": names},
        images=int(shared.sum()),
        images_not_shown_to_people=int((~shared).sum()),
        people=len(persons),
    )
    return consistency.isel(learner=0) if len(names) == 1 else consistency


def bias_by_category(result: xr.Dataset) -> xr.Dataset:
    """Split the cue-conflict bias by the category of the image's shape.

    Parameters
    ----------
    result
        From `cue_conflict` or `cue_conflict_trials`.

    Returns
    -------
    xarray.Dataset
        ``shape_bias``, ``low``, ``high``, ``shape_decisions`` and ``texture_decisions`` over ``category``, and
        over ``learner`` if the result has that. An observer that has no bias overall has none here.

    Examples
    --------
    >>> rows = ["subj,object_response,imagename", "net,cat,cat1-dog2.png", "net,cat,dog1-cat2.png"]
    >>> _ = Path("trials.csv").write_text("\\n".join(rows))
    >>> vision.bias_by_category(vision.cue_conflict_trials("trials.csv"))["shape_bias"].values.tolist()
    [[1.0, 0.0]]
    """
    answers, whole = tallies(result), by_learner(result)
    cues, learners = answers.cues, whole["learner"].values
    conflict = (cues["shape"] != cues["texture"]).to_numpy()
    categories = sorted(set(cues["shape"][conflict]))
    counts = np.array(
        [[part[answers.learners == name].sum(axis=0) for name in learners] for part in answers[3:]]
    )
    totals, bounds = (
        np.zeros((2, len(learners), len(categories)), int),
        np.full((2, len(learners), len(categories)), np.nan),
    )
    for column, category in enumerate(categories):
        images = conflict & (cues["shape"] == category).to_numpy()
        objects, totals[..., column] = source_images(cues[images]), counts[..., images].sum(axis=-1)
        for row, (shape, texture) in enumerate(counts[..., images].swapaxes(0, 1)):
            if shape.any() or texture.any():
                trials = np.concatenate([objects.repeat(shape, axis=0), objects.repeat(texture, axis=0)])
                bounds[:, row, column] = interval(np.arange(len(trials)) < shape.sum(), trials)
    estimates = np.array([totals[0] / np.where(totals.any(axis=0), totals.sum(axis=0), np.nan), *bounds])
    estimates[:, whole["shape_bias"].isnull().values] = np.nan
    names = ("shape_bias", "low", "high", "shape_decisions", "texture_decisions")
    found = make_result(
        {name: (("learner", "category"), v) for name, v in zip(names, (*estimates, *totals), strict=True)},
        {"learner": learners, "category": categories},
        first_cue="shape",
        second_cue="texture",
    )
    return found if "learner" in result.dims else found.isel(learner=0)


def item_agreement(result: xr.Dataset) -> xr.Dataset:
    """Compare a model's choice on each triple with people's, for triples that have a ``human`` column.

    Parameters
    ----------
    result
        From `shape_bias`. Its models and layers are kept.

    Returns
    -------
    xarray.Dataset
        ``agreement``, the chance that the model and a random person choose alike on a triple, with a 95%
        interval from ``low`` to ``high``; ``expected``, what their two overall biases alone would give, and
        two-tailed ``p`` for the gap between the two;
        ``ceiling``, what following the majority on every triple would give; and ``correlation``, Pearson's
        across triples, of the model's margin with the share of people who chose the first match.

    Examples
    --------
    >>> novel = vision.novel_triples(2, pixels=32)
    >>> triples = vision.Triples(novel.images, novel.index, properties={"human": np.full(8, 0.9)})
    >>> round(vision.item_agreement(vision.shape_bias("pixels", triples))["ceiling"].item(), 2)
    0.9
    """
    if "human_share" not in by_learner(result).coords:
        raise InputError("This needs a result of vision.shape_bias, on triples that have a column 'human'.")
    chosen, objects = triple_choices(result)
    human = result["human_share"].reset_coords(drop=True)
    alike, bias = chosen * human + (1 - chosen) * (1 - human), chosen.mean("triple")
    low, high = interval(alike.values, objects)
    excess = (2 * (chosen - bias) * (human - human.mean())).values  # its mean is agreement − expected
    varied = human.where(float(human.std()) > 1e-12)
    found = {
        "agreement": alike.mean("triple"),
        "low": bias.copy(data=low),
        "high": bias.copy(data=high),
        "expected": bias * human.mean() + (1 - bias) * (1 - human.mean()),
        "p": bias.copy(data=paired_difference(excess, np.zeros_like(excess), objects)[3]),
        "ceiling": np.maximum(human, 1 - human).mean(),
        "correlation": xr.corr(result["margin"].reset_coords(drop=True), varied, "triple"),
    }
    return make_result(found, triples=result.sizes["triple"])


def _trials(people: xr.Dataset | PathLike | Sequence[PathLike]) -> xr.Dataset:
    return people if isinstance(people, xr.Dataset) else cue_conflict_trials(people)


def _share_right(answers: Tallies) -> np.ndarray:
    return answers.shape / np.where(answers.trials > 0, answers.trials, np.nan)


def _kappas(right: np.ndarray, cues: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """κ (observer, observer) on the images that both saw, and the same without each source of a shape."""
    source = pd.factorize(cues["shape_image"])[0]
    seen, right = np.isfinite(right) * 1.0, np.nan_to_num(right)
    sums = np.array(
        [
            [one[:, source == k] @ other[:, source == k].T for k in range(source.max() + 1)]
            for one, other in ((seen, seen), (right, seen), (seen, right), (right, right))
        ]
    )
    total = sums.sum(axis=1, keepdims=True)
    count, *shares = np.concatenate([total, total - sums], axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        a, b, both = shares / count
        kappas = 2 * (both - a * b) / (a + b - 2 * a * b)
    return kappas[0], kappas[1:]


def _estimate(kappa: np.ndarray, left_out: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Student's interval from jackknives (sample, ...), with Satterthwaite's degrees of freedom."""
    counts = np.array([np.isfinite(samples).sum(axis=0) for samples in left_out])
    variances = np.array([_mean((samples - _mean(samples.T)).T ** 2) for samples in left_out]) * (counts - 1)
    variances = np.where(counts > 1, variances, 0)
    total = np.where(variances.any(axis=0), variances.sum(axis=0), np.nan)
    freedom = 1 / ((variances / total) ** 2 / np.maximum(counts - 1, 1)).sum(axis=0)
    half = stdtrit(freedom, 0.975) * np.sqrt(total)
    return {"kappa": kappa, "low": np.maximum(kappa - half, -1), "high": np.minimum(kappa + half, 1)}


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis, without NaNs, and with no warning where there is nothing else."""
    count = np.isfinite(values).sum(axis=-1)
    return np.nansum(values, axis=-1) / np.where(count, count, np.nan)
