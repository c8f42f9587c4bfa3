import os
import re
import signal
import subprocess
import sys
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import dynamics as dy
from dynamics.simulation.engine.kernel import shuffle

TREE = dy.tasks.hierarchy()


def order(stimuli, seed, run, epoch):
    places = np.zeros(stimuli, int)
    with np.errstate(over="ignore"):
        shuffle(places, seed, run, epoch)
    return places


@st.composite
def tasks(draw, most=14):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    stimuli, inputs, features = (draw(st.integers(1, most)) for _ in range(3))
    x = None if draw(st.booleans()) else rng.normal(size=(stimuli, inputs)) / np.sqrt(inputs)
    return dy.Task(x, rng.normal(size=(stimuli, features)) / np.sqrt(features))


networks = st.builds(
    dy.Network,
    hidden=st.lists(st.integers(1, 35), max_size=3),
    activation=st.sampled_from(["linear", "relu"]),
    init_variance=st.sampled_from([0.01, 0.3]),
    bias=st.sampled_from([False, True, "hidden", "output"]),
)
options = st.fixed_dictionaries(
    {
        "momentum": st.sampled_from([0, 0.6]),
        "weight_decay": st.sampled_from([0, 0.1]),
        "batch_size": st.sampled_from([None, None, 1, 3]),
    }
)


@pytest.mark.parametrize("batch_size", [None, 200])
def test_threads_that_share_a_large_run_change_no_bit(batch_size):
    rng = np.random.default_rng(0)
    task = dy.Task(rng.normal(size=(450, 210)) / 15, rng.normal(size=(450, 190)))
    settings = {
        "learning_rate": 0.1,
        "epochs": [3, 20],
        "runs": 2,
        "record": "weights",
        "batch_size": batch_size,
    }
    alone, shared = (dy.simulate(task, dy.Network(230, "relu"), threads=n, **settings) for n in (1, 8))
    xr.testing.assert_equal(alone, shared)


@given(tasks(), networks, options)
def test_a_run_has_the_same_bits_whatever_the_runs_threads_or_record(task, network, options):
    common = {"learning_rate": 0.02, "epochs": 300, **options}
    many = dy.simulate(task, network, runs=41, threads=3, **common)
    xr.testing.assert_equal(dy.simulate(task, network, runs=2, threads=1, **common), many.isel(run=[0, 1]))
    sparse = dy.simulate(task, network, runs=41, threads=1, record="loss", **common | {"epochs": [7, 300]})
    xr.testing.assert_equal(sparse.loss, many.loss.sel(epoch=[7, 300]))


@given(tasks(), networks)
def test_results_do_not_depend_on_the_order_of_stimuli(task, network):
    rows = np.random.default_rng(0).permutation(len(task.stimuli))
    shuffled = dy.Task(task.inputs[rows], task.targets[rows], stimuli=np.array(task.stimuli)[rows])
    first, second = (dy.simulate(each, network, learning_rate=0.05, epochs=30) for each in (task, shuffled))
    xr.testing.assert_allclose(first, second.sel(stimulus=first.stimulus), rtol=0, atol=1e-9)


@given(tasks(), networks, options, st.sampled_from([0.1, 1, 20]), st.sampled_from([1e-3, 1, 10]))
@settings(max_examples=80)
def test_the_rate_named_after_a_divergence_is_stable(task, network, options, scale, variance):
    task = dy.Task(task.inputs, task.targets * scale)
    network = dy.Network(network.hidden, network.activation, variance, bias=True)
    common = {"epochs": [3000], "runs": 5, "record": "loss", **options}
    with pytest.raises(dy.DivergenceError) as error:
        dy.simulate(task, network, learning_rate=1e4, **common)
    rate = float(re.search(r"stable choice is learning_rate=(\S+)\.$", str(error.value))[1])
    assert np.isfinite(dy.simulate(task, network, learning_rate=rate, **common).loss).all()


def test_growth_that_has_not_yet_overflowed_counts_as_divergence():
    with pytest.raises(dy.DivergenceError):
        dy.simulate(TREE, dy.Network(()), learning_rate=9, epochs=40)


def test_relu_units_killed_by_an_explosion_count_as_divergence():
    with pytest.raises(dy.DivergenceError):
        dy.simulate(TREE, dy.Network(16, "relu", 0.1), learning_rate=50, epochs=200)


def test_diverged_runs_can_be_kept_and_marked():
    network = dy.Network.from_weights([np.array([0.1, 100]).reshape(2, 1, 1), [[0.1]]])
    with pytest.warns(RuntimeWarning, match=r"run 1\).*learning_rate="):
        result = dy.simulate(
            dy.Task([1], [1]),
            network,
            learning_rate=0.1,
            epochs=500,
            on_divergence="warn",
            record=["loss", "singular_value"],
        )
    assert result.diverged.values.tolist() == [False, True]
    assert result.loss[0, -1] < 1e-12
    assert result.singular_value[1, -1].isnull()


