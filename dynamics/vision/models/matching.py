"""Matching Nets with full context embeddings (Vinyals et al. 2016)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional


class MatchingNet(nn.Module):
    """Label queries by attention over a labelled support set, for many episodes at once.

    With features x of the support set and q of a query, after `standardise`::

        g_i = x_i + forward_i + backward_i          a bidirectional LSTM over the support set
        r_k = Σ_i softmax_i(h_k · g_i) g_i          h_0 = q
        h_k = q + LSTM(q, [h_(k-1), r_(k-1)])       for k = 1 to `reads`
        p(y) = Σ_i softmax_i(τ cos(h_reads, g_i)) [y_i = y]

    The sharpness τ is learned: at τ = 1, confidence in one of five labels cannot pass 0.65.
    Labels enter only in the last line, and queries never meet each other.

    Parameters
    ----------
    features : int
        Length of a feature vector.
    reads : int
        How many times the query's LSTM reads the support set.

    Examples
    --------
    >>> import torch
    >>> net = vision.MatchingNet(features=8)
    >>> support, labels, query = torch.randn(1, 3, 8), torch.tensor([[0, 1, 2]]), torch.randn(1, 4, 8)
    >>> tuple(net(support, labels, query, ways=3).shape)
    (1, 4, 3)
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, features: int, reads: int = 2) -> None:
        super().__init__()
        self.reads = reads
        self.context = nn.LSTM(features, features, batch_first=True, bidirectional=True)
        self.from_query = nn.Linear(features, 4 * features)
        self.from_state = nn.Linear(2 * features, 4 * features, bias=False)
        self.log_sharpness = nn.Parameter(torch.tensor(math.log(10.0)))
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("scale", torch.ones(()))

    @torch.no_grad()
    def standardise(self, features: Tensor) -> None:
        """From now on, take the mean of these frozen `features` (row, feature) from all, and divide by their SD.

        An LSTM's outputs lie in (−1, 1), so it can neither reshape larger features nor spare smaller ones. And
        features after a ReLU share a large mean, which hides their differences from a cosine.
        """
        self.centre.copy_(features.mean(dim=0))
        spread = (features - self.centre).square().mean().sqrt()
        self.scale.copy_(spread.where(spread > 0, 1))

    def similarity(self, support: Tensor, query: Tensor) -> Tensor:
        """Cosines (episode, query, support) from features (episode, support or query, feature)."""
        support, query = ((features - self.centre) / self.scale for features in (support, query))
        forward, backward = self.context(support)[0].chunk(2, dim=-1)
        g = support + forward + backward
        drive = self.from_query(query)
        h, cell = query, torch.zeros_like(query)
        for _ in range(self.reads):
            read = torch.softmax(h @ g.mT, dim=-1) @ g
            gates = drive + self.from_state(torch.cat([h, read], dim=-1))
            enter, forget, content, leave = gates.chunk(4, dim=-1)
            cell = forget.sigmoid() * cell + enter.sigmoid() * content.tanh()
            h = query + leave.sigmoid() * cell.tanh()
        return functional.normalize(h, dim=-1) @ functional.normalize(g, dim=-1).mT

    def forward(self, support: Tensor, labels: Tensor, query: Tensor, ways: int) -> Tensor:
        """Log-probabilities (episode, query, ways), given `labels` (episode, support)."""
        scores = self.log_sharpness.exp() * self.similarity(support, query).float()
        with torch.autocast(scores.device.type, enabled=False):
            chances = scores.softmax(dim=-1) @ functional.one_hot(labels, ways).float()
        return chances.clamp_min(torch.finfo(chances.dtype).tiny).log()

    def margins(self, probe: Tensor, first: Tensor, second: Tensor) -> Tensor:
        """How much more like `first` than `second` each probe is; all are (triple, feature).

        The LSTM depends on the order of the support set, so this is the mean over both orders.
        """

        def lead(one: Tensor, other: Tensor) -> Tensor:
            cosines = self.similarity(torch.stack([one, other], dim=1), probe[:, None])[:, 0]
            return cosines[:, 0] - cosines[:, 1]

        return (lead(first, second) - lead(second, first)) / 2
