from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

import dynamics as dy
from dynamics import vision
from dynamics.vision.training.checkpoints import read_tensors, write_tensors

RECIPES = Path(__file__).parents[3] / "vision"


def test_the_default_recipe_is_the_one_written_out():
    assert vision.read_recipe(RECIPES / "naming.toml") == vision.Recipe()


def test_the_tiny_imagenet_recipes_differ_only_in_colour_distortion():
    distorted, plain = (
        vars(vision.read_recipe(RECIPES / f"tiny_imagenet{end}.toml")) for end in ("", "_plain")
    )
    assert vars(distorted.pop("augment")) == vars(plain.pop("augment")) | {"colour": 1.0}
    assert distorted == plain


def test_paths_are_relative_to_the_recipe_which_may_have_a_byte_order_mark(tmp_path):
    (tmp_path / "r.toml").write_bytes(
        b'\xef\xbb\xbfdata.path = "images"\r\nprobe.triples = ["novel", "t.csv"]'
    )
    recipe = vision.read_recipe(tmp_path / "r.toml")
    assert recipe.data.path == (str(tmp_path / "images"),)
    assert recipe.probe.triples == ("novel", str(tmp_path / "t.csv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = 10", r"steps belongs in \[training\]"),
        ("training.lr = 0.1", r"no lr in \[training\], which takes .*learning_rate"),
        ("training.steps = -1", r"training\.steps must be a whole number"),
        ("training = 3", "must be a table"),
        ('augment.flip = "yes"', "true or false"),
        ("naming.reliability = [0, 0]", "at least one above 0"),
        ('model.options.checkpoint_path = "weights.pth"', "no weights"),
        ("training.steps = 1e12", "probes in a run"),
        ("matching.learning_rate = 0.1", "too high for Adam"),
        ("model.mean = 0.5", "go together"),
        ("runs = ", "not TOML"),
    ],
)
def test_a_bad_recipe_names_the_file_and_the_key(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(dy.InputError, match=rf"r\.toml.*{message}"):
        vision.read_recipe(tmp_path / "r.toml")


def test_a_checkpoint_that_misdescribes_itself_is_refused(trained, tmp_path):
    notes, groups = read_tensors(trained[0] / "checkpoints/run-0/step-8.safetensors", "model")
    for change in (
        {"outputs": 7},
        {"outputs": 10**9},
        {"model": {"architecture": "hf-hub:a/b"}},
        {"format": 99},
    ):
        write_tensors(tmp_path / "bad.safetensors", groups, notes | change)
        with pytest.raises(dy.InputError):
            vision.load(tmp_path / "bad.safetensors")
    save_file({"x": torch.zeros(1)}, tmp_path / "bad.safetensors", {"dynamics": "[]"})
    with pytest.raises(dy.InputError, match="not a whole checkpoint"):
        vision.load(tmp_path / "bad.safetensors")
