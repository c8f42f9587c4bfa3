"""What `simulate` and `predict` can record, and how it follows from a network's weights or outputs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from dynamics.core.checks import fits_in_memory, one_of
from dynamics.core.errors import InputError
from dynamics.core.schema import epoch_grid, result
from dynamics.stats import two_match
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task

from .network import Network, Weights, check_network

DEFAULT = ("loss", "mode_strength", "output")
FROM_OUTPUT = (*DEFAULT, "singular_value")
FROM_HIDDEN = ("hidden_activity", "hidden_similarity", "shape_bias")
NAMES = (*FROM_OUTPUT, *FROM_HIDDEN, "weights", "ntk")

# For each hidden layer, a (..., stimulus, unit) array of 0 and 1 that stands in for its activation.
Gates = list[np.ndarray] | None


@dataclass(frozen=True)
class Recording:
    """The variables asked for, for which runs and at which epochs."""

    task: Task
    network: Network
    names: tuple[str, ...]
    epochs: np.ndarray
    runs: int

    @classmethod
    def plan(
        cls, task: Task, network: Network, record: str | Iterable[str] | None, epochs: Any, runs: int | None
    ) -> "Recording":
        """Check a caller's arguments, and that the result will fit in memory."""
        check_network(network).sizes(task)
        asked = DEFAULT if record is None else record
        asked = [asked] if isinstance(asked, str) or not isinstance(asked, Iterable) else asked
        names = tuple(dict.fromkeys(one_of("record", name, NAMES) for name in asked))
        if not names:
            raise InputError("record must name at least one variable, such as 'loss'.")
        if not network.hidden and (hidden := [name for name in names if name in FROM_HIDDEN]):
            raise InputError(f"record={hidden[0]!r} needs a hidden layer, and this network has none.")
        if "shape_bias" in names and task.triples is None:
            raise InputError("record='shape_bias' needs a task with triples, such as tasks.shape_colour().")
        recording = cls(task, network, names, epoch_grid(epochs), network.count_runs(runs))
        recording.check_memory()
        return recording

    def check_memory(self, copies: float = 1) -> None:
        """Refuse if that many copies of the result cannot be held."""
        fits_in_memory(
            8 * copies * self.runs * len(self.epochs) * self.values_per_record,
            f"recording {', '.join(self.names)} for {self.runs:,} runs at {len(self.epochs):,} epochs",
            "Record less (record=['loss']), give a list of epochs, or use fewer runs.",
        )

    @cached_property
    def axes(self) -> dict[str, dict[str, int]]:
        """Each variable's dimensions after run and epoch, with their sizes."""
        sizes, count = self.network.sizes(self.task), len(self.task.stimuli)
        layers = ["input", *(f"hidden_{layer}" for layer in range(1, len(sizes) - 1)), "feature"]
        axes: dict[str, dict[str, int]] = {}
        for name in self.names:
            if name == "weights":
                for layer, biased in enumerate(self.network.biased, start=1):
                    out = {layers[layer]: sizes[layer]}
                    axes[f"weights_{layer}"] = out | {layers[layer - 1]: sizes[layer - 1]}
                    axes |= {f"bias_{layer}": out} if biased else {}
            elif name in ("mode_strength", "singular_value"):
                axes[name] = {"mode": len(task_modes(self.task).s)}
            else:
                axes[name] = {
                    "output": {"stimulus": count, "feature": sizes[-1]},
                    "hidden_activity": {"stimulus": count, layers[-2]: sizes[-2]},
                    "hidden_similarity": {"stimulus": count, "other_stimulus": count},
                    "ntk": {
                        "feature": sizes[-1],
                        "stimulus": count,
                        "other_feature": sizes[-1],
                        "other_stimulus": count,
                    },
                }.get(name, {})
        return axes

    @cached_property
    def values_per_record(self) -> int:
        """How many numbers are kept for one run at one epoch."""
        return sum(math.prod(axes.values()) for axes in self.axes.values())

    def allocate(self, dtype: Any = float) -> dict[str, np.ndarray]:
        """An uninitialised (run, epoch, ...) array for each variable."""
        return {
            name: np.empty((self.runs, len(self.epochs), *axes.values()), dtype)
            for name, axes in self.axes.items()
        }

    def from_output(self, output: np.ndarray, names: Iterable[str] | None = None) -> dict[str, np.ndarray]:
        """Those of the variables that (..., stimulus, feature) outputs determine."""
        values = {}
        for name in self.names if names is None else names:
            if name == "output":
                values[name] = output
            elif name == "loss":
                error = output - self.task.targets
                values[name] = np.einsum("...pf,...pf->...", error, error) / (2 * len(self.task.targets))
            elif name == "mode_strength":
                values[name] = task_modes(self.task).strength(output)
            elif name == "singular_value":
                values[name] = task_modes(self.task).spectrum(output)
        return values

    def from_weights(
        self, weights: Weights, names: Iterable[str] | None = None, gates: Gates = None
    ) -> dict[str, np.ndarray]:
        """All of the variables, or just `names`, from weights with any leading axes."""
        names = self.names if names is None else tuple(names)
        values: dict[str, np.ndarray] = {}
        if "weights" in names:
            for layer, (matrix, bias) in enumerate(zip(*weights, strict=True), start=1):
                values |= {f"weights_{layer}": matrix} | ({} if bias is None else {f"bias_{layer}": bias})
        if set(names) <= {"weights"}:
            return values
        *layers, output = activities(self.task, self.network, weights, gates)
        hidden = layers[-1]
        if "hidden_activity" in names:
            values["hidden_activity"] = hidden
        if "hidden_similarity" in names:
            values["hidden_similarity"] = hidden @ hidden.mT
        if "shape_bias" in names and self.task.triples is not None:
            values["shape_bias"] = two_match.bias(hidden, self.task.triples)
        if "ntk" in names:
            values["ntk"] = _tangent_kernel(self.network, weights, layers, gates)
        return values | self.from_output(output, names)

    def dataset(self, values: dict[str, np.ndarray], **settings: Any) -> xr.Dataset:
        """Label (run, epoch, ...) arrays. `settings` join the task's and the network's as attributes."""
        task, used = self.task, {dimension for axes in self.axes.values() for dimension in axes}
        optional = {"input": task.input_names, "other_stimulus": task.stimuli, "other_feature": task.features}
        coords = {"run": np.arange(self.runs), "epoch": self.epochs, **task.coords}
        coords |= {name: np.array(labels) for name, labels in optional.items() if name in used}
        coords |= {"mode": task_modes(task).labels} if "mode" in used else {}
        variables = {name: (("run", "epoch", *axes), values[name]) for name, axes in self.axes.items()}
        return result(variables, coords, task=task.name, **self.network.settings, **settings)