def test_an_aligned_mode_follows_the_discrete_map():
    result = dy.simulate(TREE, dy.Network(init="aligned", init_variance=1e-30), learning_rate=0.3, epochs=900)
    a, s = np.full(4, 1e-30), np.sqrt([7, 3, 1, 1]) / 4
    for epoch in range(60):
        np.testing.assert_allclose(result.mode_strength[0, epoch], a, rtol=1e-8)
        a = a * (1 + 0.3 * (s - a / 4)) ** 2
    np.testing.assert_allclose(result.mode_strength[0, -1], 4 * s, rtol=1e-9)


def test_many_examples_give_the_mode_strengths_of_their_outputs():
    rng = np.random.default_rng(1)
    task = dy.Task(rng.normal(1, 1, (200, 5)), rng.normal(size=(200, 3)))
    result = dy.simulate(
        task, dy.Network(4, init_variance=1, bias=True), learning_rate=0.01, epochs=20, runs=2
    )
    xr.testing.assert_allclose(result.mode_strength, dy.mode_strength(result.output, task))


def test_the_tangent_kernel_is_the_gram_matrix_of_autograd_jacobians():
    torch = pytest.importorskip("torch")
    task = dy.Task(np.random.default_rng(0).normal(size=(3, 2)), np.ones((3, 2)))
    network = dy.Network((5, 4), "relu", 2.0, bias=True)
    end = dy.simulate(task, network, learning_rate=0.01, epochs=[3], record=["weights", "ntk"]).isel(
        run=0, epoch=0
    )

    def forward(w1, b1, w2, b2, w3, b3):
        return (((torch.tensor(task.inputs) @ w1.T + b1).relu() @ w2.T + b2).relu() @ w3.T + b3).T.ravel()

    parameters = tuple(
        torch.tensor(end[f"{kind}_{layer}"].values) for layer in (1, 2, 3) for kind in ("weights", "bias")
    )
    jacobian = torch.cat(
        [part.flatten(1) for part in torch.autograd.functional.jacobian(forward, parameters)], 1
    )
    np.testing.assert_allclose(end.ntk.values.reshape(6, 6), jacobian @ jacobian.T, atol=1e-12)


def test_every_order_of_stimuli_is_equally_likely():
    counts = Counter(tuple(order(3, 0, run, epoch)) for run in range(30) for epoch in range(100))
    assert len(counts) == 6
    assert all(abs(count - 500) < 70 for count in counts.values())


@pytest.mark.parametrize("runs", [1, 40])
def test_float32_follows_float64(runs):
    single, double = (
        dy.simulate(
            TREE, dy.Network(activation="relu"), learning_rate=0.1, epochs=300, runs=runs, dtype=dtype
        )
        for dtype in ("float32", "float64")
    )
    assert single.output.dtype == np.float32
    np.testing.assert_allclose(single.output, double.output, atol=1e-3)


def test_the_callers_floating_point_mode_is_restored():
    dy.simulate(TREE, dy.Network(), learning_rate=0.1, epochs=1)
    assert float(np.float64(1e-300) * np.float64(1e-10)).hex() != (0.0).hex()


def test_memory_follows_the_result_and_not_the_horizon():
    dy.simulate(TREE, dy.Network(), learning_rate=0.1, epochs=1)
    tracemalloc.start()
    result = dy.simulate(TREE, dy.Network(), learning_rate=0.1, epochs=[10**6], record=["loss"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(result) == ["loss"]
    assert peak < 2e6


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"learning_rate": -1}, "learning_rate"),
        ({"learning_rate": float("nan")}, "learning_rate"),
        ({"epochs": -1}, "epochs"),
        ({"epochs": [0.5]}, "epochs"),
        ({"epochs": []}, "epochs"),
        ({"runs": 0}, "runs"),
        ({"momentum": 1}, "momentum"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"batch_size": 0}, "batch_size"),
        ({"record": ["los"]}, "record"),
        ({"dtype": "int8"}, "dtype"),
        ({"seed": -1}, "seed"),
        ({"epochs": 10**6, "runs": 10**6}, "memory"),
        ({"epochs": 10**13}, "memory"),
    ],
)
def test_bad_settings_are_named(change, named):
    with pytest.raises(dy.InputError, match=named):
        dy.simulate(TREE, dy.Network(), **{"learning_rate": 0.1, "epochs": 5} | change)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_stops_an_endless_job():
    code = """if True:
        import signal, threading, dynamics as dy
        signal.signal(signal.SIGINT, signal.default_int_handler)
        job = dict(task=dy.tasks.hierarchy(), network=dy.Network(), learning_rate=0.1, runs=64, threads=2)
        dy.simulate(**job, epochs=[1])
        threading.Timer(0.3, lambda: print(flush=True)).start()
        dy.simulate(**job, epochs=[10**13])
    """
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()
