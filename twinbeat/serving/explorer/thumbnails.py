"""Small copies of the catalogue's image files. A file's own bytes are never served."""

from functools import lru_cache
from io import BytesIO
from pathlib import Path

from twinbeat.sources.pretrained.columns import MAX_IMAGE_BYTES, REMOTE
from twinbeat.sources.pretrained.digests import file_size
from twinbeat.sources.pretrained.images import decode

LONGEST_SIDE = 480
REMEMBERED = 512


def local_file(root: Path, path: str) -> Path | None:
    """None for a URL, and for anything but a regular file of a usable size."""
    size = None if REMOTE.match(path) else file_size(root / path)
    return root / path if size and size <= MAX_IMAGE_BYTES else None


def thumbnail(file: Path) -> bytes | None:
    """As a JPEG, or None unless the file is a raster image."""
    try:
        status = file.stat()
        return _thumbnail(file, (status.st_mtime_ns, status.st_size))
    except OSError:
        return None


@lru_cache(REMEMBERED)
def _thumbnail(file: Path, version: tuple[int, int]) -> bytes | None:
    image, content = decode(file.read_bytes()), BytesIO()
    if isinstance(image, str):
        return None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    image.save(content, "JPEG", quality=85, comment=b"")
    return content.getvalue()
