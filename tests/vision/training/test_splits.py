import zipfile

import numpy as np
import pytest

import dynamics as dy
from dynamics.vision.training.image_set import HELD_OUT, TRAINING, VALIDATION
from dynamics.vision.training.naming_set import naming_set
from dynamics.vision.training.recipe import Data, Naming
from dynamics.vision.training.splits import split_images


def lay_out(root, *patterns, classes=("cat", "train")):
    """Make empty images, four for each pattern and class. What follows ".zip/" goes in the archive."""
    for name in (p.format(c=c, k=k) for p in patterns for c in classes for k in range(4)):
        outer, zipped, inner = name.partition(".zip/")
        (root / outer).parent.mkdir(parents=True, exist_ok=True)
        if not zipped:
            (root / name).touch()
            continue
        with zipfile.ZipFile(root / f"{outer}.zip", "a") as archive:
            archive.writestr(inner, b"")
    return str(root)


@pytest.mark.parametrize(
    ("patterns", "training", "validation"),
    [
        (["{c}/{k}.jpg"], 6, 2),
        (["{c}/{k}.JPEG", "{c}/._{k}.JPEG", "{c}/{k}.txt", ".cache/{c}/{k}.png"], 6, 2),
        (["wrapper/{c}/{k}.png"], 6, 2),
        (["all.zip/wrapper/{c}/{k}.png", "all.zip/__MACOSX/wrapper/{c}/._{k}.png"], 6, 2),
        (["all.zip/{c}/{k}.png", "all/{c}/{k}.png"], 6, 2),
        (["{c}.zip/{k}.png"], 6, 2),
        (["Train/{c}/{k}.png", "Validation/{c}/{k}.png"], 8, 8),
        (["train/{c}/{k}.png", "test/{c}/{k}.png"], 8, 8),
        (["train/{c}/{k}.png", "val/{c}/{k}.png", "test/{c}/{k}.png"], 8, 8),
        (["train_0.zip/{c}/{k}.png", "train_1.zip/{c}/1{k}.png", "val.zip/{c}/{k}.png"], 16, 8),
        (["all.zip/data/train/{c}/{k}.png", "all.zip/data/val/{c}/{k}.png"], 8, 8),
    ],
)
def test_layouts_that_people_use_give_the_same_classes(tmp_path, patterns, training, validation):
    images = split_images(Data(lay_out(tmp_path, *patterns)), 32, seed=0)
    assert images.classes == ["cat", "train"]
    assert np.bincount(images.labels[images.rows(TRAINING), 0]).tolist() == [training // 2] * 2
    assert len(images.rows(VALIDATION)) == validation


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        (["{c}/{k}.txt"], "no images"),
        (["{c}{k}.png"], "at least 2 classes"),
        (["{c}/{k}.png", "loose.png"], r"loose\.png is not in the folder of a class"),
        (["train/{c}/{k}.png", "val/images/{k}.png"], "classes that the training images lack: images"),
        (["train/{c}/{k}.png", "other/{c}/{k}.png"], "only one of"),
        (["{c}.zip"], "nor a whole zip archive"),
        (["{c}/0.png"], "no image for validation"),
    ],
)
def test_layouts_that_cannot_be_read_say_why(tmp_path, patterns, message):
    with pytest.raises(dy.InputError, match=message):
        split_images(Data(lay_out(tmp_path, *patterns)), 32, seed=0)


@pytest.mark.parametrize("held_out", [2, 0.4, ["b", "d"]])
def test_held_out_classes_are_in_neither_training_nor_validation(tmp_path, held_out):
    path = lay_out(tmp_path, "train/{c}/{k}.png", "val/{c}/{k}.png", classes="abcde")
    images = split_images(Data(path, held_out=held_out), 32, seed=0)
    seen, held = (
        {images.files[k].label for k in np.flatnonzero(m)}
        for m in (images.roles != HELD_OUT, images.roles == HELD_OUT)
    )
    assert (len(seen), len(held), len(seen | held)) == (3, 2, 5)
    assert [images.classes[k] for k in images.labels[:, 0]] == [file.label for file in images.files]
    assert images.labels[images.roles != HELD_OUT].max() == 2


def test_names_in_the_naming_set_are_right_as_often_as_their_reliability_says():
    images = naming_set(Naming(shapes=4, colours=5, reliability=(0.3, 0.9), images=200, held_out=2), 16, 0)
    rows = np.tile(images.rows(TRAINING), 100)
    right = (images.names(rows, np.random.default_rng(0)) == images.labels[rows]).mean(axis=0)
    assert images.values == [5, 4]
    np.testing.assert_allclose(right, [0.9 + 0.1 / 5, 0.3 + 0.7 / 4], atol=0.015)
    assert set(images.labels[images.rows(HELD_OUT), 0]) == {5, 6}
