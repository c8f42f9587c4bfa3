import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import dynamics as dy

TIMES = np.array([0, 0.3, 2, 15])


@given(
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from([0, 0.7]),
    st.sampled_from([0, 0.4]),
    st.sampled_from([0, 0.1]),
)
def test_on_given_inputs_it_is_the_exact_mean_over_teacher_noise_and_start(
    samples, inputs, noise, start, decay
):
    x = np.random.default_rng(samples).normal(size=(samples, inputs))
    found = dy.theory.regression(
        dy.Task(x, np.zeros(samples)),
        times=TIMES,
        noise=noise,
        signal=2,
        init_variance=start,
        weight_decay=decay,
    )
    # The weights and the targets together obey one linear equation.
    flow = np.block(
        [
            [-x.T @ x / samples - decay * np.eye(inputs), x.T / samples],
            [np.zeros((samples, inputs + samples))],
        ]
    )
    for time, loss, test_loss in zip(TIMES, found["loss"].values, found["test_loss"].values, strict=True):
        of_start, of_targets = np.hsplit(expm(flow * time)[:inputs], [inputs])
        gap = np.hstack(
            [
                (of_targets @ x - np.eye(inputs)) * np.sqrt(2 / inputs),
                of_start * np.sqrt(start / inputs),
                of_targets * noise,
            ]
        )
        residual = x @ gap - np.hstack([np.zeros((samples, 2 * inputs)), noise * np.eye(samples)])
        assert (loss, test_loss) == pytest.approx(
            (np.sum(residual**2) / (2 * samples), np.sum(gap**2) / 2), abs=1e-9
        )


@pytest.mark.parametrize("samples", [150, 400, 1200])
def test_many_inputs_approach_marchenko_and_pastur(samples):
    task = dy.Task(np.random.default_rng(0).normal(size=(samples, 400)), np.zeros(samples))
    limit, exact = (
        dy.theory.regression(*given, times=TIMES, noise=0.5) for given in ((samples, 400), (task,))
    )
    for name in ("loss", "test_loss", "best_test_loss"):
        np.testing.assert_allclose(limit[name], exact[name], rtol=0.03, atol=1e-4)


def test_double_descent_has_its_known_heights_and_early_stopping_removes_the_peak():
    found = dy.theory.regression([50, 100, 300], 100, times=[1], noise=0.5)
    np.testing.assert_allclose(found["final_test_loss"], [(0.5 + 0.25) / 2, np.inf, 0.25 / 2 / 2])
    assert (found["best_test_loss"].diff("samples") < 0).all()
    best = found["best_time"].sel(samples=100).item()
    assert (
        dy.theory.regression(100, 100, times=best * np.array([0.99, 1, 1.01]), noise=0.5)[
            "test_loss"
        ].values.argmin()
        == 1
    )
    assert dy.theory.regression(300, 100, times=[1])["best_time"] == np.inf
