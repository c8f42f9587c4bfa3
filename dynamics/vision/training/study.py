"""The folder of one population: its recipe, its checkpoints, and the decoded images while it trains."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dynamics.core.errors import InputError, listing
from dynamics.core.paths import PathLike, atomic_path
from dynamics.vision.training.blueprint import Blueprint, MakeModel
from dynamics.vision.training.checkpoints import read_tensors
from dynamics.vision.training.recipe import Recipe, read_recipe

# These may differ between attempts, since the images, classes, weights and triples are compared by content.
_PLACES = {"data.path", "data.memory_gb", "data.class_depth", "model.weights", "probe.triples"}


@dataclass(frozen=True)
class Study:
    """Names the files of the population in `folder`, which is trained by `recipe`.

    `make_model` is the user's function, if the recipe does not name the network.
    """

    folder: Path
    recipe: Recipe
    make_model: MakeModel | None = None

    @classmethod
    def open(cls, out: PathLike) -> "Study":
        folder = Path(out).expanduser().absolute()
        recipe = _notes(folder)["recipe"]
        recipe.get("matching", {}).setdefault("optimiser", "sgd")  # the only one in format 1
        return cls(folder, read_recipe(recipe))

    def blueprint(self) -> Blueprint:
        given = (self.cache / "weights").exists()
        weights = read_tensors(self.cache / "weights", "model")[1]["model"] if given else None
        return Blueprint(self.recipe.model, self.make_model, weights)

    @property
    def cache(self) -> Path:
        return self.folder / ".decoded-images"

    def run_folder(self, run: int) -> Path:
        return self.folder / "checkpoints" / f"run-{run}"

    def checkpoint(self, run: int, step: int) -> Path:
        return self.run_folder(run) / f"step-{step:0{len(str(self.recipe.training.steps))}d}.safetensors"

    def last_checkpoint(self, run: int) -> Path:
        return self.checkpoint(run, self.recipe.training.steps)

    def matching_checkpoint(self, run: int, net: int) -> Path:
        return self.run_folder(run) / f"matching-{net}.safetensors"

    def features(self, run: int) -> Path:
        """The pooled features of a finished network, until all its Matching Nets are trained."""
        return self.cache / f"features-{run}"

    def finished(self, run: int) -> bool:
        nets = (self.matching_checkpoint(run, net) for net in range(self.recipe.matching.nets))
        return self.first_missing(run) is None and all(net.exists() for net in nets)

    def first_missing(self, run: int) -> int | None:
        """The first probed step that has no checkpoint, because it was not reached or was deleted."""
        return next(
            (step for step in self.recipe.probed_steps if not self.checkpoint(run, step).exists()), None
        )

    def notes(self) -> dict[str, Any]:
        return _notes(self.folder)

    def begin(self, notes: dict[str, Any]) -> None:
        with atomic_path(self.folder / "recipe.json") as partial:
            partial.write_text(json.dumps({"recipe": asdict(self.recipe), **notes}))

    def begun(self) -> bool:
        """Say whether this recipe has started here. A folder that holds another is refused."""
        if self.folder.is_file():
            raise InputError(f"out must be a folder, and {self.folder} is a file.")
        if not (self.folder / "recipe.json").exists():
            if (self.folder / "checkpoints").exists():
                raise InputError(f"{self.folder} has checkpoints but no recipe.json. Use another folder.")
            return False
        before, now = _flat(Study.open(self.folder).recipe), _flat(self.recipe)
        changed = [key for key in now if before[key] != now[key] and key not in _PLACES]
        if changed:
            self.refuse(listing(f"{key} was {before[key]}, and is now {now[key]}" for key in changed))
        return True

    def refuse(self, difference: str) -> None:
        raise InputError(
            f"{self.folder} holds a different recipe: {difference}. Nothing was changed. "
            "Resume with the same recipe, or use another folder."
        )


def _notes(folder: Path) -> dict[str, Any]:
    file = folder / "recipe.json"
    if not file.is_file():
        raise InputError(f"No training has begun in {folder}: it has no recipe.json.")
    try:
        notes = json.loads(file.read_bytes())
        return {key: notes[key] for key in ("recipe", "digests", "facts", "probe_sets", "objects")}
    except ValueError, KeyError, TypeError:
        raise InputError(f"{file} was not written by `dynamics train`. Use another folder.") from None


def _flat(recipe: Recipe) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in asdict(recipe).items():
        flat |= (
            {f"{name}.{key}": one for key, one in value.items()} if isinstance(value, dict) else {name: value}
        )
    return flat
