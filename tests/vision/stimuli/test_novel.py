import numpy as np
import pytest
from scipy import ndimage

import dynamics as dy
from dynamics import vision


@pytest.mark.parametrize("against", ["colour", "texture"])
def test_no_baseline_of_pixels_grey_or_edges_wins(against):
    triples = vision.novel_triples(against=against, pixels=64)
    baselines = [vision.load(name, size=64) for name in ("pixels", "grey", "edges")]
    for distance in ("euclidean", "cosine"):
        assert (vision.shape_bias(baselines, triples, distance=distance)["shape_bias"] < 0.7).all()


def test_both_matches_differ_from_the_probe_in_position_size_and_rotation_and_stay_in_the_frame():
    triples = vision.novel_triples(40, pixels=96)
    triples = triples.subset(triples.properties["background"] == "black")
    masks = triples.pixels(96).numpy().max(axis=1) > 8
    points = [np.argwhere(mask) @ [1j, 1] for mask in masks]
    centre = np.array([p.mean() for p in points])[triples.index]
    axis = np.array([((p - p.mean()) ** 2).mean() for p in points])[triples.index]
    area = masks.sum(axis=(1, 2))[triples.index]
    assert (abs(centre[:, 1:] - centre[:, :1]) > 0.1 * 96).all()
    assert (abs(centre[:, 1] - centre[:, 2]) < 0.02 * 96).all()
    assert (abs(np.log(area[:, 1] / area[:, 0])) > 0.25).all()
    assert np.median(abs(np.degrees(np.angle(axis[:, 1] / axis[:, 0]) / 2))) == pytest.approx(45, abs=12)
    assert not masks[:, [0, -1]].any() and not masks[:, :, [0, -1]].any()


def test_every_background_repeats_the_same_objects_as_one_object():
    one, every = (vision.novel_triples(1, every_background=repeat, pixels=32) for repeat in (False, True))
    assert len(set(every.properties["background"])) == 5 and set(every.properties["object"]) == {0}
    pixels = every.pixels(32)
    assert (pixels[:4] == one.pixels(32)).all()
    assert (pixels[:, :, 16, 16].view(5, 4, 3) == pixels[:4, :, 16, 16]).all()


def test_a_texture_match_has_the_probes_texture_and_all_have_one_colour():
    triples = vision.novel_triples(3, against="texture", pixels=48)
    texture = dict(zip(triples.index[:, 0], triples.properties["texture"], strict=True))
    assert all(texture[probe] == texture[second] != texture[first] for probe, first, second in triples.index)
    on_black = triples.pixels(48)[8:].float().sum(dim=(2, 3))
    assert (on_black / on_black.sum(dim=1, keepdim=True)).std(dim=0).max() < 0.01
    with pytest.raises(dy.InputError, match="against='colour'"):
        vision.novel_triples(against="texture", colour_difference=0.5)


def test_edges_are_scipys_sobel_of_the_grey_image(objects):
    grey = vision.features(vision.load("grey", size=32), objects).values[0].reshape(32, 32)
    expected = np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))[1:-1, 1:-1]
    np.testing.assert_allclose(
        vision.features(vision.load("edges", size=32), objects)[0], expected.ravel(), atol=1e-5
    )
