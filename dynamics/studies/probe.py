"""Everything that `dynamics probe` computes."""

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import xarray as xr

from dynamics import vision
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike
from dynamics.core.schema import prefixed, result, stamp
from dynamics.stats.two_match import Distance
from dynamics.stats.two_match_interval import paired_difference

from .parts import part, with_part

if TYPE_CHECKING:
    from torch import nn

    from dynamics.vision.probing.embedding import Device, Precision
    from dynamics.vision.probing.side_by_side import Models
    from dynamics.vision.stimuli.triples import Triples

_ESTIMATE = ["shape_bias", "low", "high"]
_MEASURES = ("cue_conflict", "curve", "few_shot")
_COMPARISONS = (
    *("baseline", "untrained", "paired", "agreement", "conflict_paired", "category", "people_category"),
    *("consistency", "model_consistency", "episode_paired", "saved"),
)


def probe_study(
    model: "Models",
    triples: "Triples | PathLike | None" = None,
    layer: str | Sequence[str] | None = None,
    distance: Distance | None = None,
    *,
    baselines: bool = True,
    curves: bool = False,
    cue_conflict: PathLike | None = None,
    people: PathLike | Sequence[PathLike] | xr.Dataset | None = None,
    few_shot: PathLike | None = None,
    episodes: Mapping[str, Any] | None = None,
    features: PathLike | None = None,
    checkpoints: bool = False,
    loading: Mapping[str, Any] | None = None,
    pool: bool = False,
    precision: "Precision" = "auto",
    background: str = "white",
    seed: int = 0,
    device: "Device" = None,
) -> xr.Dataset:
    """Measure one model or several, beside their baselines, each other and people.

    Parameters
    ----------
    model, triples, layer, distance
        As for `vision.shape_bias`, which also explains the last five arguments. The default triples are left
        out if only `cue_conflict`, `few_shot` or `features` is asked for.
    baselines : bool
        Also measure pixels, grey pixels, edges and each model untrained on the triples.
    curves : bool
        Add `vision.bias_curves`.
    cue_conflict, people
        A folder for `vision.cue_conflict`, and people's trials on it for `vision.error_consistency`. A model
        that cannot name the categories is left out of this measure alone.
    few_shot, episodes
        A folder for `vision.few_shot_accuracy`, and its settings, such as ``{"ways": 20}``.
    features : path, optional
        A folder of images whose features are kept, as ``saved_features``.
    checkpoints : bool
        `model` is a pattern or a folder for `vision.probe_checkpoints`.
    loading : mapping, optional
        Arguments of `vision.load`, for every model.

    Returns
    -------
    xarray.Dataset
        The first measure, which ``attrs["measure"]`` names, keeps its variables' names. Those of the others start
        with ``cue_conflict_``, ``curve_`` or ``few_shot_``. Comparisons start with ``baseline_``, ``untrained_``,
        ``paired_`` and ``agreement_`` for triples; ``conflict_paired_``, ``category_``, ``people_category_``,
        ``consistency_`` and ``model_consistency_`` for cue conflict; and ``episode_paired_`` for few-shot.

    Examples
    --------
    >>> model = vision.load(vision.SmallInception(width=4), size=32, mean=0.5, std=0.5)
    >>> study = dy.studies.probe_study(model, vision.novel_triples(3, pixels=32))
    >>> study["baseline_learner"].values.tolist()
    ['pixels', 'grey', 'edges']
    """
    vision.require_extra()
    from dynamics.vision.folders import class_folders
    from dynamics.vision.stimuli.images import image_files

    if people is not None and cue_conflict is None:
        raise InputError(
            "People's trials need the images that they saw: give cue_conflict= (--cue-conflict)."
        )
    if checkpoints and (curves or cue_conflict or few_shot or features):
        raise InputError(
            "Checkpoints are measured on triples alone. Probe one of them for the other measures."
        )
    # What is quick to check comes before any model runs.
    for folder in filter(None, (cue_conflict, features)):
        image_files(folder)
    if few_shot:
        class_folders(few_shot, (episodes or {}).get("class_depth"))
    trials = (
        people if people is None or isinstance(people, xr.Dataset) else vision.cue_conflict_trials(people)
    )
    if triples is None and needs_triples(layer, cue_conflict, few_shot, features):
        triples = vision.novel_triples(seed=seed)
    probes = (
        triples if triples is None or isinstance(triples, vision.Triples) else vision.read_triples(triples)
    )

    layer, loading = layer or "pooled", dict(loading or {})
    reading: dict[str, Any] = {"background": background, "device": device}
    comparing: dict[str, Any] = reading | {"pool": pool} | ({"distance": distance} if distance else {})
    probing: dict[str, Any] = comparing | {"precision": precision}
    parts: dict[str, xr.Dataset] = {}
    if checkpoints:
        pattern: Any = model
        build = loading.pop("architecture", None)
        parts["checkpoints"] = vision.probe_checkpoints(
            pattern, probes, layer, build=build, **probing, **loading
        )
        return _whole(parts | (_baselines(parts["checkpoints"], probes, probing) if baselines else {}))

    named = _load_all(model, loading)
    models: Any = named if isinstance(model, list | tuple | Mapping) else next(iter(named.values()))
    conflict = (
        _conflict(models, cue_conflict, trials, precision=precision, seed=seed, **reading)
        if cue_conflict
        else {}
    )
    if probes is not None:
        found = parts["triples"] = vision.shape_bias(models, probes, layer, seed=seed, **probing)
        if baselines:
            parts |= _baselines(found, probes, probing) | _untrained(
                named, found, probes, layer, seed, probing
            )
        parts |= _in_pairs("paired", vision.difference, found)
        parts |= {"agreement": vision.item_agreement(found)} if "human" in found else {}
    parts |= conflict
    if curves:
        parts["curve"] = vision.bias_curves(models, layer=layer, seed=seed, **probing)
    one = layer if isinstance(layer, str) and layer != "all" else "pooled"
    if few_shot:
        found = vision.few_shot_accuracy(
            models, few_shot, layer=one, seed=seed, **(episodes or {}), **comparing
        )
        parts |= {"few_shot": found} | _in_pairs("episode_paired", vision.difference, found)
    if features:
        each = [vision.features(module, features, one, pool=pool, **reading) for module in named.values()]
        saved = xr.concat(each, "learner", join="outer", combine_attrs="drop").assign_coords(
            learner=list(named)
        )
        parts["saved"] = saved.to_dataset().assign_attrs(layer=one)
    return _whole(parts)


