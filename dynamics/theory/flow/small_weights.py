"""The closed-form approximation for small unbalanced starts, such as Gaussian ones.

Small weights are nearly balanced, so the whole-matrix solution with λ = 0 is applied to the actual
weights, with an error of the order of their variance. An output bias is a shallow path: it learns
the mean target before small weights have moved, and leaves them the centred task (Rubruck et al.
2024). The error is then of the order of the weights' standard deviation.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from dynamics.core.errors import InputError
from dynamics.networks.network import Weights
from dynamics.tasks.task import Task
from dynamics.theory import generated

from .frame import task_frame
from .paths import Path, Problem, whole_matrix


def small_weights(problem: Problem) -> Path:
    """The approximate path of every run."""
    (first, second, *more), biases = problem.start
    runs, hidden_bias, output_bias = np.arange(len(first)), biases[0], biases[-1]
    task = problem.task if output_bias is None else _centred(problem.task)
    for unmet, need in (
        (more, "one hidden layer"),
        (problem.rates or problem.task.mask is not None, "one learning rate and no mask"),
        (problem.gates is not None, "a network without gates"),
        (
            problem.literal,
            "a record without 'weights' and 'hidden_activity', which it gives only up to a rotation",
        ),
        (output_bias is None and hidden_bias is not None, "an output bias beside a hidden one"),
        (output_bias is not None and problem.decay, "no weight decay if there are biases"),
        (not task_frame(task).white, "white inputs, such as one-hot ones"),
    ):
        if unmet:
            raise InputError(f"method='small_weights' needs {need}. The default method has no such limit.")
    plain = replace(problem, task=task, start=Weights([first, second], [None, None]))
    path = whole_matrix(plain, runs, np.zeros(len(runs)), "small_weights")
    if output_bias is None:
        return path

    centre, target = problem.task.inputs.mean(axis=0), problem.task.targets.mean(axis=0)
    hidden = first @ centre + (0 if hidden_bias is None else hidden_bias)
    mean = (second @ hidden[..., None])[..., 0] + output_bias

    def weights(span: slice) -> Weights:
        (below, above), _ = path.weights(span)
        t = problem.times[span, None]
        constant = generated.shallow_strength(t=t, s=target, d=1.0, a0=mean[:, None], gamma=0.0)
        offset = None if hidden_bias is None else np.zeros(below.shape[:-1])
        return Weights([below, above], [offset, constant - (above @ (below @ centre)[..., None])[..., 0]])

    return Path("small_weights", runs, weights)


@lru_cache(maxsize=1)
def _centred(task: Task) -> Task:
    return Task(task.inputs - task.inputs.mean(axis=0), task.targets - task.targets.mean(axis=0))
