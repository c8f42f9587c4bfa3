"""A network with no hidden layer. Its flow is linear, so this is exact for any task and any start."""

import numpy as np

from dynamics.networks.network import Weights
from dynamics.theory import generated

from .frame import Frame


class Shallow:
    """Along each principal axis of the inputs, every weight is a shallow mode of its own."""

    def __init__(self, frame: Frame, start: Weights, decay: float) -> None:
        self.frame, self.start, self.decay = frame, start.matrices[0], decay
        _, sizes, axes = np.linalg.svd(frame.x, full_matrices=False)
        self.d, self.axes = sizes**2 / len(frame.x), frame.v @ axes.T
        self.s = frame.u @ (frame.y.T @ (frame.x @ axes.T)) / len(frame.x)

    def weights(self, t: np.ndarray) -> Weights:
        """The (run, time, out, in) matrix."""
        start = (self.start @ self.axes)[:, None]
        along = generated.shallow_strength(t=t[:, None, None], s=self.s, d=self.d, a0=start, gamma=self.decay)
        matrix = along @ self.axes.T + self.frame.unseen(self.start, t, self.decay)
        return Weights([matrix], [None])
