import numpy as np
import pytest
import torch
from torch import nn

from dynamics.vision.models.matching import MatchingNet
from dynamics.vision.training.episodes import EpisodeSampler, episode_accuracy
from dynamics.vision.training.matching_run import episodic_steps
from dynamics.vision.training.recipe import Matching


@pytest.fixture
def net():
    torch.manual_seed(0)
    return MatchingNet(6, reads=3).double()


def test_it_follows_the_equations_of_vinyals_with_torchs_own_lstm_cells(net):
    support, query, labels = torch.randn(4, 6).double(), torch.randn(6).double(), torch.tensor([2, 0, 1, 0])

    def read_in_order(suffix, items):
        cell, state, outputs = nn.LSTMCell(6, 6).double(), None, []
        cell.load_state_dict({name: getattr(net.context, f"{name}_l0{suffix}") for name in cell.state_dict()})
        for item in items:
            state = cell(item, state)
            outputs.append(state[0])
        return torch.stack(outputs)

    g = support + read_in_order("", support) + read_in_order("_reverse", support.flip(0)).flip(0)
    reader = nn.LSTMCell(12, 6).double()
    from_h, from_read = net.from_state.weight.chunk(2, dim=1)
    reader.load_state_dict(
        {
            "weight_ih": torch.cat([net.from_query.weight, from_read], dim=1),
            "weight_hh": from_h,
            "bias_ih": net.from_query.bias,
            "bias_hh": torch.zeros(24),
        }
    )
    h, c = query, torch.zeros(6).double()
    for _ in range(3):
        h, c = reader(torch.cat([query, torch.softmax(g @ h, 0) @ g]), (h, c))
        h = h + query
    attention = torch.softmax(10 * torch.cosine_similarity(h[None], g), 0)
    expected = torch.stack([attention[labels == y].sum() for y in range(3)])
    found = net(support[None], labels[None], query[None, None], 3).exp()[0, 0]
    torch.testing.assert_close(found, expected.float())


def test_an_answer_depends_on_no_other_query_or_episode(net):
    support, query = torch.randn(3, 5, 6).double(), torch.randn(3, 7, 6).double()
    labels = torch.arange(5).expand(3, 5)
    together = net(support, labels, query, 5)
    for episode, k in np.ndindex(3, 7):
        alone = net(support[[episode]], labels[:1], query[[episode]][:, [k]], 5)
        torch.testing.assert_close(alone[0, 0], together[episode, k])


def test_margins_use_both_orders_so_swapping_the_matches_negates_them(net):
    probe, first, second = torch.randn(3, 20, 6).double()
    assert torch.equal(net.margins(probe, first, second), -net.margins(probe, second, first))
    assert not net.margins(probe, first, first).any()


@pytest.mark.parametrize("shots", [1, 3])
def test_it_learns_new_classes_and_is_at_chance_with_shuffled_support_labels(shots):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(200), 10)
    signal = rng.normal(size=(200, 8))[labels] + 0.2 * rng.normal(size=(2000, 8))
    features = torch.tensor(0.3 * np.hstack([signal, 1.5 * rng.normal(size=(2000, 8))]), dtype=torch.float32)
    torch.manual_seed(0)
    net, settings = MatchingNet(16), Matching(steps=200, shots=shots)
    list(episodic_steps(net, features[:1500], labels[:1500], settings, rng))
    unseen, episodes = features[1500:], EpisodeSampler(labels[1500:], 5, shots).draw(rng, 1500)
    assert episode_accuracy(net, unseen, episodes) > episode_accuracy(None, unseen, episodes) + 0.05
    shuffled = torch.from_numpy(rng.permuted(episodes.support_labels.numpy(), axis=1))
    assert episode_accuracy(net, unseen, episodes._replace(support_labels=shuffled)) == pytest.approx(
        0.2, abs=0.025
    )
    noise = torch.randn_like(unseen)
    assert episode_accuracy(net, noise, episodes) == pytest.approx(0.2, abs=0.025)


def test_after_standardising_the_features_origin_and_scale_do_not_matter(net):
    features, labels, answers = torch.randn(1, 9, 6).double(), torch.arange(5)[None], []
    for shown in (features, 40 * features + 100):
        net.standardise(shown[0])
        answers.append(net(shown[:, :5], labels, shown[:, 5:], 5))
    torch.testing.assert_close(*answers)
