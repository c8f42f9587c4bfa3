"""Shape bias over the user's own training, from its checkpoints or from inside its loop, in `train`'s schema."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from torch import nn

from dynamics.core.checks import number, one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.paths import PathLike
from dynamics.core.progress import progress
from dynamics.core.schema import result
from dynamics.stats.two_match import DISTANCES, Distance, choices
from dynamics.vision.models.borrowing import evaluating
from dynamics.vision.models.loading import load, model_name
from dynamics.vision.models.preprocessing import Preprocessing
from dynamics.vision.models.weights import Architecture, open_checkpoint, read_weights
from dynamics.vision.stimuli.novel import novel_triples
from dynamics.vision.stimuli.triples import Triples

from .checkpoint_files import Checkpoints, find_runs, step_of
from .embedding import PRECISIONS, Device, Precision
from .probe_set import ProbeSet, layers_of
from .side_by_side import distinct

TripleSets = Triples | PathLike | Sequence[Triples | PathLike] | None
Accuracy = Callable[[nn.Module], float]


def probe_checkpoints(
    checkpoints: Checkpoints,
    triples: TripleSets = None,
    layer: str | Sequence[str] = "pooled",
    distance: Distance = "euclidean",
    *,
    build: Architecture | None = None,
    step: Callable[[Path], int] | None = None,
    accuracy: Accuracy | None = None,
    pool: bool = False,
    precision: Precision = "auto",
    background: str = "white",
    device: Device = None,
    batch_size: int | None = None,
    **settings: object,
) -> xr.Dataset:
    """Measure shape bias in each checkpoint of one or several training runs. The images are decoded once.

    Parameters
    ----------
    checkpoints
        A pattern such as ``"runs/*/*.ckpt"``, a folder, or a list of files. Each folder of files is a run. A
        mapping from runs' names to any of these says which files belong together.
    triples
        As for `shape_bias`, or a list of several sets. That also explains `layer`, `distance` and `pool` on.
    build : function, class or str, optional
        Makes the model that the weights are for, as ``architecture`` does in `load`.
    step : function, optional
        From a file's path to its training step. By default the step is the one saved in the file, or else
        the one in its name.
    accuracy : function, optional
        From a model to its accuracy. Without it ``accuracy`` is NaN.
    **settings
        For `load`, such as ``transform="imagenet"``.

    Returns
    -------
    xarray.Dataset
        As from `train`: ``shape_bias(run, epoch, probe_set, layer)``, ``margin`` and ``accuracy``, where
        ``epoch`` is the step. ``checkpoint(run, epoch)`` names each file. Steps that a run lacks are NaN.

    Examples
    --------
    >>> import torch
    >>> def make_model():
    ...     return vision.SmallInception(width=4)
    >>> for number in (0, 100):
    ...     torch.save(make_model().state_dict(), f"step-{number}.pt")
    >>> triples = vision.novel_triples(2, pixels=32)
    >>> found = vision.probe_checkpoints("*.pt", triples, build=make_model, size=32, mean=0.5, std=0.5)
    >>> found["epoch"].values.tolist()
    [0, 100]
    """
    runs = find_runs(checkpoints)
    history = _History(triples, layer, distance, accuracy, pool, precision, background, device, batch_size)
    files: dict[tuple[int, int], Path] = {}
    units = set()
    with progress(sum(map(len, runs.values())), "Probing checkpoints") as advance, torch.random.fork_rng([]):
        for run, paths in enumerate(runs.values()):
            for path in paths:
                weights = read_weights(path)
                at, unit = (
                    (whole("step", step(path), least=0), "step") if step else step_of(path, weights.notes)
                )
                units.add(unit)
                if len(units) > 1:
                    raise InputError(
                        f"Only some checkpoints give their step, and {path} its {unit}. Give step=."
                    )
                if (other := files.setdefault((run, at), path)) == path:
                    history.add(run, at, load(open_checkpoint(path, build, weights), **settings))  # type: ignore[arg-type]
                elif not _same_weights(
                    weights.state, read_weights(other).state
                ):  # Lightning's last.ckpt is a copy
                    raise InputError(
                        f"{other} and {path} are both {unit} {at} of one run, and they differ. Put each run in "
                        "its own folder, or give a mapping such as {'a': 'runs/seed0_*', 'b': 'runs/seed1_*'}."
                    )
                advance()
    found = history.result(units.pop())
    names = [[str(files.get((run, at), "")) for at in found["epoch"].values] for run in range(len(runs))]
    return found.assign_coords(run_name=("run", list(runs)), checkpoint=(("run", "epoch"), names))


class BiasRecorder:
    """Follows a network's shape bias as it trains. Call `step` after each update.

    The network's mode, batch-norm statistics and torch's random stream are left as they were.

    Parameters
    ----------
    model : nn.Module
        One that states its preprocessing, or what `load` makes of one that does not. Step 0 is recorded at
        once, so make the recorder just before training.
    triples
        As for `shape_bias`, or a list of several sets. That also explains `layer`, `distance` and `pool` on.
    every : int
        Steps between records.
    accuracy : function, optional
        From the model to its accuracy. Without it ``accuracy`` is NaN.
    run : int
        The number of this run. The results of several join with ``xarray.concat(results, "run")``.

    Examples
    --------
    >>> model = vision.load(vision.SmallInception(width=4), size=32, mean=0.5, std=0.5)
    >>> recorder = vision.BiasRecorder(model, vision.novel_triples(2, pixels=32), every=5)
    >>> for _ in range(10):
    ...     recorder.step()  # after each update of the model
    >>> recorder.result()["epoch"].values.tolist()
    [0, 5, 10]
    """

    def __init__(
        self,
        model: nn.Module,
        triples: TripleSets = None,
        layer: str | Sequence[str] = "pooled",
        distance: Distance = "euclidean",
        *,
        every: int = 100,
        accuracy: Accuracy | None = None,
        run: int = 0,
        pool: bool = False,
        precision: Precision = "auto",
        background: str = "white",
        batch_size: int | None = None,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"model must be an nn.Module, not a {type(model).__name__}.")
        self._model, self._every, self._run = load(model), whole("every", every), whole("run", run, least=0)
        self._history = _History(
            triples, layer, distance, accuracy, pool, precision, background, None, batch_size
        )
        self._steps = 0
        self._record()

    def step(self) -> None:
        """Count one update, and record if it is time to."""
        self._steps += 1
        if self._steps % self._every == 0:
            self._record()

    def result(self) -> xr.Dataset:
        """Record the present step too, and return everything so far, as `probe_checkpoints` would."""
        if (self._run, self._steps) not in self._history.margins:
            self._record()
        return self._history.result("step")

    def _record(self) -> None:
        device = self._history.device = next(self._model.parameters(), torch.empty(0)).device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            self._history.add(self._run, self._steps, self._model)


class _History:
    """Margins and accuracies by run and step. A network that has diverged gets NaN, and training goes on."""

    def __init__(
        self,
        triples: TripleSets,
        layer: str | Sequence[str],
        distance: str,
        accuracy: Accuracy | None,
        pool: bool,
        precision: str,
        background: str,
        device: Device,
        batch_size: int | None,
    ) -> None:
        self.distance = one_of("distance", distance, DISTANCES)
        self.precision = one_of("precision", precision, PRECISIONS)
        self.layer, self.accuracy, self.pool = layer, accuracy, pool
        self.device, self.batch_size = device, batch_size
        given = triples if isinstance(triples, list | tuple) else [triples]
        if not given:
            raise InputError("triples is an empty list.")
        self.sets = [ProbeSet(novel_triples() if one is None else one, background) for one in given]  # type: ignore[arg-type]
        self.margins: dict[tuple[int, int], np.ndarray] = {}
        self.accuracies: dict[tuple[int, int], float] = {}
        self.settings: dict[str, object] = {"distance": distance, "transparency_on": background}

    def add(self, run: int, step: int, model: nn.Module) -> None:
        self.layer = layers_of(model, self.layer)
        options = self.distance, self.precision, self.device, self.batch_size, self.pool
        parts = [one.margins(model, self.layer, *options) for one in self.sets]
        self.margins[run, step] = np.concatenate([part[0] for part in parts], axis=1)
        self.settings |= {
            "architecture": model_name(model),
            **Preprocessing.of(model).record(),
            **parts[0][2],
        }
        if self.accuracy is not None:
            with evaluating(model), torch.no_grad():
                value = float(self.accuracy(model))
            self.accuracies[run, step] = (
                value if np.isnan(value) else number("accuracy", value, least=0, most=1)
            )

    def result(self, unit: str) -> xr.Dataset:
        runs, steps = (sorted(set(values)) for values in zip(*self.margins, strict=True))
        names, sizes = (
            distinct([one.triples.name for one in self.sets]),
            [len(one.triples) for one in self.sets],
        )
        margin = np.full((len(runs), len(steps), len(self.layer), sum(sizes)), np.nan, np.float32)
        accuracy = np.full(margin.shape[:2], np.nan)
        for (run, step), values in self.margins.items():
            place = runs.index(run), steps.index(step)
            margin[place], accuracy[place] = values, self.accuracies.get((run, step), np.nan)
        by_set = np.split(choices(margin.astype(float)), np.cumsum(sizes)[:-1], axis=-1)
        bias = np.stack([part.mean(axis=-1) for part in by_set], axis=2)
        unmeasured = ("run", "epoch"), np.full_like(accuracy, np.nan)
        return result(
            {
                "shape_bias": (("run", "epoch", "probe_set", "layer"), bias),
                "accuracy": (("run", "epoch"), accuracy),
                "loss": unmeasured,
                "one_shot_accuracy": unmeasured,
                "margin": (("run", "epoch", "layer", "triple"), margin),
            },
            {
                "run": runs,
                "epoch": ("epoch", steps, {"long_name": f"training {unit}"}),
                "probe_set": names,
                "layer": list(self.layer),
                "triple_set": ("triple", np.repeat(names, sizes)),
                "objects": (("triple", "object_role"), np.concatenate([one.objects for one in self.sets])),
            },
            finished_runs=int(np.isfinite(bias).all(axis=(1, 2, 3)).sum()),
            precision_asked=self.precision,
            **self.settings,
        )


def _same_weights(first: Mapping[str, torch.Tensor], second: Mapping[str, torch.Tensor]) -> bool:
    alike = bool(first) and first.keys() == second.keys()
    return alike and all(torch.equal(first[key], second[key]) for key in first)
