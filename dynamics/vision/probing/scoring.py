"""Score few-shot episodes, by the nearest example or by a Matching Net."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dynamics.stats.two_match import Distance
from dynamics.vision.models.borrowing import evaluating
from dynamics.vision.models.devices import full_float32


@torch.no_grad()
def share_correct(
    support: Tensor,
    support_labels: Tensor,
    query: Tensor,
    query_labels: Tensor,
    ways: int,
    distance: Distance = "cosine",
    matcher: nn.Module | None = None,
) -> Tensor:
    """The share (episode,) of queries that are labelled rightly, as float64 on the CPU. Tied classes share the credit.

    Features are (episode, item, unit), and labels (episode, item), from 0 to `ways` − 1.
    """
    labels = support_labels.to(support.device)
    with full_float32():
        if matcher is not None:
            with evaluating(matcher):
                scores = matcher(support, labels, query, ways)
        else:
            if distance == "cosine":
                tiny = torch.finfo(support.dtype).tiny ** 0.5
                support, query = (functional.normalize(part, dim=-1, eps=tiny) for part in (support, query))
            nearness = query @ support.mT
            if distance == "euclidean":
                nearness -= support.square().sum(-1)[:, None] / 2
            scores = nearness.new_full((*query.shape[:2], ways), -torch.inf)
            scores.scatter_reduce_(2, labels[:, None].expand_as(nearness), nearness, "amax")
    scores = scores.cpu().double()
    top = scores.amax(dim=-1, keepdim=True)
    best = (scores >= top - 1e-13 * top.abs()).double()
    return (best.gather(2, query_labels.cpu()[..., None])[..., 0] / best.sum(dim=-1)).mean(dim=1)
