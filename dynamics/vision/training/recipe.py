"""A recipe: everything that decides the numbers of a population. docs/training.md lists the keys."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from dynamics.core.checks import number, whole
from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike, existing_file
from dynamics.stats.two_match import DISTANCES
from dynamics.vision.training.augment import Augment
from dynamics.vision.training.settings import Table, choice, flag, numeric_options, setting, several, text

NOVEL = "novel"  # stands for the built-in triples in `probe.triples`
MAX_RUNS, MAX_PROBES = 1000, 10_000


def _held_out(name: str, value: Any) -> int | float | tuple[str, ...]:
    if isinstance(value, list | tuple | str):
        return several(name, value, text)
    return number(name, value, least=0, below=1) if isinstance(value, float) else whole(name, value, 0)


@dataclass(frozen=True)
class Data(Table):
    path: tuple[str, ...] = setting((), several, each=text)
    class_depth: int | None = setting(None, whole)
    held_out: int | float | tuple[str, ...] = setting(0, _held_out)
    validation: float = setting(0.1, number, above=0, below=1)
    size: int | None = setting(None, whole, least=8)
    memory_gb: float = setting(8.0, number, least=0)


@dataclass(frozen=True)
class Naming(Table):
    shapes: int = setting(50, whole, least=2)
    colours: int = setting(12, whole, least=2)
    reliability: tuple[float, ...] = setting((1.0, 0.0), several, each=number, least=0, most=1)
    images: int = setting(6000, whole, least=16)
    held_out: int = setting(10, whole, least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.reliability) != 2 or not any(self.reliability):
            raise InputError("naming.reliability must be [shape, colour], with at least one above 0.")


@dataclass(frozen=True)
class Model(Table):
    architecture: str = setting("small_inception", text)
    size: int = setting(64, whole, least=16)
    options: tuple[tuple[str, float], ...] = setting((), numeric_options)
    pretrained: bool = setting(False, flag)
    weights: str | None = setting(None, text)
    mean: tuple[float, ...] | None = setting(None, several, each=number)
    std: tuple[float, ...] | None = setting(None, several, each=number, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pretrained and self.weights:
            raise InputError("Give model.pretrained or model.weights, not both.")
        if (self.mean is None) != (self.std is None) or {
            len(one) for one in (self.mean, self.std) if one is not None
        } - {1, 3}:
            raise InputError("model.mean and model.std go together, each with one number or three.")


@dataclass(frozen=True)
class Training(Table):
    steps: int = setting(400, whole, least=0)
    batch: int = setting(32, whole, least=2)
    replica_batch: int | None = setting(None, whole, least=2)
    optimiser: str = setting("adamw", choice, options=("adamw", "rmsprop", "sgd"))
    learning_rate: float = setting(0.002, number, above=0)
    schedule: str = setting("cosine", choice, options=("cosine", "exponential", "constant"))
    warmup: int = setting(20, whole, least=0)
    decay: float = setting(0.94, number, above=0, most=1)
    decay_passes: float = setting(2.0, number, above=0)
    weight_decay: float = setting(0.0, number, least=0)
    clip: float | None = setting(None, number, above=0)
    average: float = setting(0.0, number, least=0, below=1)
    label_smoothing: float = setting(0.0, number, least=0, below=1)
    auxiliary: float = setting(0.0, number, least=0)
    precision: str = setting("mixed", choice, options=("mixed", "float32"))
    threads: int = setting(1, whole)


@dataclass(frozen=True)
class Probe(Table):
    every: int = setting(20, whole)
    also: tuple[int, ...] = setting((), several, each=whole)
    triples: tuple[str, ...] = setting((NOVEL,), several, each=text, fewest=1)
    layers: tuple[str, ...] = setting(("pooled",), several, each=text, fewest=1)
    distance: str = setting("euclidean", choice, options=DISTANCES)
    accuracy_images: int = setting(2000, whole)


@dataclass(frozen=True)
class Matching(Table):
    nets: int = setting(1, whole, least=0)
    steps: int = setting(400, whole)
    episodes: int = setting(32, whole)
    ways: int = setting(5, whole, least=2)
    shots: int = setting(1, whole)
    reads: int = setting(2, whole)
    optimiser: str = setting("adam", choice, options=("adam", "sgd"))
    learning_rate: float | None = setting(None, number, above=0)
    probes: int = setting(5, whole)
    images_per_class: int = setting(40, whole, least=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.optimiser == "adam" and (self.learning_rate or 0) > 0.02:
            raise InputError(
                f"matching.learning_rate is {self.learning_rate:g}, which is too high for Adam. Leave it out, or "
                'set matching.optimiser = "sgd".'
            )

    def rate(self, features: int) -> float:
        """The rate for this many features. Adam moves every weight alike, so a wider net needs less."""
        return self.learning_rate or (0.1 if self.optimiser == "sgd" else min(0.15 / features, 0.01))


@dataclass(frozen=True)
class Recipe(Table):
    """How to train a population. ``Recipe()`` is the default: five seeds on the generated naming set.

    `read_recipe` makes one from a TOML file or from a dictionary of the same form.

    Examples
    --------
    >>> vision.Recipe(runs=3).training.steps
    400
    """

    runs: int = setting(5, whole)
    seed: int = setting(0, whole, least=0)
    data: Data = field(default_factory=Data)
    naming: Naming = field(default_factory=Naming)
    model: Model = field(default_factory=Model)
    augment: Augment = field(default_factory=Augment)
    training: Training = field(default_factory=Training)
    probe: Probe = field(default_factory=Probe)
    matching: Matching = field(default_factory=Matching)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.runs > MAX_RUNS:
            raise InputError(f"runs must be at most {MAX_RUNS:,}, not {self.runs:,}.")
        if self.training.steps // self.probe.every > MAX_PROBES:
            raise InputError(
                f"That is over {MAX_PROBES:,} probes in a run. Raise probe.every (--probe-every)."
            )
        if self.stored_size < self.model.size:
            raise InputError(f"data.size must be at least model.size, which is {self.model.size}.")
        if len(set(self.probe.layers)) < len(self.probe.layers):
            raise InputError("probe.layers names a layer twice.")

    @property
    def stored_size(self) -> int:
        """The size at which images are decoded, before any crop."""
        return self.data.size or self.model.size

    @property
    def probed_steps(self) -> list[int]:
        """The steps after which a network is probed; 0 is before any update."""
        last = self.training.steps
        return sorted({*range(0, last, self.probe.every), *(s for s in self.probe.also if s < last), last})

    @property
    def matching_steps(self) -> list[int]:
        """The same for a Matching Net."""
        steps, probes = self.matching.steps, min(self.matching.probes, self.matching.steps)
        return [steps * k // probes for k in range(probes + 1)]

    def changed(
        self,
        data: Any = None,
        runs: int | None = None,
        steps: int | None = None,
        probe_every: int | None = None,
    ) -> "Recipe":
        """Return a copy with these values replaced. Unless it is 0, `steps` also caps the Matching Nets' steps."""
        parts: dict[str, Any] = {}
        if data is not None:
            parts["data"] = replace(self.data, path=several("data", data, text, fewest=1))
        if runs is not None:
            parts["runs"] = runs
        if steps is not None:
            parts["training"] = replace(self.training, steps=whole("steps", steps, least=0))
            parts["matching"] = replace(
                self.matching, steps=min(steps or self.matching.steps, self.matching.steps)
            )
        if probe_every is not None:
            parts["probe"] = replace(self.probe, every=whole("probe_every", probe_every), also=())
        return replace(self, **parts)


