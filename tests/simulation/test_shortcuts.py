import numpy as np
import pytest
import xarray as xr

import dynamics as dy
from dynamics.simulation import training

WIDE = dy.Task(None, np.random.default_rng(0).random((5, 41)) < 0.3)


@pytest.mark.parametrize(
    ("network", "options", "holds"),
    [
        (dy.Network(6, init_variance=0.5), {"record": ["loss", "mode_strength", "hidden_activity"]}, True),
        (
            dy.Network((3, 4), "tanh", 0.5, "authors", bias=True),
            {"momentum": 0.5, "weight_decay": 0.01},
            True,
        ),
        (dy.Network(6, "relu", 0.5), {"batch_size": 2}, True),
        (dy.Network(6), {"optimiser": "adam"}, False),
        (dy.Network(6, output="sigmoid"), {}, False),
        (dy.Network(6), {"test": dy.tasks.similar(WIDE, 0.5)}, False),
    ],
)
def test_a_wide_table_is_cut_to_fewer_features_only_where_that_is_exact(network, options, holds, monkeypatch):
    taken, cut = [], training.fewer_features
    monkeypatch.setattr(training, "fewer_features", lambda recording: taken.append(1) or cut(recording))
    settings = {
        "learning_rate": 0.02,
        "epochs": [0, 30, 300],
        "runs": 3,
        "record": ["loss", "mode_strength"],
    } | options
    quick = dy.simulate(WIDE, network, **settings)
    full = dy.simulate(WIDE, network, **settings | {"record": [*settings["record"], "output"]})
    assert len(taken) == holds
    xr.testing.assert_allclose(quick, full.drop_vars("output"), atol=1e-11, rtol=0)
