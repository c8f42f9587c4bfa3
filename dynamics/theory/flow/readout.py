"""Loss, mode strengths and outputs straight from a path's own small coordinates."""

import numpy as np

from dynamics.networks.network import Weights
from dynamics.tasks.modes import Modes

from .aligned import Aligned
from .field import Gates
from .frame import Reduction


def from_modes(
    aligned: Aligned, t: np.ndarray, modes: Modes, names: tuple[str, ...]
) -> dict[str, np.ndarray]:
    """The variables of decoupled runs, with no pass over their weights."""
    frame, count = aligned.frame, len(modes.s)
    strength, values = aligned.strength(t), {}
    if "mode_strength" in names:
        values["mode_strength"] = modes.pool(strength[..., :count])
    if "loss" in names:
        final = np.zeros(len(frame.d))
        final[:count] = frame.s / frame.d[:count]
        unexplained = frame.y.copy()
        unexplained[:, :count] -= frame.x[:, :count] * final[:count]
        values["loss"] = (
            np.square(strength - final) @ frame.d + np.square(unexplained).sum() / len(frame.y)
        ) / 2
    if "output" in names:
        seen = frame.x @ (frame.v.T @ aligned.v)
        rows = (strength[:, :, None] * seen[:, None]).reshape(len(seen), -1, len(frame.d))
        values["output"] = (rows @ aligned.u.mT).reshape(len(seen), len(t), len(frame.x), -1)
    return values


def from_reduced(
    reduction: Reduction, weights: Weights, gates: Gates | None, modes: Modes, names: tuple[str, ...]
) -> dict[str, np.ndarray]:
    """The variables of (run, time, ...) weights that are given in the reduction's frame."""
    frame, values = reduction.frame, {}
    output = frame.x
    for layer, (matrix, bias) in enumerate(zip(*weights, strict=True)):
        output = output @ matrix.mT
        if bias is not None:
            output += bias[..., None, :]
        if gates is not None and layer < len(gates):
            output *= gates[layer][:, None]
    runs, times, stimuli, width = output.shape
    if "mode_strength" in names:
        values["mode_strength"] = modes.pool(
            np.einsum("rtpk,pk->rtk", output[..., : len(modes.s)], modes.readout)
        )
    if "output" in names:
        values["output"] = (output.reshape(runs, -1, width) @ reduction.outputs.mT).reshape(
            runs, times, stimuli, -1
        )
    if "loss" in names:
        output -= np.pad(frame.y, [(0, 0), (0, width - frame.y.shape[1])])
        error = output.reshape(runs, times, -1)
        values["loss"] = np.vecdot(error, error) / (2 * stimuli)
    return values
