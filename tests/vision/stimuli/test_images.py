import numpy as np
import pytest
from PIL import Image

import dynamics as dy
from dynamics.vision.stimuli import images

PICTURE = np.kron(np.array([[40, 90], [160, 230]], np.uint8), np.ones((16, 16), np.uint8))
GREY = Image.fromarray(PICTURE)


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return GREY.transpose(Image.Transpose.ROTATE_90), {"exif": exif}


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("grey.PNG", GREY, {}),
        ("palette.png", GREY.convert("RGB").quantize(4), {}),
        ("deep.png", Image.fromarray(PICTURE.astype(np.uint16) * 257), {}),
        ("print.JPG", GREY.convert("CMYK"), {"quality": 100}),
        ("web.webp", GREY.convert("RGB"), {"lossless": True}),
        ("phone.jpeg", *turned()),
    ],
)
def test_an_image_reads_as_a_viewer_shows_it(name, image, options, tmp_path):
    image.save(tmp_path / name, **options)
    pixels = images.decode(tmp_path / name, 32).numpy()
    assert np.abs(pixels.astype(int) - PICTURE).max() <= 2


@pytest.mark.parametrize(("background", "value"), [("white", 255), ("#404040", 64)])
def test_hidden_pixels_never_show_even_after_resizing(background, value, tmp_path):
    rgba = np.random.default_rng(0).integers(256, size=(32, 32, 4), dtype=np.uint8)
    rgba[..., 3], rgba[8:24, 8:24] = 0, (value, value, value, 255)
    Image.fromarray(rgba).save(tmp_path / "a.png")
    assert (images.decode(tmp_path / "a.png", 20, background) == value).all()


def test_every_broken_or_missing_image_is_named(tmp_path, draw):
    good = draw("good.png", "red")
    (tmp_path / "cut.png").write_bytes(good.read_bytes()[:50])
    (tmp_path / "text.jpg").write_text("not an image")
    with pytest.raises(
        dy.InputError, match=r"cut.png cannot be read.*text.jpg is not.*gone.png does not exist"
    ):
        images.decode_all([good, *(tmp_path / name for name in ("cut.png", "text.jpg", "gone.png"))], 8)


def test_past_the_pixel_limit_an_image_is_refused(tmp_path):
    Image.new("1", (8001, 8000)).save(tmp_path / "a.png")
    with pytest.raises(dy.InputError, match="64,000,000"):
        images.decode(tmp_path / "a.png", 8)


def test_stray_files_are_no_images(tmp_path, draw):
    kept = draw("a.PNG", "red")
    draw("._a.png", "red"), draw("__MACOSX/a.png", "red"), (tmp_path / ".DS_Store").touch()
    assert images.image_files(tmp_path) == [kept]


@pytest.mark.parametrize("sides", [(40, 120), (120, 40)])
def test_a_square_stays_square_in_an_image_that_is_not_and_the_padding_does_not_show(sides):
    values = np.full((*sides, 3), (0, 0, 90), np.uint8)
    values[5:35, 5:35] = 255
    pixels = images.decode_all([Image.fromarray(values)], 60)[0].numpy()
    bright = pixels[0] > 127
    assert abs(bright.any(axis=0).sum() - 15) <= 1 and abs(bright.any(axis=1).sum() - 15) <= 1
    assert pixels[:, -1, -1].tolist() == [0, 0, 90]
