"""Telling by digests whether a file still starts with what was once read, compressed or not."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from twinbeat.core.errors import SourceError
from twinbeat.sources.compression import decompressed
from twinbeat.sources.formats import reading

HEAD_BYTES = 1024
_BLOCK = 1 << 20


class Content(NamedTuple):
    """Of a file's bytes, once decompressed."""

    content_size: int
    content_digest: str
    head_digest: str


def content_of(path: Path, size: int, digest: str) -> Content:
    """`size` and `digest` are those of the bytes on disk."""
    with suppress(SourceError), reading(path), decompressed(path) as stream:
        head = stream.read(HEAD_BYTES)
        if not _is_packed(path):
            return Content(size, digest, hashlib.sha256(head[:size]).hexdigest())
        whole, size = hashlib.sha256(head), len(head)
        while block := stream.read(_BLOCK):
            whole.update(block)
            size += len(block)
        return Content(size, whole.hexdigest(), hashlib.sha256(head).hexdigest())
    return Content(0, "", "")


def prefix_digests(path: Path, sizes: Collection[int]) -> set[str]:
    """The digests of the file's first bytes, for each size that it reaches, in one pass."""
    digests: set[str] = set()
    with suppress(SourceError), reading(path):
        with path.open("rb") as stream:
            digests |= _digests(stream, sizes)
        if _is_packed(path):
            with decompressed(path) as content:
                digests |= _digests(content, sizes)
    return digests


def starts_with(path: Path, content: Content) -> bool:
    """The head is tried first, so that most other files are told apart at little cost."""
    size, digest, head = content
    if head and head not in prefix_digests(path, [min(size, HEAD_BYTES)]):
        return False
    return digest in prefix_digests(path, [size])


def _is_packed(path: Path) -> bool:
    with path.open("rb") as stream, decompressed(path) as content:
        return stream.read(16) != content.read(16)


def _digests(stream: IO[bytes], sizes: Collection[int]) -> set[str]:
    digest, done, found = hashlib.sha256(), 0, set[str]()
    for size in sorted(set(sizes)):
        while done < size:
            if not (block := stream.read(min(_BLOCK, size - done))):
                return found
            digest.update(block)
            done += len(block)
        found.add(digest.hexdigest())
    return found