def needs_triples(layer: object, cue_conflict: object, few_shot: object, features: object) -> bool:
    """Whether the default triples are measured: with no other measure, or none that uses a `layer` that is given."""
    return not (few_shot or features or (cue_conflict and not layer))


def measures_of(study: xr.Dataset) -> dict[str, xr.Dataset]:
    """The parts of a study, each under the names that its own function gives."""
    prefixes = tuple(f"{name}_" for name in (*_MEASURES, *_COMPARISONS))
    first = study.drop_vars([name for name in study.variables if str(name).startswith(prefixes)])
    parts = {study.attrs["measure"]: first}
    for name in (*_MEASURES, *_COMPARISONS):
        if any(str(variable).startswith(f"{name}_") for variable in study.data_vars):
            shadowed = [coord for coord in study.coords if f"{name}_{coord}" in study.coords]
            parts[name] = part(study.drop_vars(shadowed), name)
    return parts


def _load_all(model: "Models", loading: Mapping[str, Any]) -> dict[str, "nn.Module"]:
    from dynamics.vision.models.loading import model_name
    from dynamics.vision.probing.side_by_side import distinct

    given: Any = (
        list(model.values())
        if isinstance(model, Mapping)
        else model
        if isinstance(model, list | tuple)
        else [model]
    )
    if not given:
        raise InputError("model is an empty list.")
    modules = [vision.load(one, **loading) for one in given]
    names = list(map(str, model)) if isinstance(model, Mapping) else distinct(list(map(model_name, modules)))
    return dict(zip(names, modules, strict=True))


def _baselines(found: xr.Dataset, triples: Any, options: Mapping[str, Any]) -> dict[str, xr.Dataset]:
    """At the size of the first model's images."""
    from dynamics.vision.models.baselines import BASELINES

    size = json.loads(found.attrs.get("input_size") or found["input_size"].values[0])
    measured = vision.shape_bias([vision.load(name, size=size) for name in BASELINES], triples, **options)
    return {"baseline": measured[_ESTIMATE].drop_attrs().assign_attrs(input_size=json.dumps(size))}


