"""Takes a user's learner through the trials, as compiled code if numba can make that of it."""

import copy
import inspect
import threading
import warnings
from typing import Any

import numba
import numpy as np
from numba.experimental import jitclass

from dynamics.core.errors import InputError

from .lanes import WIDTH
from .parameters import Values
from .sequences import Sequences

COMPILE_FROM = 200_000  # trials, which take Python about as long as compiling does


def _run(learner: Any, inputs: Any, stimulus: Any, lesson: Any, targets: Any, taught: Any, out: Any) -> None:
    learner.start(inputs, targets.shape[1])
    for trial in range(len(stimulus)):
        x = inputs[stimulus[trial]]
        out[trial] = learner.outputs(x)
        learner.update(x, targets[lesson[trial]], taught[lesson[trial]])


class Stepper:
    """Gives `Learner.trial_outputs` from ``start``, ``outputs`` and ``update``."""

    def __init__(self, learner: Any, seen: Sequences, values: Values) -> None:
        self.learner, self.names = learner, list(learner.parameters)
        self.work, self.compiled, self.tried, self.lock = 0, None, False, threading.Lock()
        first = self._instance([values[name].flat[0] for name in self.names])
        first.start(np.array(seen.task.inputs), features := len(seen.task.features))
        if (shape := np.shape(first.outputs(np.array(seen.task.inputs[0])))) != (features,):
            raise InputError(f"{learner.name}.outputs must give {features} numbers, not the shape {shape}.")

    def _instance(self, row: Any) -> Any:
        own = copy.deepcopy(self.learner)
        own.__dict__.update(zip(self.names, map(float, row), strict=True))
        return own

    def __call__(self, seen: Sequences, values: Values) -> np.ndarray:
        groups, people, _ = values["run"].shape
        rows = np.stack([values[name] for name in ("run", *self.names)], axis=-1)[..., 1:].copy()
        lessons, inputs = seen.lessons.rows, np.array(seen.task.inputs)
        tables = np.nan_to_num(lessons), 1.0 * ~np.isnan(lessons)
        out = np.empty((groups, len(seen.stimulus), lessons.shape[1], WIDTH))
        with self.lock:
            self.work += groups * WIDTH * len(seen.stimulus)
            if self.work > COMPILE_FROM and not self.tried:
                own = slice(seen.starts[1])
                self._compile(rows[0, 0, 0], (inputs, seen.stimulus[own], seen.lessons.index[own], *tables))
        if self.compiled:
            self.compiled(rows, seen.starts, inputs, seen.stimulus, seen.lessons.index, *tables, out)
            return out
        with np.errstate(all="ignore"):  # a search also tries values at which the learner diverges
            for group, person, lane in np.ndindex(groups, people, WIDTH):
                own, row = slice(*seen.starts[person : person + 2]), rows[group, person, lane]
                if lane and (row == rows[group, person, lane - 1]).all():
                    out[group, own, :, lane] = out[group, own, :, lane - 1]
                else:
                    trials = seen.stimulus[own], seen.lessons.index[own], *tables
                    _run(self._instance(row), inputs, *trials, out[group, own, :, lane])
        return out

    def _compile(self, row: np.ndarray, trials: tuple[Any, Any, Any, Any, Any]) -> None:
        """One person's run in Python shows the attributes' types, and checks the compiled code."""
        self.tried, example = True, self._instance(row)
        wanted = np.empty((1, len(trials[1]), trials[3].shape[1], 1))
        with np.errstate(all="ignore"):
            _run(example, *trials, wanted[0, :, :, 0])
        try:
            compiled, found = _compiled(self.learner, example, self.names), np.empty_like(wanted)
            compiled(row[None, None, None].copy(), np.array([0, len(trials[1])], np.uint32), *trials, found)
            if not np.allclose(found, wanted, equal_nan=True):
                raise ValueError("The compiled code gives other outputs")
        except Exception as error:  # numba refuses in many ways
            lines = [line for line in str(error).splitlines() if line.strip() and "nopython mode" not in line]
            reason = lines[0] if lines else type(error).__name__
            warnings.warn(
                f"{self.learner.name} runs as plain Python, which is slow. numba: {reason}", stacklevel=2
            )
        else:
            self.compiled = compiled


def _compiled(learner: Any, example: Any, names: list[str]) -> Any:
    """A function that runs every person at every set of values, on a compiled copy of the learner's class."""
    members: dict[str, Any] = {}
    for kind in reversed(type(learner).__mro__):
        if not kind.__module__.startswith(("dynamics.", "builtins")):
            members |= {
                key: one for key, one in vars(kind).items() if key[:2] != "__" and key != "parameters"
            }
    methods = {key: one for key, one in members.items() if inspect.isfunction(one)}
    settings = members | vars(learner)
    settings = {key: one for key, one in settings.items() if isinstance(one, int | float | np.ndarray)}
    state = {key: one for key, one in vars(example).items() if key not in vars(learner) or key in settings}
    fields = [(key, numba.typeof(one)) for key, one in (settings | state).items()]
    # A class's fields can only be set by name, so its constructor is written out. Each name is an identifier.
    lines = [f"self.{name} = row[{place}]" for place, name in enumerate(names) if name.isidentifier()]
    lines += [
        f"self.{key} = _{key}" + ".copy()" * isinstance(one, np.ndarray)
        for key, one in settings.items()
        if key.isidentifier() and key not in names
    ]
    scope = {f"_{key}": one for key, one in settings.items()}
    exec("class Compiled:\n  def __init__(self, row):\n    " + "\n    ".join(lines or ["pass"]), scope)
    for key, method in methods.items():
        setattr(scope["Compiled"], key, method)
    made = jitclass(fields)(scope["Compiled"])
    run = numba.njit(_run, error_model="numpy")

    @numba.njit(nogil=True)
    def everyone(
        rows: Any, starts: Any, inputs: Any, stimulus: Any, lesson: Any, targets: Any, taught: Any, out: Any
    ) -> None:
        for group, person, lane in np.ndindex(rows.shape[:3]):
            first, last = starts[person], starts[person + 1]
            own = made(rows[group, person, lane])
            run(
                own,
                inputs,
                stimulus[first:last],
                lesson[first:last],
                targets,
                taught,
                out[group, first:last, :, lane],
            )

    return everyone
