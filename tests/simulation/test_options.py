import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sympy
import threadpoolctl
import xarray as xr

import dynamics as dy
from dynamics.simulation import simulating
from dynamics.simulation.training import Training

TREE = dy.tasks.hierarchy()
X = sympy.Symbol("x")
SIGN = dy.Optimiser("sign", "rate * sign(g)")


@pytest.fixture
def training(monkeypatch):
    """Simulates, and gives the object that did it."""
    made = []
    monkeypatch.setattr(simulating, "Training", lambda *given: made.append(Training(*given)) or made[-1])

    def run(task, network, **options):
        dy.simulate(task, network, **{"learning_rate": 0.001, "epochs": [200], "record": "loss"} | options)
        return made[-1], made[-1].stages[task].shape

    return run


def test_each_shortcut_is_taken_only_where_it_holds(training):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 3)), rng.normal(size=(30, 2))
    plain, masked, wide = dy.Task(x, y), dy.Task(x, y, mask=y > -1), dy.Network(20)
    done, shape = training(plain, wide)
    assert (done.narrow, shape.sets[0].count, shape.optimiser) == (True, 3, None)
    done, shape = training(masked, wide, learning_rate=(0.001, 0.002))
    assert (done.narrow, shape.sets[0].count, shape.optimiser.name) == (True, 30, "sgd")
    for done, shape in (training(plain, wide, optimiser=SIGN), training(plain, dy.Network(20, "tanh"))):
        assert (done.narrow, shape.sets[0].count) == (False, 30)


def test_a_masked_array_is_honoured_whatever_lies_under_its_mask():
    hidden = np.eye(4, 7, dtype=bool)
    results = [
        dy.simulate(
            dy.Task(None, np.ma.masked_array(np.where(hidden, value, TREE.targets), hidden)),
            dy.Network(),
            learning_rate=0.3,
            epochs=[900],
        )
        for value in (99, np.nan)
    ]
    xr.testing.assert_identical(*results)
    np.testing.assert_allclose(results[0]["output"].values[0, 0][~hidden], TREE.targets[~hidden], atol=0.01)


def test_a_curriculum_has_one_clock_and_follows_every_task():
    first, second = dy.tasks.align(
        *(dy.Task(None, [[1.0]], stimuli=[name], features=[name], name=name) for name in "ab")
    )
    result = dy.simulate(
        dy.Curriculum([(first, 2), (second, 1), (first, 1)]),
        dy.Network((), init_variance=0),
        learning_rate=0.5,
    )
    assert result["phase"].values.tolist() == [1, 1, 1, 2, 3]
    errors = np.array([[1, 1], [0.5, 1], [0.25, 1], [0.25, 0.5], [0.125, 0.5]])
    np.testing.assert_allclose(result["test_loss"].sel(run=0, test_set=["a", "b"]), errors**2 / 2)
    np.testing.assert_allclose(result["loss"][0], errors[range(5), [0, 0, 0, 1, 0]] ** 2 / 2)
    assert result["stimulus"].values.tolist() == ["a", "b"]


def test_a_test_set_is_matched_by_name_and_refused_if_it_cannot_be():
    part = dy.Task(None, TREE.targets[[2], ::-1], stimuli=["item3"], features=TREE.features[::-1])
    result = dy.simulate(TREE, dy.Network(), learning_rate=0.1, epochs=[30], test={"third": part})
    expected = ((result["output"].sel(stimulus="item3") - TREE.targets[2]) ** 2).sum() / 2
    assert result["test_loss"].item() == pytest.approx(expected.item())
    with pytest.raises(dy.InputError, match=r"dy\.tasks\.align"):
        dy.simulate(
            TREE, dy.Network(), learning_rate=0.1, epochs=1, test=dy.Task(None, TREE.targets, stimuli="wxyz")
        )


def test_a_result_goes_on_where_it_stopped_even_from_a_file(tmp_path):
    task = dy.Task(None, TREE.targets, input_names=["a", "b", "c", "cue: on"])
    net = dy.Network(
        (5, 4), (X * sympy.tanh(X / 3.0), "relu"), 1.0, bias=True, output="sigmoid", enters={"cue": 2}
    )
    run = {"learning_rate": 0.5, "runs": 3, "record": "weights"}
    dy.save(dy.simulate(task, net, epochs=[0, 20], **run), tmp_path / "r.nc")
    later = dy.simulate(task, dy.Network.from_result(dy.load(tmp_path / "r.nc")), epochs=[30], **run)
    xr.testing.assert_equal(later.assign_coords(epoch=[50]), dy.simulate(task, net, epochs=[50], **run))


