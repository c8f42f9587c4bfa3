import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of third-party data, which the repository cannot include."""
    if not os.environ.get("DYNAMICS_DATA"):
        pytest.skip("needs third-party data: set DYNAMICS_DATA to its folder (see docs/validation/index.md)")
    return Path(os.environ["DYNAMICS_DATA"]).resolve(strict=True)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def inputs():
    """Small files of invented values, saved as people save them."""
    return Path(__file__).parent / "inputs"
