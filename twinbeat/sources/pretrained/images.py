"""Decoding an image as a person would see it."""

from io import BytesIO

import numpy as np
from PIL import Image, ImageOps

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")
"""Not all that Pillow reads: for some others it starts an outside program."""
MAX_PIXELS = 64_000_000
MAX_ASPECT = 100
"""Encoders scale the shorter side up, which would make a thin strip enormous."""


def decode(content: bytes) -> Image.Image | str:
    """Upright, in RGB, on white where it is transparent; or else the name of its problem."""
    try:
        image: Image.Image = Image.open(BytesIO(content), formats=FORMATS)
        shorter, longer = sorted(image.size)
        if shorter * longer > MAX_PIXELS or longer > MAX_ASPECT * shorter:
            return "too_large"
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return image.convert("RGB")
    except Image.DecompressionBombError:
        return "too_large"
    except (OSError, ValueError, SyntaxError, EOFError, TypeError):
        return "broken"
