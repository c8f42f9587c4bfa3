import threading

import numpy as np
import pytest
from PIL import Image

import dynamics as dy
from dynamics.vision.folders import ImageFile
from dynamics.vision.stimuli.images import decode
from dynamics.vision.training import decoding


@pytest.mark.parametrize(
    ("name", "mode", "orientation"),
    [("a.jpg", "RGB", 1), ("a.jpg", "RGB", 6), ("a.jpg", "L", 3), ("a.jpg", "CMYK", 1), ("a.png", "RGBA", 1)],
)
def test_images_are_pillows_to_within_rounding(tmp_path, name, mode, orientation):
    noise = np.random.default_rng(0).integers(60, 200, (6, 8, 4), np.uint8)
    image, exif = Image.fromarray(noise).resize((80, 60)).convert(mode), Image.Exif()
    exif[274] = orientation
    image.save(tmp_path / name, exif=exif)
    found = decoding.read_square(ImageFile("", "", name, str(tmp_path)), 48)
    np.testing.assert_allclose(found.astype(int), decode(tmp_path / name, 48).permute(1, 2, 0), atol=2)


def test_a_jpeg_that_was_cut_short_is_named(tmp_path):
    Image.effect_noise((64, 64), 50).convert("RGB").save(file := tmp_path / "cut.jpg")
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(dy.InputError, match=r"cut\.jpg"):
        decoding.read_square(ImageFile("", "", file.name, str(tmp_path)), 32)


def test_as_many_images_are_decoded_at_once_as_the_process_has_cores(monkeypatch):
    monkeypatch.setattr(decoding, "cores", lambda: 12)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    out, meeting, threads = np.zeros((12, 1, 1, 3)), threading.Barrier(6, timeout=20), set()

    def read(number, size):
        threads.add(threading.get_ident())
        meeting.wait()
        return number

    decoding.decode_into(out, range(12), read)
    assert (len(threads), out[:, 0, 0, 0].tolist()) == (6, list(range(12)))
