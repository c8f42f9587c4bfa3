"""The pick-k choice: from a learner's outputs to the features that a person presses.

A set S of k features is chosen with probability proportional to exp(sharpness · Σ_{f∈S} output_f). For
k = 1 this is the softmax, and equal outputs give chance, k/features. It is the law of independent
yes/no answers given that exactly k of them are yes, which is how it is computed: every intermediate
value is then a probability, and nothing overflows.
"""

from functools import partial

import numpy as np

from dynamics.core.compiling import compiled


def choice_shares(outputs: np.ndarray, picks: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """(sharpness, time, stimulus, feature): how often each feature is among a stimulus's `picks`.

    `outputs` is (run, time, stimulus, feature), and the shares are averaged over runs.
    """
    shares = np.empty((len(sharpness), *outputs.shape[1:]), np.float32)
    for stimulus, k in enumerate(picks):
        if not 0 < k < outputs.shape[-1]:
            shares[:, :, stimulus] = min(k, 1)
            continue
        margins = np.ascontiguousarray(_margins(outputs[:, :, stimulus], k).transpose(1, 2, 0), np.float32)
        for place, value in enumerate(sharpness):
            shares[place, :, stimulus] = _mean_inclusion(_yes(np.float32(value) * margins, k, axis=1), int(k))
    return shares


def draw_choices(scores: np.ndarray, k: int, generator: np.random.Generator) -> np.ndarray:
    """(trial, feature) booleans with `k` true in each row, from scores that include the sharpness."""
    trials, features = scores.shape
    if not 0 < k < features:
        return np.full(scores.shape, k > 0)
    yes = _yes(_margins(scores, k), k, axis=1).T
    # later[f, j + 1]: the probability that exactly j of the features from f on say yes.
    later = np.zeros((features + 1, k + 2, trials))
    later[features, 1] = 1
    for f in reversed(range(features)):
        later[f, 1:] = (1 - yes[f]) * later[f + 1, 1:] + yes[f] * later[f + 1, :-1]
    chosen, left, rows = np.empty(scores.shape, bool), np.full(trials, k), np.arange(trials)
    for f, luck in enumerate(generator.random((features, trials))):
        chosen[:, f] = luck * later[f, left + 1, rows] < yes[f] * later[f + 1, left, rows]
        left -= chosen[:, f]
    return chosen


def _margins(scores: np.ndarray, k: int) -> np.ndarray:
    """Scores relative to the cut between the best k and the rest. A shift changes no choice."""
    ranked = np.sort(scores, axis=-1)
    return scores - (ranked[..., -k, None] + ranked[..., -k - 1, None]) / 2


def _yes(margins: np.ndarray, k: int, axis: int) -> np.ndarray:
    """The independent answers' probabilities, shifted so that about k of them are yes."""
    odds = np.exp(np.clip(margins, -15, 15)) * (int(k) / (margins.shape[axis] - int(k)))
    return odds / (1 + odds)


@partial(compiled, fastmath=True)
def _mean_inclusion(yes: np.ndarray, k: int) -> np.ndarray:
    # yes is (time, feature, run). Runs are innermost so that every loop is a plain SIMD loop.
    times, features, runs = yes.shape
    shares = np.empty((times, features))
    before, after = np.zeros((features + 1, k + 2, runs)), np.zeros((features + 1, k + 2, runs))
    before[0, 1], after[features, 1] = 1.0, 1.0
    scale = np.empty(runs)
    for t in range(times):
        for f in range(features):
            g = features - 1 - f
            for j in range(1, k + 2):
                for r in range(runs):
                    before[f + 1, j, r] = before[f, j, r] + yes[t, f, r] * (
                        before[f, j - 1, r] - before[f, j, r]
                    )
                for r in range(runs):
                    after[g, j, r] = after[g + 1, j, r] + yes[t, g, r] * (
                        after[g + 1, j - 1, r] - after[g + 1, j, r]
                    )
        for r in range(runs):
            scale[r] = 1.0 / (runs * before[features, k + 1, r])
        for f in range(features):
            share = 0.0
            for j in range(1, k + 1):
                for r in range(runs):
                    share += scale[r] * yes[t, f, r] * before[f, j, r] * after[f + 1, k + 1 - j, r]
            shares[t, f] = share
    return shares
