"""ALCOVE (Kruschke 1992): exemplars, and attention to the dimensions on which they differ."""

import functools
from typing import Any, NamedTuple

import numpy as np

from dynamics.core.checks import fits_in_memory
from dynamics.tasks.task import Task

from .lanes import WIDTH, exp, kernel, lanes, larger, smaller
from .parameters import Parameter, Values
from .protocol import Learner, needs_features
from .sequences import Sequences


class Alcove(Learner):
    """ALCOVE, in the form that R's catlearn has. It is fitted by trial.

    There is a node j for each stimulus. Attention a starts at 1 / dimensions, and the weights w at 0::

        h_j = exp(−c Σ_i a_i |x_ji − x_i|),   o_k = Σ_j w_kj h_j
        t_k = max(1, o_k) for a true feature, and min(−1, o_k) for a false one
        Δw_kj = λ_w (t_k − o_k) h_j
        Δa_i = −λ_a c Σ_j h_j |x_ji − x_i| Σ_k (t_k − o_k) w_kj,   and a is then clipped at 0

    c is ``specificity``, λ_a ``attention_rate`` and λ_w ``learning_rate``. For angles and ratings t is the
    feedback itself. Each input is a dimension, except that units named ``colour=red``, ``colour=blue`` and so
    on make one, in which two values differ by 1.

    Examples
    --------
    >>> dy.learners.Alcove(lapse=0, specificity=dy.learners.Parameter(1, 10)).name
    'alcove'
    """

    parameters = {  # noqa: RUF012
        "specificity": Parameter(0.1, 50, typical=6.0),
        "attention_rate": Parameter(1e-4, 2, typical=0.02),
        "learning_rate": Parameter(1e-3, 2, typical=0.1),
    }

    def trial_outputs(self, seen: Sequences, values: Values) -> np.ndarray:
        outputs = np.empty((len(values["run"]), len(seen.stimulus), len(seen.task.features), WIDTH))
        rates, humble = [values[name] for name in self.parameters], seen.kind in ("choices", "correct")
        _run(
            _gaps(needs_features(self, seen)),
            seen.starts,
            seen.stimulus,
            seen.lessons,
            humble,
            *rates,
            outputs,
        )
        return outputs


class _Gaps(NamedTuple):
    """h_j is a product of factors exp(−c a_i gap), of which a stimulus has far fewer than there are nodes."""

    dimensions: int
    first_factor: np.ndarray  # (stimulus + 1,)
    dimension: np.ndarray  # (factor,)
    size: np.ndarray  # (factor,)
    first_term: np.ndarray  # (stimulus, node + 1)
    terms: np.ndarray  # (term,): the factors of each node


@functools.lru_cache(maxsize=8)
def _gaps(task: Task) -> _Gaps:
    count = len(task.stimuli)
    fits_in_memory(64 * count**2 * len(task.input_names), f"ALCOVE on {count:,} stimuli")
    stems = [name.partition("=")[0] if "=" in name else place for place, name in enumerate(task.input_names)]
    members = np.array([[stem == one for one in dict.fromkeys(stems)] for stem in stems])
    gaps = abs(task.inputs[:, None] - task.inputs) @ (members / np.minimum(members.sum(axis=0), 2))
    stimulus, _, dimension = found = np.nonzero(gaps)
    factors, terms = np.unique(
        np.column_stack([stimulus, dimension, gaps[found]]), axis=0, return_inverse=True
    )
    ends = np.r_[0, np.cumsum(np.count_nonzero(gaps, axis=2))]
    return _Gaps(
        members.shape[1],
        np.searchsorted(factors[:, 0], np.arange(count + 1)).astype(np.uint32),
        factors[:, 1].astype(np.uint32),
        factors[:, 2].copy(),
        ends[np.add.outer(count * np.arange(count), np.arange(count + 1))].astype(np.uint32),
        terms.ravel().astype(np.uint32),
    )


@kernel
def _run(
    gaps: Any,
    starts: Any,
    stimulus: Any,
    lessons: Any,
    humble: bool,
    specificity: Any,
    attention_rate: Any,
    rate: Any,
    outputs: Any,
) -> None:
    specificity, attention_rate, rate, outputs = (
        lanes(specificity),
        lanes(attention_rate),
        lanes(rate),
        lanes(outputs),
    )
    dimensions, first_factor, dimension, size, first_term, terms = gaps
    (lesson, targets), nodes, features = lessons, len(first_term), outputs.shape[2]
    weights, attention = lanes(np.empty((features, nodes, WIDTH))), lanes(np.empty((dimensions, WIDTH)))
    hidden, errors = lanes(np.empty((nodes, WIDTH))), lanes(np.empty((features, WIDTH)))
    factors, blames = lanes(np.empty((len(size), WIDTH))), lanes(np.empty((len(size), WIDTH)))
    for group, person in np.ndindex(specificity.shape):
        c, weight_step = specificity[group, person], rate[group, person]
        attention_step = attention_rate[group, person] * c
        for i in range(dimensions):
            attention[i] = 1 / dimensions
        for k, j in np.ndindex(weights.shape):
            weights[k, j] = 0.0
        for trial in range(starts[person], starts[person + 1]):
            shown = stimulus[trial]
            own = range(first_factor[shown], first_factor[shown + 1])
            for factor in own:
                factors[factor], blames[factor] = exp(c * attention[dimension[factor]] * -size[factor]), 0.0
            for j in range(nodes):
                product = 1.0
                for term in range(first_term[shown, j], first_term[shown, j + 1]):
                    product *= factors[terms[term]]
                hidden[j] = product
            for k in range(features):
                output, target = 0.0, targets[lesson[trial], k]
                for j in range(nodes):
                    output += weights[k, j] * hidden[j]
                outputs[group, trial, k] = output
                if np.isnan(target):
                    errors[k] = 0.0
                elif humble:
                    errors[k] = larger(1 - output, 0.0) if target > 0 else smaller(-1 - output, 0.0)
                else:
                    errors[k] = target - output
            for j in range(nodes):
                blame, step = 0.0, weight_step * hidden[j]
                for k in range(features):
                    blame += errors[k] * weights[k, j]
                    weights[k, j] += errors[k] * step
                blame *= hidden[j]
                for term in range(first_term[shown, j], first_term[shown, j + 1]):
                    blames[terms[term]] += blame
            for factor in own:
                attention[dimension[factor]] -= attention_step * size[factor] * blames[factor]
            for i in range(dimensions):
                attention[i] = larger(attention[i], 0.0)
