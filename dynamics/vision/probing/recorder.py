"""Record a network's modes from inside any torch training loop."""

import math
import statistics
import time
from collections import deque
from typing import Any, Literal

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from dynamics.core.checks import one_of, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import result
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task, check_task
from dynamics.vision.models.borrowing import evaluating
from dynamics.vision.models.hooks import Hooks
from dynamics.vision.models.loading import model_name, open_model

from .recorder_images import class_order, pick_images

READOUTS = ("raw", "sigmoid", "softmax")
TIME_SHARE = 0.025
_FINEST = 64  # records need be no closer than this share of the steps so far
_BATCH = 64


class ModeRecorder:
    """Follows a network's class-by-class mean outputs as it trains. Call `step` after each update.

    The network is evaluated on a few fixed images, without gradients. Its mode, batch-norm statistics and
    torch's random stream are left as they were.

    Parameters
    ----------
    model : nn.Module
        Step 0 is recorded at once, so make the recorder just before training.
    task
        A class hierarchy or feature table, with one stimulus for each class.
    data
        A Dataset or DataLoader of (image, label), or a pair (images, labels), ready for the model. Labels
        are class numbers or stimulus names. A Dataset's ``classes`` are matched to the stimuli by name.
    readout : {"raw", "sigmoid", "softmax"}, optional
        What the outputs are: the features' values, their logits, or the classes' logits. By default
        "softmax" for one output a class, and "raw" for one a feature.
    every : int, optional
        Steps between records. By default the recorder times itself, and takes 2.5% of the training time.
    per_class : int
        How many images of each class to use, the first in `data`.

    Examples
    --------
    >>> import torch
    >>> model = torch.nn.Linear(4, 7)
    >>> recorder = vision.ModeRecorder(model, dy.tasks.hierarchy(), (torch.eye(4), range(4)), every=5)
    >>> for _ in range(10):
    ...     recorder.step()  # after each update of the model
    >>> recorder.result()["epoch"].values.tolist()
    [0, 5, 10]
    """

    def __init__(
        self,
        model: nn.Module,
        task: Task,
        data: Any,
        *,
        readout: Literal["raw", "sigmoid", "softmax"] | None = None,
        every: int | None = None,
        per_class: int = 8,
    ) -> None:
        if not isinstance(model, nn.Module):
            raise InputError(f"model must be an nn.Module, not a {type(model).__name__}.")
        self._hooks, self._task = Hooks(open_model(model), ["logits"]), check_task(task)
        self._readout: str | None = one_of("readout", readout, (None, *READOUTS))
        self._every = None if every is None else whole("every", every)
        self._order = class_order(data, task)
        self._images, self._stimuli = pick_images(data, task, self._order, whole("per_class", per_class))
        self._records: dict[int, dict[str, np.ndarray]] = {}
        self._costs: deque[float] = deque(maxlen=5)
        self._step_times: deque[float] = deque(maxlen=64)
        self._steps = self._recorded = 0
        self._clock = time.perf_counter()
        self._measure()  # the first call to a model is slow, and would pass for the cost of a record
        self._record()

    def step(self) -> None:
        """Count one update, and record if it is time to."""
        self._steps += 1
        if self._steps - self._recorded >= (self._every or self._interval()):
            self._record()

    def result(self) -> xr.Dataset:
        """Record the present step too, and return everything so far.

        Returns
        -------
        xarray.Dataset
            Over one ``run`` and over ``epoch``, which counts updates: ``output(stimulus, feature)``,
            ``mode_strength(mode)``, ``loss`` and, for features that are 0 or 1, ``accuracy(level)``. With the
            softmax readout, ``class_output(stimulus, answer)`` has the mean class probabilities, and
            ``output`` the features that they imply.
        """
        if self._recorded != self._steps:
            self._record()
        task, modes = self._task, task_modes(self._task)
        values = {key: np.array([[one[key] for one in self._records.values()]]) for key in self._records[0]}
        values["mode_strength"] = modes.strength(values["output"].astype(float))
        dims = {
            "output": ("stimulus", "feature"),
            "class_output": ("stimulus", "answer"),
            "mode_strength": ("mode",),
            "accuracy": ("level",),
            "loss": (),
        }
        coords = {
            "level": ["all"],
            **task.coords,
            "run": [0],
            "epoch": list(self._records),
            "mode": modes.labels,
        }
        return result(
            {key: (("run", "epoch", *dims[key]), array) for key, array in values.items()},
            coords | ({"answer": list(task.stimuli)} if "class_output" in values else {}),
            learner=model_name(self._hooks.model),
            task=task.name,
            readout=self._readout,
            images=len(self._images),
        )

    def _interval(self) -> float:
        now = time.perf_counter()
        self._step_times.append(now - self._clock)
        self._clock = now
        # Medians, since a first step, a validation pass or a busy machine makes a few times very long.
        step = statistics.median_low(self._step_times) if len(self._step_times) > 2 else 0
        affordable = statistics.median_low(self._costs) / (TIME_SHARE * step) if step else math.inf
        return max(affordable, self._steps // _FINEST)

    def _record(self) -> None:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()  # or queued training would count as the recorder's time
        start = time.perf_counter()
        self._records[self._steps], self._recorded = self._measure(), self._steps
        self._clock = time.perf_counter()
        self._costs.append(self._clock - start)

    def _measure(self) -> dict[str, np.ndarray]:
        model, task, stimuli = self._hooks.model, self._task, self._stimuli.numpy()
        device = next(model.parameters(), self._images).device
        devices = [device] if device.type == "cuda" else []
        with evaluating(model), torch.no_grad(), torch.random.fork_rng(devices):
            outputs = torch.cat(
                [self._hooks(batch.to(device))["logits"] for batch in self._images.split(_BATCH)]
            )
        features, chances = self._read(outputs.cpu().double())
        truth, counts = task.targets[stimuli], np.bincount(stimuli)[:, None]

        def by_class(values: np.ndarray) -> np.ndarray:
            sums = torch.zeros(len(counts), values.shape[1], dtype=torch.float64)
            return sums.index_add_(0, self._stimuli, torch.from_numpy(values)).numpy() / counts

        found = {
            "output": by_class(features),
            "loss": by_class(((features - truth) ** 2).sum(axis=1, keepdims=True)).mean() / 2,
        }
        if chances is not None:
            found["class_output"] = by_class(chances)
        if ((truth == 0) | (truth == 1)).all():
            masks = [np.array(task.levels) == name for name in task.level_names] or [slice(None)]
            shares = by_class(np.stack([_chosen(features[:, m], truth[:, m]) for m in masks], axis=1))
            found["accuracy"] = np.ma.masked_invalid(shares).mean(axis=0).filled(np.nan)
        return found

    def _read(self, outputs: Tensor) -> tuple[np.ndarray, np.ndarray | None]:
        """Each image's features and, for a classifier, its probabilities in the order of the stimuli."""
        classes, features = self._task.targets.shape
        widths = {"softmax": classes, "raw": features, "sigmoid": features}
        fitting = [
            name
            for name in ([self._readout] if self._readout else ["softmax", "raw"])
            if widths[name] == outputs.shape[1]
        ]
        if len(fitting) != 1:
            raise InputError(
                f"The model has {outputs.shape[1]} outputs, and the task {classes} classes and {features} features. "
                "It needs one output a class with readout='softmax', or one a feature with 'raw' or 'sigmoid'."
            )
        self._readout = fitting[0]
        if self._readout != "softmax":
            return (outputs.sigmoid() if self._readout == "sigmoid" else outputs).numpy(), None
        chances = outputs.softmax(dim=1).numpy()[:, np.argsort(self._order)]
        return chances @ self._task.targets, chances


def _chosen(values: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The share of each image's k true features that are among its k highest; tied ones share their places."""
    k = truth.sum(axis=1, keepdims=True).astype(int)
    cut = np.take_along_axis(np.sort(values, axis=1), -np.maximum(k, 1), axis=1)
    above, tied = values > cut + 1e-12, np.abs(values - cut) <= 1e-12
    with np.errstate(invalid="ignore", divide="ignore"):
        chance = above + tied * (k - above.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
        return (chance * truth).sum(axis=1) / k[:, 0]
