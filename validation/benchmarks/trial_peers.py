"""Trial-by-trial likelihoods of two-way choices, as a researcher who wants speed would write them.

Each takes (stimulus, input) inputs; (person, trial) stimuli, categories and responses; and (draw, parameter)
values. It returns (draw, person) log-likelihoods.
"""

import functools

import numba
import numpy as np


@numba.njit(parallel=True, fastmath=True)
def alcove_loops(inputs, stimuli, categories, responses, values):
    found, (nodes, dimensions) = np.zeros((len(values), len(stimuli))), inputs.shape
    for draw in numba.prange(len(values)):
        c, sharpness, attention_rate, rate = values[draw]
        h, blame, errors = np.empty(nodes), np.empty(nodes), np.empty(2)
        for person in range(len(stimuli)):
            w, a = np.zeros((2, nodes)), np.full(dimensions, 1 / dimensions)
            for trial in range(stimuli.shape[1]):
                shown, first, second = stimuli[person, trial], 0.0, 0.0
                for j in range(nodes):
                    far = 0.0
                    for i in range(dimensions):
                        far += a[i] * abs(inputs[j, i] - inputs[shown, i])
                    h[j] = np.exp(-c * far)
                    first, second = first + w[0, j] * h[j], second + w[1, j] * h[j]
                lead = (second - first) * (2 * responses[person, trial] - 1)
                found[draw, person] -= np.log1p(np.exp(-sharpness * lead))
                for k, out in enumerate((first, second)):
                    errors[k] = max(1 - out, 0) if k == categories[person, trial] else min(-1 - out, 0)
                for j in range(nodes):
                    blame[j] = h[j] * (errors[0] * w[0, j] + errors[1] * w[1, j])
                    for k in range(2):
                        w[k, j] += rate * errors[k] * h[j]
                for i in range(dimensions):
                    pull = 0.0
                    for j in range(nodes):
                        pull += blame[j] * abs(inputs[j, i] - inputs[shown, i])
                    a[i] = max(a[i] - attention_rate * c * pull, 0)
    return found


@numba.njit(parallel=True, fastmath=True)
def network_loops(inputs, stimuli, categories, responses, values, first, second, tanh):
    found, (hidden, fan_in) = np.zeros((len(values), len(stimuli))), first.shape
    for draw in numba.prange(len(values)):
        (sharpness, rate), h = values[draw], np.empty(hidden)
        for person in range(len(stimuli)):
            w1, w2 = first.copy(), second.copy()
            for trial in range(stimuli.shape[1]):
                shown, category, out0, out1 = stimuli[person, trial], categories[person, trial], 0.0, 0.0
                for j in range(hidden):
                    drive = 0.0
                    for i in range(fan_in):
                        drive += w1[j, i] * inputs[shown, i]
                    h[j] = np.tanh(drive) if tanh else drive
                    out0, out1 = out0 + w2[0, j] * h[j], out1 + w2[1, j] * h[j]
                lead = (out1 - out0) * (2 * responses[person, trial] - 1)
                found[draw, person] -= np.log1p(np.exp(-sharpness * lead))
                step0, step1 = rate * (1 - category - out0), rate * (category - out1)
                for j in range(hidden):
                    back = (step0 * w2[0, j] + step1 * w2[1, j]) * (1 - h[j] ** 2 if tanh else 1.0)
                    w2[0, j] += step0 * h[j]
                    w2[1, j] += step1 * h[j]
                    for i in range(fan_in):
                        w1[j, i] += back * inputs[shown, i]
    return found


def network_jax(inputs, stimuli, categories, responses, values, first, second, tanh):
    return np.asarray(_scan(tanh)(inputs[stimuli], categories, responses, values, (first, second)))


@functools.cache
def _scan(tanh):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def person(inputs, categories, responses, values, start):
        def trial(weights, seen):
            (w1, w2), (x, category, response) = weights, seen
            h = jnp.tanh(w1 @ x) if tanh else w1 @ x
            step = values[1] * (jax.nn.one_hot(category, 2) - (out := w2 @ h))
            back = step @ w2 * (1 - h**2 if tanh else 1)
            return (w1 + jnp.outer(back, x), w2 + jnp.outer(step, h)), jax.nn.log_softmax(values[0] * out)[
                response
            ]

        return jax.lax.scan(trial, start, (inputs, categories, responses))[1].sum()

    return jax.jit(jax.vmap(jax.vmap(person, (0, 0, 0, None, None)), (None, None, None, 0, None)))