def activities(task: Task, network: Network, weights: Weights, gates: Gates = None) -> Iterator[np.ndarray]:
    """The (..., stimulus, unit) activity of every layer, from the inputs to the outputs."""
    activity = task.inputs
    yield activity
    for layer, (matrix, bias) in enumerate(zip(*weights, strict=True)):
        activity = matrix.mT if layer == 0 and task.one_hot else activity @ matrix.mT
        if bias is not None:
            activity = activity + bias[..., None, :]
        if gates is not None and layer < len(gates):
            activity = activity * gates[layer]
        elif not network.linear and layer < len(network.hidden):
            activity = np.maximum(activity, 0)
        yield activity


def _tangent_kernel(network: Network, weights: Weights, layers: list[np.ndarray], gates: Gates) -> np.ndarray:
    """Sum over layers of (J Jᵀ)(h·h + 1 if biased), with J the output's derivative by the layer's own output."""
    *leading, features, _ = weights.matrices[-1].shape
    stimuli = len(layers[0])
    jacobian = np.broadcast_to(np.eye(features)[:, None], (*leading, features, stimuli, features))
    kernel = np.zeros((*leading, features, stimuli, features, stimuli))
    for layer in reversed(range(len(layers))):
        below = layers[layer]
        rows = jacobian.reshape(*leading, features * stimuli, -1)
        overlap = below @ below.mT + (weights.biases[layer] is not None)
        kernel += (rows @ rows.mT).reshape(kernel.shape) * overlap[..., None, :, None, :]
        if layer:
            jacobian = jacobian @ weights.matrices[layer][..., None, :, :]
            if gates is not None or not network.linear:
                jacobian = jacobian * (below > 0 if gates is None else gates[layer - 1])[..., None, :, :]
    return kernel
