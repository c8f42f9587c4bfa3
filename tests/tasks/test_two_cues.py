import numpy as np
import pytest

import dynamics as dy


def test_each_cue_is_a_block_of_tied_modes():
    task = dy.tasks.shape_colour(values=3, reliability=(0.9, 0.3), salience=(1.0, 1.5))
    np.testing.assert_allclose(np.linalg.svd(task.correlation)[1], [0.3, 0.3, 0.15, 0.15, 0, 0], atol=1e-15)
    variances = np.linalg.eigvalsh(task.inputs.T @ task.inputs / len(task.inputs))
    np.testing.assert_allclose(variances, [0, 0, 1 / 3, 1 / 3, 0.75, 0.75], atol=1e-15)


def test_a_shared_label_mixes_the_cues_in_one_block():
    task = dy.tasks.shape_colour(4, (0.4, 0.3), (2, 2), shared_label=True)
    np.testing.assert_allclose(np.linalg.svd(task.correlation)[1], [0.25, 0.25, 0.25, 0], atol=1e-15)


def test_triples_are_all_those_whose_matches_share_one_cue_each():
    task = dy.tasks.shape_colour(3)
    names = np.array([name.split() for name in task.stimuli])[task.triples]
    assert len(np.unique(task.triples, axis=0)) == 9 * 2 * 2
    assert ((names[:, 0] == names[:, 1]) == [True, False]).all()
    assert ((names[:, 0] == names[:, 2]) == [False, True]).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": 1}, "values"),
        ({"values": 1000}, "at most 32"),
        ({"reliability": 0.9}, "pair"),
        ({"reliability": (1.2, 0)}, "reliability must be at most 1"),
        ({"salience": (1, 0)}, "salience must be above 0"),
        ({"shared_label": True}, "sum to at most 1"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(dy.InputError, match=message):
        dy.tasks.shape_colour(**arguments)