def _untrained(
    models: Mapping[str, "nn.Module"], found: xr.Dataset, triples: Any, layer: Any, seed: int, options: Any
) -> dict[str, xr.Dataset]:
    """Each model's bias with random weights, and the paired test of what training has added to it."""
    from dynamics.vision.analysis.answers import triple_choices

    measured, missing = {}, {}
    for name, model in models.items():
        if next(model.parameters(), None) is None:
            continue
        try:
            fresh = vision.shape_bias(vision.untrained(model, seed), triples, layer, **options)
        except InputError as error:
            missing[name] = str(error)
            continue
        trained = found.sel(learner=name) if "learner" in found.dims else found
        chosen, objects = triple_choices(
            trained.sel(layer=fresh["layer"]) if "layer" in found.dims else trained
        )
        test = paired_difference(chosen.values, triple_choices(fresh)[0].values, objects)
        tested = zip(("gain", "gain_low", "gain_high", "gain_p"), test, strict=True)
        measured[name] = fresh[_ESTIMATE].assign({key: (chosen.dims[:-1], values) for key, values in tested})
    if not measured:
        return {"untrained": xr.Dataset(attrs={"missing": json.dumps(missing)})} if missing else {}
    every = xr.concat(list(measured.values()), "learner", join="outer").assign_coords(learner=list(measured))
    every = every.reindex({dim: found[dim].values for dim in ("learner", "layer") if dim in found.dims})
    every = every if "learner" in found.dims else every.isel(learner=0)
    return {"untrained": every.drop_attrs().assign_attrs(missing=json.dumps(missing))}


def _conflict(
    models: Any, folder: PathLike, people: xr.Dataset | None, **options: Any
) -> dict[str, xr.Dataset]:
    from dynamics.vision.probing.conflict import NoClassifierError
    from dynamics.vision.probing.conflict_trials import HUMANS
    from dynamics.vision.probing.side_by_side import joined

    if isinstance(models, Mapping):
        measured, refused = {}, {}
        for name, model in models.items():
            try:
                measured[name] = vision.cue_conflict(model, folder, **options)
            except NoClassifierError as error:
                refused[name] = error
        if not measured:
            raise next(iter(refused.values()))
        found = stamp(joined(list(measured.values()), list(measured)), skipped=list(refused))
    else:
        found = vision.cue_conflict(models, folder, **options)
    parts = {"cue_conflict": found, "category": vision.bias_by_category(found)}
    parts |= _in_pairs("conflict_paired", vision.difference, found)
    parts |= _in_pairs("model_consistency", vision.error_consistency, found)
    if people is not None:
        consistency = vision.error_consistency(found, people)
        if "learner" not in consistency.dims:  # the people's ceiling belongs to no learner
            consistency = consistency.assign(consistency[["kappa", "low", "high"]].expand_dims("learner"))
        parts["consistency"] = consistency
        parts["people_category"] = vision.bias_by_category(people.sel(learner=HUMANS))
    return parts


def _in_pairs(name: str, compare: Any, found: xr.Dataset) -> dict[str, xr.Dataset]:
    if found.sizes.get("learner", 1) < 2:
        return {}
    compared = compare(found)
    return {name: compared if "pair" in compared.dims else compared.set_coords("pair").expand_dims("pair")}


def _whole(parts: Mapping[str, xr.Dataset]) -> xr.Dataset:
    first = next((name for name in parts if name not in _COMPARISONS), "features")
    whole = stamp(parts.get(first, result({})), measure=first)
    for name, own in parts.items():
        settings = [key for key in own.attrs if not key.endswith("_version")]
        if name in _COMPARISONS:
            whole = with_part(whole, name, own.reset_coords(drop=True), *settings)
        elif name != first:
            if name == "few_shot":
                own, settings = (
                    own.drop_vars("layer").assign_attrs(layer=own["layer"].item()),
                    [*settings, "layer"],
                )
            # A coordinate keeps its name unless that is taken, as when a model was left out of this measure.
            taken = [
                c for c in own.coords if c in whole.coords and not own[c].variable.equals(whole[c].variable)
            ]
            own = prefixed(own, name, *settings).rename({coord: f"{name}_{coord}" for coord in taken})
            whole = whole.assign(own.data_vars).assign_attrs(own.attrs)
    return whole
