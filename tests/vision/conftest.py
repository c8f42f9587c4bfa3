import pytest
import torch
from PIL import Image

from dynamics import vision


@pytest.fixture(scope="session")
def objects():
    return vision.novel_triples(12, pixels=32)


@pytest.fixture
def network():
    """A network large enough to take the fast paths, with batch-norm statistics that matter."""
    torch.manual_seed(0)
    model = vision.SmallInception(10, width=16)
    model(torch.rand(8, 3, 32, 32))
    return vision.load(model.eval(), size=32, mean=0.5, std=0.5)


@pytest.fixture
def draw(tmp_path):
    """Writes a flat image of a colour, and returns its path."""

    def write(name, colour):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), colour).save(tmp_path / name)
        return tmp_path / name

    return write
