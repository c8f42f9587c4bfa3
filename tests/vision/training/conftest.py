import copy
import json

import numpy as np
import pytest
from PIL import Image

from dynamics import vision
from dynamics.vision.stimuli.object_shapes import random_shapes
from dynamics.vision.stimuli.object_surfaces import distinct_colours
from dynamics.vision.stimuli.objects import draw_objects


def dotted(table, prefix=""):
    for key, value in table.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value)}"


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Six classes of eight images, with a CSV of triples beside their folder."""
    root = tmp_path_factory.mktemp("pictures")
    shape, colour = np.divmod(np.arange(48), 8)
    images = draw_objects(random_shapes(6, 5)[shape], distinct_colours(8)[colour], pixels=32)
    for s, c, image in zip(shape, colour, images, strict=True):
        (root / "images" / f"shape{s}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image.permute(1, 2, 0).numpy()).save(root / "images" / f"shape{s}" / f"{c}.png")
    rows = [
        f"images/shape{s}/{c}.png,images/shape{s}/{c ^ 1}.png,images/shape{s ^ 1}/{c}.png"
        for s, c in zip(shape, colour, strict=True)
    ]
    (root / "triples.csv").write_text("\n".join(["probe,shape_match,colour_match", *rows]))
    return root


@pytest.fixture(scope="session")
def recipe(pictures):
    """Makes a small recipe that uses every source of state: dropout, distortion, averaging and moments."""
    base = {
        "runs": 2,
        "data": {"path": str(pictures / "images"), "held_out": 2, "validation": 0.25},
        "model": {"size": 32, "options": {"width": 4, "drop_rate": 0.2}},
        "augment": {"crop": 0.7, "flip": True, "colour": 0.5},
        "training": {"steps": 8, "batch": 8, "warmup": 0, "learning_rate": 0.01, "average": 0.5},
        "probe": {"every": 4, "triples": str(pictures / "triples.csv"), "layers": ["pooled", "logits"]},
        "matching": {"nets": 1, "steps": 4, "probes": 2, "episodes": 4},
    }

    def make(file=None, **changes):
        made = copy.deepcopy(base)
        for key, value in changes.items():
            made[key] = made.get(key, {}) | value if isinstance(value, dict) else value
        if file:
            file.write_text("\n".join(dotted(made)))
        return file or made

    return make


@pytest.fixture(scope="session")
def trained(recipe, tmp_path_factory):
    out = tmp_path_factory.mktemp("trained")
    return out, vision.train(recipe(), out=out, device="cpu")