def read_recipe(source: PathLike | Mapping[str, Any]) -> Recipe:
    """Read a recipe. Keys that are left out keep their defaults.

    Parameters
    ----------
    source
        A TOML file, whose paths may hold ``$VARIABLES`` and are relative to it, or a nested dictionary.

    Examples
    --------
    >>> vision.read_recipe({"runs": 3, "training": {"steps": 40}}).probed_steps
    [0, 20, 40]
    """
    if isinstance(source, Mapping):
        return _table(Recipe, source)
    file = existing_file(source)
    try:
        recipe = _table(Recipe, tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}.") from None
    except InputError as error:
        raise InputError(f"{file}: {error}") from None

    def beside(path: str) -> str:
        return str(file.parent / Path(os.path.expandvars(path)).expanduser())

    triples = tuple(path if path == NOVEL else beside(path) for path in recipe.probe.triples)
    data = replace(recipe.data, path=tuple(map(beside, recipe.data.path)))
    model = replace(recipe.model, weights=recipe.model.weights and beside(recipe.model.weights))
    return replace(recipe, data=data, model=model, probe=replace(recipe.probe, triples=triples))


def _table(kind: Any, values: Any) -> Any:
    known = {entry.name: entry.type for entry in fields(kind)}
    where = "a recipe" if kind is Recipe else f"[{kind.__name__.lower()}]"
    if not isinstance(values, Mapping):
        raise InputError(f"{where} must be a table of settings, not {values!r}.")
    if unknown := [key for key in values if key not in known]:
        homes = [
            name for name, table in known.items() if is_dataclass(table) and hasattr(table, str(unknown[0]))
        ]
        if homes:
            raise InputError(f"{unknown[0]} belongs in {' or '.join(f'[{home}]' for home in homes)}.")
        raise InputError(f"There is no {listing(unknown)} in {where}, which takes {listing(known, 20)}.")
    return kind(
        **{key: _table(known[key], v) if is_dataclass(known[key]) else v for key, v in values.items()}
    )
