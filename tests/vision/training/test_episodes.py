import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dynamics.vision.training.episodes import EpisodeSampler


@given(st.integers(2, 6), st.integers(1, 3), st.integers(1, 3), st.integers(0, 99))
def test_labels_stand_for_classes_and_no_image_is_used_twice(ways, shots, queries, seed):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(np.repeat(3 * np.arange(11), np.arange(1, 12)))
    drawn = EpisodeSampler(classes, ways, shots, queries).draw(rng, 10)
    rows, labels = (
        np.hstack([drawn.support, drawn.query]),
        np.hstack([drawn.support_labels, drawn.query_labels]),
    )
    for row, label in zip(rows, labels, strict=True):
        assert len(set(row)) == ways * (shots + queries)
        assert np.array_equal(label[:, None] == label, classes[row, None] == classes[row])


def test_every_image_is_as_likely_in_every_place_and_under_every_label():
    drawn = EpisodeSampler(np.repeat(np.arange(5), 4), ways=3).draw(np.random.default_rng(0), 5000)
    for rows in (*drawn.support.T, *drawn.query.T, drawn.support[drawn.support_labels == 0]):
        assert stats.chisquare(np.bincount(rows, minlength=20)).pvalue > 1e-3
