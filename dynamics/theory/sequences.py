"""What a linear network keeps of one task when it learns another (Braun, Dominé, Fitzgerald and Saxe 2022)."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dynamics.core.checks import finite_array
from dynamics.core.errors import InputError
from dynamics.core.schema import result
from dynamics.networks.network import Network, check_network
from dynamics.tasks.alignment import placed
from dynamics.tasks.modes import task_modes
from dynamics.tasks.task import Task, check_task

from . import generated
from .flow.frame import plain_product, task_frame


def forgetting(first: Task, second: Task) -> xr.Dataset:
    """Forgetting and transfer when a linear network learns one task to the end, and then another.

    They do not depend on depth or start, so long as the network is wide enough, has no bias or weight decay, and
    does not stop on a saddle. The tasks must have the same input correlation, and no mask.

    Returns
    -------
    xarray.Dataset
        ``similarity``, the cosine between the two best linear maps; ``forgetting``, the rise in the first task's
        loss during the second; and ``transfer``, how much lower the second's loss starts than from zero weights.

    Examples
    --------
    >>> task = dy.tasks.hierarchy()
    >>> found = dy.theory.forgetting(task, dy.tasks.similar(task, 0.5))
    >>> [round(found[name].item(), 6) + 0 for name in ("similarity", "forgetting", "transfer")]
    [0.5, 1.5, 0.0]
    """
    second = placed(check_task(second), check_task(first).input_names, first.features)
    own, other = (task.inputs.T @ task.inputs / len(task.inputs) for task in (first, second))
    if (
        first.mask is not None
        or second.mask is not None
        or not np.allclose(own, other, rtol=0, atol=1e-10 * abs(own).max())
    ):
        raise InputError(
            "This formula needs two tasks with the same input correlation and no mask. For others, what is "
            "forgotten depends on the start: use predict on a Curriculum."
        )
    maps = [task_modes(task).decoder @ task.targets for task in (first, second)]
    products = np.array([[np.sum(left * (own @ right)) for right in maps] for left in maps])
    sizes = np.sqrt(products.diagonal())
    similarity = products[0, 1] / (sizes.prod() or np.inf)
    forgotten, transfer = generated.switch_losses(first=sizes[0], second=sizes[1], similarity=similarity)
    return result(
        {"similarity": similarity, "forgetting": forgotten, "transfer": transfer},
        task=first.name,
        then=second.name,
    )


def reversal(task: Task, network: Network, times: ArrayLike) -> xr.Dataset:
    """How a two-layer network that has learned a task relearns it with the sign of every target changed.

    The weights first shrink towards the saddle at 0, and only what is unbalanced in them leads on from there. So the
    smaller the network's `imbalance`, the later the escape, and with none there is none. It is exact for
    ``init="aligned"`` and inputs whose correlation is diagonal in the modes.

    Returns
    -------
    xarray.Dataset
        ``mode_strength(time, mode)`` along the first task's modes, with time counted from the reversal, and the
        ``escape_time(mode)`` at which a mode has half of its new strength.

    Examples
    --------
    >>> task = dy.Task([[1.0]], [[1.0]])
    >>> nets = [dy.Network(1, init="aligned", imbalance=value) for value in (1e-2, 1e-4)]
    >>> [round(dy.theory.reversal(task, net, [0])["escape_time"].item(), 1) for net in nets]
    [5.6, 10.3]
    """
    modes, t = task_modes(task), np.atleast_1d(finite_array("times", times))
    covered = check_network(network).init == "aligned" and network.depth == 2 and plain_product(task, network)
    if not (covered and network.hidden[0] >= len(modes.s) and task_frame(task).decoupled):
        raise InputError(
            "This formula needs one linear hidden layer that holds every mode, init='aligned', and inputs whose "
            "correlation is diagonal in the modes. For others, use predict on a Curriculum."
        )
    mode = {"s": modes.s, "d": modes.d, "q": network.imbalance**2 / 16}
    if network.imbalance:
        start = generated.reversed_start(**mode)
        z = generated.unbalanced_z(t=t[:, None], z0=start, **mode)
        strength, escape = mode["q"] / z - z, generated.unbalanced_time(f=0.5, z0=start, **mode)
    else:
        strength = -generated.balanced_strength(
            t=t[:, None], s=modes.s, d=modes.d, a0=-modes.s / modes.d, gamma=0.0
        )
        escape = np.full(len(modes.s), np.inf)
    variables = {"mode_strength": (("time", "mode"), modes.pool(strength)), "escape_time": ("mode", escape)}
    return result(
        variables, {"time": t, "mode": modes.labels}, learner="theory", task=task.name, **network.settings
    )