@pytest.mark.parametrize(
    ("targets", "outputs", "expected"),
    [
        ([[1, 0, 0], [0, 1, 0]], [[0.3, 0.2, 0.1], [0.4, 0.3, 0.1]], 1 / 2),
        ([[1, 0, 0], [0, 1, 0]], np.zeros((2, 3)), 1 / 3),
        ([[1, 1, 0], [0, 1, 0]], [[0.6, 0.4, 0.1], [0.4, 0.9, 0.1]], 5 / 6),
        ([[1], [-1]], [[0.1], [0.1]], 1 / 2),
    ],
)
def test_accuracy_is_by_class_where_there_are_classes_and_else_by_entry(targets, outputs, expected):
    net = dy.Network.from_weights([np.transpose(outputs)])
    task = dy.Task(None, targets)
    result = dy.simulate(task, net, learning_rate=1, epochs=0, record="accuracy", test=task)
    assert result["accuracy"].item() == result["test_accuracy"].item() == pytest.approx(expected)


def test_flow_time_counts_steps_and_momentum_at_the_largest_rate():
    result = dy.simulate(
        TREE,
        dy.Network(),
        learning_rate=(0.01, 0.0),
        momentum=0.5,
        batch_size=2,
        epochs=[10],
        record=["loss", "time"],
    )
    assert result["time"].item() == pytest.approx(10 * 2 * 0.01 / 0.5)


@pytest.mark.parametrize("activation", ["erf", "relu", "linear", "tanh"])
def test_a_teachers_generalisation_error_is_that_on_many_fresh_inputs(activation):
    teacher = dy.tasks.teacher(dy.Network(2, activation, 1), 6, noise=0.3)
    many = dy.tasks.teacher(teacher.network).sample(200_000, seed=5)
    result = dy.simulate(
        teacher, dy.Network(3, activation, 0.5), learning_rate=0.01, epochs=[0, 50], test={"many": many}
    )
    assert result.attrs["generalisation_error"] == ("sampled" if activation == "tanh" else "exact")
    np.testing.assert_allclose(*result["test_loss"][0].T, rtol=0.05 if activation == "tanh" else 0.015)
    np.testing.assert_allclose(result["loss"], result["test_loss"].sel(test_set="teacher") + 0.3**2 / 2)


def test_an_orthogonal_gain_is_every_singular_value():
    result = dy.simulate(
        TREE,
        dy.Network((9, 5), init="orthogonal", gain=(1, 2, 3)),
        learning_rate=1e-3,
        epochs=0,
        record="weights",
    )
    for layer in (1, 2, 3):
        np.testing.assert_allclose(np.linalg.svd(result[f"weights_{layer}"][0, 0], compute_uv=False), layer)


@pytest.mark.parametrize(
    ("network", "options", "named"),
    [
        ({"activation": "tanhh"}, {}, "'tanh'"),
        ({"activation": "__import__('os').getcwd()"}, {}, "formula in x"),
        ({"activation": X * sympy.Symbol("a")}, {}, "formula in x"),
        ({"activation": sympy.gamma(X)}, {}, "It can use"),
        ({"init_variance": (1, 1, 1)}, {}, "2 with one for each layer"),
        ({"gain": 1}, {}, "orthogonal"),
        ({"hidden": (3, 3), "enters": {"relation": 2}}, {}, "task's inputs are"),
        ({}, {"learning_rate": (0, 0)}, "above 0"),
        ({}, {"optimiser": SIGN, "momentum": 0.9}, "no momentum"),
        ({}, {"optimiser": SIGN, "record": ["loss", "time"]}, "gradient flow"),
        ({}, {"record": "test_loss"}, "test="),
        ({}, {"epochs": None}, "epochs="),
    ],
)
def test_an_impossible_mixture_is_named(network, options, named):
    with pytest.raises(dy.InputError, match=named):
        dy.simulate(TREE, dy.Network(**network), **{"learning_rate": 0.1, "epochs": [10**12]} | options)


def test_the_rate_suggested_for_a_deep_network_is_near_its_limit():
    net = dy.Network((16,) * 9, init_variance=1)
    with pytest.raises(dy.DivergenceError) as error:
        dy.simulate(TREE, net, learning_rate=1, epochs=100)
    assert 0.002 < float(re.search(r"choice is learning_rate=(\S+)\.$", str(error.value))[1]) <= 0.02


def test_simulating_from_several_threads_leaves_blas_as_it_was():
    dy.simulate(TREE, dy.Network(), learning_rate=0.1, epochs=1)
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(
                lambda n: dy.simulate(
                    TREE, dy.Network(), learning_rate=0.1, epochs=[2000 * n], runs=64, threads=2
                ),
                range(1, 9),
            )
        )
    assert threadpoolctl.threadpool_info() == before


def test_networks_from_torch_parameters_compare_by_value_and_flags_are_flags():
    layer = pytest.importorskip("torch").nn.Linear(4, 7)
    first, second = (dy.Network.from_weights([layer.weight], biases=[layer.bias]) for _ in range(2))
    assert first == second != dy.Network.from_weights([2 * layer.weight], biases=[layer.bias])
    assert dy.simulate(TREE, dy.Network(), learning_rate=0.1, epochs=0).attrs["bias"] is False
