"""Learning from a noisy teacher, and when to stop (Lampinen and Ganguli 2019)."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array, fits_in_memory, number, whole
from dynamics.core.errors import InputError
from dynamics.core.schema import epoch_grid, result
from dynamics.networks.network import Network, check_network
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task
from dynamics.theory import generated
from dynamics.theory.flow.frame import plain_product
from dynamics.theory.one_mode import learning_time, mode_curve


def signal_in_noise(strength: ArrayLike, ratio: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What noise of variance 1/outputs does to a mode of a large matrix with `ratio` inputs per output.

    Returns the observed strength, and the cosines between the true and observed input vectors and
    output vectors. Up to strength⁴ = ratio the mode is lost: the cosines are 0, and the strength is the noise's.

    Examples
    --------
    >>> [value.round(2).item() for value in dy.theory.signal_in_noise(2.0, ratio=0.5)]
    [2.37, 0.93, 0.88]
    """
    theta, c = finite_array("strength", strength), finite_array("ratio", ratio)
    if (theta < 0).any() or (c <= 0).any():
        raise InputError("strength must be at least 0, and ratio above 0.")
    return generated.observed_strength(theta=theta, c=c), *generated.overlaps(theta=theta, c=c)


def generalisation(
    task: Task,
    network: Network,
    *,
    noise: float,
    learning_rate: float,
    epochs: int | Iterable[int] | None = None,
    draws: int = 20,
    seed: int = 0,
) -> xr.Dataset:
    """A student's loss on a table when it is taught a copy with Gaussian noise in every cell.

    The student starts aligned with the noisy table at strength ``network.init_variance``, which stands
    for any small start, and learns as many modes as it is wide. The ``learner`` "theory" is the limit
    of a large table with few modes. "sampled" is the mean of exact curves over `draws` noisy copies,
    and holds at any size.

    Parameters
    ----------
    task
        The teacher: a table with one-hot inputs.
    noise
        The standard deviation in each cell.
    epochs
        As in `predict`. By default, a geometric grid that lasts until the noise is learned.
    draws
        0 leaves "sampled" out.

    Returns
    -------
    xarray.Dataset
        ``test_loss`` and ``train_loss`` over ``learner`` and ``epoch``, and each learner's ``best_epoch``
        and ``best_loss``, whatever epochs are recorded. Where the loss falls to the end, the best epoch
        is one by which it has settled.

    Examples
    --------
    >>> curves = dy.theory.generalisation(dy.tasks.hierarchy(4), dy.Network(), noise=0.5, learning_rate=0.1)
    >>> bool((curves["best_loss"] < curves["test_loss"].isel(epoch=-1)).all())
    True
    """
    sizes, stimuli = check_network(network).sizes(task), len(task.stimuli)
    if not (task.one_hot and plain_product(task, network) and not network.imbalance):
        raise InputError(
            "generalisation needs one-hot inputs, no mask, and a linear network with no bias or imbalance."
        )
    noise, rate = number("noise", noise, above=0), number("learning_rate", learning_rate, above=0)
    a0 = number("init_variance", network.init_variance, above=0)
    mode: dict[str, Any] = {"d": 1 / stimuli, "depth": len(sizes) - 1}

    spectra = {"theory": _expected_spectrum(task, noise)[:, None]}
    if whole("draws", draws, least=0):
        rng = np.random.default_rng(whole("seed", seed, least=0))
        spectra["sampled"] = np.stack([_sampled_spectrum(task, noise, rng) for _ in range(draws)], axis=1)
    seen = spectra["theory"][0, 0, : min(sizes)]
    slowest = learning_time(seen[seen >= seen[0] / 1e3][-1] / stimuli, min(a0, seen[-1] / 2), 0.999, **mode)
    first = 0.01 / seen[0] * stimuli
    search = np.concatenate([[0], np.geomspace(first, max(slowest, 1e3 * first), 300)])
    grid = epoch_grid(np.round(np.minimum(search / rate, 2.0**62)) if epochs is None else epochs)
    fits_in_memory(96 * len(grid) * min(sizes) * max(draws, 1), "these curves", "Give a list of epochs.")

    def losses(spectrum: np.ndarray, t: np.ndarray) -> np.ndarray:
        observed, overlap = spectrum[..., : min(sizes)]
        a = mode_curve(t[:, None, None], observed / stimuli, a0, **mode)
        test = np.square(task.targets).sum() + (a * (a - 2 * overlap)).sum(axis=-1)
        train = np.square(spectrum[0]).sum(axis=-1) + (a * (a - 2 * observed)).sum(axis=-1)
        return np.stack([test, train]).mean(axis=-1) / (2 * stimuli)

    best = []
    for spectrum in spectra.values():
        t = search
        for _ in range(3):
            test = losses(spectrum, t)[0]
            index = int(np.argmax(test <= test.min() + 1e-12 * test[0]))
            found = t[index] / rate, test[index]
            t = np.linspace(t[max(index - 1, 0)], t[min(index + 1, len(t) - 1)], 41)
        best.append(found)
    test, train = np.stack([losses(spectrum, rate * grid) for spectrum in spectra.values()], axis=1)
    best_epoch, best_loss = np.transpose(best)
    return result(
        {
            "test_loss": (("learner", "epoch"), test),
            "train_loss": (("learner", "epoch"), train),
            "best_epoch": ("learner", best_epoch),
            "best_loss": ("learner", best_loss),
        },
        {"learner": np.array(list(spectra)), "epoch": grid},
        task=task.name,
        **network.settings | {"init": "aligned"},
        noise=noise,
        learning_rate=rate,
        draws=draws,
    )


def _sampled_spectrum(task: Task, noise: float, rng: np.random.Generator) -> np.ndarray:
    """(2, mode): a noisy copy's singular values, and the teacher's projection on each of its modes."""
    left, values, right = np.linalg.svd(rng.normal(task.targets, noise), full_matrices=False)
    return np.stack([values, np.einsum("pk,pk->k", left, task.targets @ right.T)])


def _expected_spectrum(task: Task, noise: float) -> np.ndarray:
    """The same for a large table: the modes that stand out, and then Marchenko and Pastur's bulk."""
    stimuli, features = task.targets.shape
    unit, c = noise * np.sqrt(features), stimuli / features
    theta = task_modes(task).final / unit
    theta = theta[theta**4 > c]
    observed, seen_in, seen_out = signal_in_noise(theta, c)

    angle = np.linspace(0, np.pi, 2001)
    squares = 1 + c + 2 * np.sqrt(c) * np.cos(angle)
    middles = (angle[1:] + angle[:-1]) / 2
    mass = np.cumsum([0, *np.sin(middles) ** 2 / (1 + c + 2 * np.sqrt(c) * np.cos(middles))])
    count = min(stimuli, features) - len(theta)
    bulk = np.sqrt(np.interp((np.arange(count) + 0.5) / max(count, 1), mass / mass[-1], squares))
    return unit * np.array([[*observed, *bulk], [*theta * seen_in * seen_out, *0 * bulk]])
