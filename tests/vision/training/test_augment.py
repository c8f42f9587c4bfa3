import numpy as np
import torch
from torch.nn import functional

from dynamics.vision.training.augment import Augment, warp

IMAGES = torch.randint(256, (200, 3, 8, 8), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def distorted(augment, images=IMAGES):
    changes = torch.from_numpy(augment.draw(np.random.default_rng(0), len(images)))
    return (augment.apply(images, changes, 8) + 1) * 127.5


def test_with_no_settings_images_are_only_rescaled():
    torch.testing.assert_close(distorted(Augment()), IMAGES.float(), atol=1e-3, rtol=0)


def test_about_half_of_the_images_are_mirrored_and_the_rest_unchanged():
    found = distorted(Augment(flip=True)).round()
    same, mirrored = ((found == images).flatten(1).all(1) for images in (IMAGES, IMAGES.flip(-1)))
    assert (same ^ mirrored).all()
    assert 70 < mirrored.sum() < 130


def test_a_window_is_a_crop_and_resize():
    top_right = torch.tensor([[[0.5, 0, 0.5], [0, 0.5, -0.5]]])
    expected = functional.interpolate(IMAGES[:1].float(), 16, mode="bilinear")[..., :8, 8:]
    torch.testing.assert_close(warp(IMAGES[:1].float(), top_right, 8), expected)


def test_crops_stay_inside_the_image_and_cover_the_range_of_areas():
    width, _, x, _, height, y = Augment(crop=0.3).draw(np.random.default_rng(0), 2000)[:, :6].T
    assert max((width + abs(x)).max(), (height + abs(y)).max()) <= 1 + 1e-6
    np.testing.assert_allclose(np.quantile(width * height, [0, 0.5, 1]), [0.3, 0.65, 1], atol=0.02)


def test_colour_distortion_has_inceptions_ranges():
    flat = torch.tensor([148, 118, 118], dtype=torch.uint8).view(1, 3, 1, 1).expand(2000, 3, 8, 8)
    colours = distorted(Augment(colour=1.0), flat)[:, :, 0, 0].numpy()
    chroma = colours @ np.exp(2j * np.pi * np.arange(3) / 3) / 30
    for values, ends in (
        (colours.mean(1) / 128, [0.75, 1.25]),
        (abs(chroma), [0.5, 1.5]),
        (np.angle(chroma) / (2 * np.pi), [-0.2, 0.2]),
    ):
        np.testing.assert_allclose([values.min(), values.max()], ends, atol=0.01)
