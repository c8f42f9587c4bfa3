"""Few-shot episodes: drawing many at once, and scoring a Matching Net or its baseline on them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dynamics.stats.resampling import draw_distinct
from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.probing.scoring import share_correct
from dynamics.vision.training.transfer import send


class Episodes(NamedTuple):
    """Row numbers and labels, each (episode, item). Labels are reassigned in every episode."""

    support: Tensor
    support_labels: Tensor
    query: Tensor
    query_labels: Tensor
    ways: int


class EpisodeSampler:
    """Draws episodes from rows with the given class `labels`.

    Only classes with `shots + queries` rows take part, and `ways` is at most their number.
    """

    def __init__(self, labels: np.ndarray, ways: int, shots: int = 1, queries: int = 1) -> None:
        self.rows = np.argsort(labels, kind="stable")
        _, starts, counts = np.unique(labels[self.rows], return_index=True, return_counts=True)
        enough = counts >= shots + queries
        self.starts, self.counts = starts[enough], counts[enough]
        self.ways, self.shots, self.queries = min(ways, len(self.starts)), shots, queries

    def draw(self, rng: np.random.Generator, episodes: int) -> Episodes:
        classes = draw_distinct(rng, np.full(episodes, len(self.starts)), self.ways)
        members = draw_distinct(rng, self.counts[classes], self.shots + self.queries)
        rows = self.rows[self.starts[classes, None] + members]  # (episode, way, member)
        support, query = (part.reshape(episodes, -1) for part in np.split(rows, [self.shots], 2))
        # A support set in order of class would show the LSTM which items belong together.
        order = rng.random(support.shape).argsort(axis=1)
        query_labels = np.tile(np.arange(query.shape[1]) // self.queries, (episodes, 1))
        parts = np.take_along_axis(support, order, 1), order // self.shots, query, query_labels
        first, second, third, fourth = map(torch.from_numpy, parts)
        return Episodes(first, second, third, fourth, self.ways)


def episode_loss(net: MatchingNet, features: Tensor, episodes: Episodes) -> Tensor:
    """The mean negative log-likelihood of the queries' labels, given `features` (row, feature)."""
    support, labels, query, truth = (send(part, features.device) for part in episodes[:4])
    answers = net(features[support], labels, features[query], episodes.ways)
    return functional.nll_loss(answers.flatten(0, 1), truth.flatten())


@torch.no_grad()
def episode_accuracy(net: MatchingNet | None, features: Tensor, episodes: Episodes) -> float:
    """The share of queries labelled rightly; with no `net`, by the nearest neighbour in cosine."""
    support, labels, query, truth = (send(part, features.device) for part in episodes[:4])
    return float(
        share_correct(features[support], labels, features[query], truth, episodes.ways, matcher=net).mean()
    )
