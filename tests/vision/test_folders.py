"""The layouts in which data sets are published, in miniature. Each file's content is its true class."""

import io
import tarfile

import numpy as np
import pytest
from scipy.io import savemat

import dynamics as dy
from dynamics.vision.folders import class_folders, find_images
from dynamics.vision.training.image_set import HELD_OUT
from dynamics.vision.training.recipe import Data
from dynamics.vision.training.splits import split_images

CLASSES = ["n02", "n01", "n03"]  # ImageNet's own numbers are not in the order of the names
TRUTH = [2, 1, 3, 3, 1, 2]
VALIDATION = {f"ILSVRC2012_val_{k:08d}": CLASSES[number - 1] for k, number in enumerate(TRUTH, 1)}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def tar(files, mode="w"):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            member, content = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def tiny_imagenet():
    files = {f"train/{c}/images/{c}_{k}.JPEG": c for c in CLASSES for k in range(4)}
    files |= {f"val/images/val_{k}.JPEG": c for k, c in enumerate(VALIDATION.values())}
    files["val/val_annotations.txt"] = "".join(
        f"val_{k}.JPEG\t{c}\t0\t0\n" for k, c in enumerate(VALIDATION.values())
    )
    return {
        f"tiny-imagenet-200/{name}": one for name, one in (files | {"test/images/test_0.JPEG": ""}).items()
    }


def kaggle():
    files = {f"train/{c}/{c}_{k}.JPEG": c for c in CLASSES for k in range(4)}
    files |= {f"val/{name}.JPEG": c for name, c in VALIDATION.items()} | {"test/ILSVRC2012_test_1.JPEG": ""}
    table = "ImageId,PredictionString\n" + "".join(f"{name},{c} 1 2 3 4\n" for name, c in VALIDATION.items())
    return {f"ILSVRC/Data/CLS-LOC/{name}": one for name, one in files.items()} | {
        "LOC_val_solution.csv": table
    }


def archives():
    synsets = np.array(list(enumerate(CLASSES, 1)), [("ILSVRC2012_ID", object), ("WNID", object)])
    savemat(meta := io.BytesIO(), {"synsets": synsets})
    devkit = {
        "meta.mat": meta.getvalue(),
        "ILSVRC2012_validation_ground_truth.txt": "\n".join(map(str, TRUTH)),
    }
    return {
        "ILSVRC2012_img_train.tar": tar(
            {f"{c}.tar": tar({f"{c}_{k}.JPEG": c for k in range(4)}) for c in CLASSES}
        ),
        "ILSVRC2012_img_val.tar": tar({f"{name}.JPEG": c for name, c in VALIDATION.items()}),
        "ILSVRC2012_img_test_v10102019.tar": tar({"test/ILSVRC2012_test_1.JPEG": ""}),
        "ILSVRC2012_devkit_t12.tar.gz": tar(
            {f"ILSVRC2012_devkit_t12/data/{n}": v for n, v in devkit.items()}, "w:gz"
        ),
    }


@pytest.mark.parametrize(
    ("layout", "within"), [(tiny_imagenet, ""), (kaggle, ""), (kaggle, "ILSVRC/Data/CLS-LOC"), (archives, "")]
)
def test_imagenets_are_read_as_they_are_downloaded(tmp_path, layout, within):
    folder = write(tmp_path, layout()) / within
    assert all(file.content().decode() == file.label for file in find_images([folder]))
    images = split_images(Data(str(folder)), 32, seed=0)
    assert (images.classes, np.bincount(images.roles).tolist(), images.unused) == (
        sorted(CLASSES),
        [12, 6],
        1,
    )
    assert {name: len(files) for name, files in class_folders(folder).items()} == dict.fromkeys(CLASSES, 6)


def test_imagenets_validation_images_without_their_labels_are_refused(tmp_path):
    files = {name: content for name, content in kaggle().items() if name.endswith("JPEG")}
    with pytest.raises(dy.InputError, match=r"LOC_val_solution\.csv"):
        find_images([write(tmp_path, files)])


def test_omniglots_classes_are_characters_and_its_evaluation_alphabets_are_held_out(tmp_path):
    sets = {
        "background": ["Greek", "Latin"],
        "background_small1": ["Greek"],
        "evaluation": ["Kannada", "ULOG"],
    }
    names = [
        f"images_{part}/{a}/character0{c}/{k}.png"
        for part in sets
        for a in sets[part]
        for c in (1, 2)
        for k in (1, 2)
    ]
    images = split_images(Data(str(write(tmp_path, dict.fromkeys(names, "")))), 32, seed=0)
    assert images.classes[:4] == list(class_folders(tmp_path / "images_background"))
    assert images.classes[3:5] == ["Latin/character02", "Kannada/character01"]
    assert (len(images.rows(HELD_OUT)), images.unused) == (8, 4)
    assert list(class_folders(tmp_path / "images_background", class_depth=1)) == ["Greek", "Latin"]


def test_a_class_with_both_images_and_folders_needs_a_depth(tmp_path):
    write(tmp_path, dict.fromkeys(["cat/1.png", "cat/more/2.png", "dog/1.png"], ""))
    with pytest.raises(dy.InputError, match="class_depth"):
        class_folders(tmp_path)
    assert [len(files) for files in class_folders(tmp_path, 1).values()] == [2, 1]
