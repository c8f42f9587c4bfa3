from pathlib import Path

import pytest

from dynamics import vision


def test_a_matching_net_of_format_1_opens_and_gives_its_recorded_bias(pictures):
    model = vision.load(Path(__file__).with_name("format_1.safetensors"))
    recorded = model.recorded["shape_bias"]["triples"]["pooled"]
    assert 0.1 < recorded < 0.9
    assert vision.shape_bias(model, pictures / "triples.csv")["shape_bias"] == pytest.approx(
        recorded, abs=0.03
    )
