import numpy as np
import pandas as pd
import pytest

import dynamics as dy


@pytest.fixture(scope="module")
def published(data):
    """(label, block, stimulus, feature), in the order of the preset's variances."""
    table = pd.read_csv(data / "rubruck_linear_net_block_means.csv")
    means = table.set_index(["init_label", "block", "item", "feature"]).mean_output.to_xarray()
    return means.sortby("init_label", ascending=False).values


@pytest.fixture(scope="module")
def authors():
    return dy.presets.semantic_study("authors", activations=["linear"]).sel(activation="linear")


def test_the_authors_recipe_reproduces_their_saved_runs(published, authors):
    means = authors.output.mean("run").values[:, :800].reshape(6, 8, 100, 4, 7).mean(axis=2)
    assert (abs(means - published).max(axis=(1, 2, 3)) < [0.07, 0.03, 0.03, 0.03, 0.03, 0.03]).all()


def test_each_saved_set_is_nearest_to_its_own_initial_scale(published, authors):
    assert [dy.distance(matrices, authors).overall.values.argmin() for matrices in published] == list(
        range(6)
    )


def test_the_papers_recipe_learns_in_stages_from_small_weights_only():
    study = dy.presets.semantic_study("paper")
    assert dict(study.loss.sizes) == {"activation": 2, "init_variance": 6, "run": 48, "epoch": 801}
    share = study.mode_strength.sel(activation="linear").mean("run") / np.sqrt([7, 3, 1, 1])
    lead = (share.sel(mode=1) - share.sel(mode=3)).max("epoch")
    assert lead.sel(init_variance=1e-5) > 0.9 > 0.3 > lead.sel(init_variance=1)
