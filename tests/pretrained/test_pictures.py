from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from twinbeat.sources.pretrained.images import decode


def saved(image, format="PNG", **options):
    image.save(file := BytesIO(), format, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "colour", "format", "seen"),
    [
        ("L", 90, "JPEG", (90, 90, 90)),
        ("I;16", 90 * 257, "PNG", (90, 90, 90)),
        ("CMYK", (0, 255, 255, 0), "JPEG", (255, 0, 0)),
        ("RGBA", (0, 0, 0, 0), "PNG", (255, 255, 255)),
        ("LA", (0, 128), "PNG", (127, 127, 127)),
    ],
)
def test_colours_are_as_a_person_sees_them(mode, colour, format, seen):
    image = decode(saved(Image.new(mode, (8, 8), colour), format))
    assert image.getpixel((4, 4)) == pytest.approx(seen, abs=2)


def test_a_photo_taken_sideways_is_turned_upright():
    upright = np.random.default_rng(0).integers(256, size=(6, 4, 3), dtype=np.uint8)
    exif = Image.Exif()
    exif[0x0112] = 6
    assert np.array_equal(decode(saved(Image.fromarray(np.rot90(upright)), exif=exif)), upright)


def test_problems_are_named():
    assert decode(b"") == decode(saved(Image.effect_noise((64, 64), 50))[:200]) == "broken"
    for size in ((9000, 8000), (1, 5000)):
        assert decode(saved(Image.new("1", size))) == "too_large"
