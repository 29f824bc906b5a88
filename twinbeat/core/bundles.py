"""Flat state on disk: a `.npy` file for each array, and an index of values, sizes and digests."""

import hashlib
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.errors import DamagedError
from twinbeat.core.state import Flat
from twinbeat.core.storage import read_json

INDEX = "index.json"
WRITERS = 4
LARGEST_READ = 1 << 18
"""In bytes. A small array is read, since each map holds a file open and layers have many."""

_reading_header = Lock()
"""NumPy parses it with `ast`, which in Python 3.11 can fail when two threads are in it."""


@dataclass(frozen=True)
class Pieces:
    """An array of one dimension that is written piece by piece, and so is never in memory."""

    dtype: np.dtype[Any]
    length: int
    read: Callable[[], Iterable[NDArray[Any]]]


def write_bundle(folder: Path, flat: Flat, earlier: Path | None = None) -> None:
    """An array that the `earlier` bundle holds too is shared with it by a hard link.

    One that is mapped from there is not even read.
    """
    folder.mkdir(parents=True)
    shareable = _index(earlier) if earlier and is_whole(earlier) else {}

    def write(name: str) -> dict[str, Any]:
        file, part = folder / f"{name}.npy", flat[name]
        if isinstance(part, Pieces):
            digest = _write_pieces(file, part)
        elif not isinstance(part, np.ndarray):
            return {"value": part, "sha256": digest_of(part)}
        else:
            twin = _name_in(earlier, part) if shareable else None
            digest = shareable[twin]["sha256"] if twin else digest_of(part)
            if earlier and shareable.get(twin or name, {}).get("sha256") == digest:
                with suppress(OSError):  # Not every file system has hard links.
                    file.hardlink_to(earlier / f"{twin or name}.npy")
            if not file.exists():
                np.save(file, part, allow_pickle=False)
        return {"bytes": file.stat().st_size, "sha256": digest}

    with ThreadPoolExecutor(WRITERS) as pool:
        index = dict(zip(flat, pool.map(write, flat), strict=True))
    (folder / INDEX).write_text(json.dumps(index))


def _name_in(bundle: Path | None, array: NDArray[Any]) -> str | None:
    """If the array is the whole of one of that bundle's files."""
    mapped = array.base
    if not (bundle and isinstance(mapped, np.memmap) and mapped.filename):
        return None
    file, whole = Path(mapped.filename), mapped.__array_interface__ == array.__array_interface__
    return file.stem if whole and file.parent.resolve() == bundle.resolve() else None


def _write_pieces(file: Path, pieces: Pieces) -> str:
    shape = (pieces.length,)
    digest = hashlib.sha256(f"{pieces.dtype}{shape}".encode())
    with file.open("wb") as output:
        header = {"descr": pieces.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(output, header)
        for piece in pieces.read():
            content = np.ascontiguousarray(piece, pieces.dtype).view(np.uint8).data
            digest.update(content)
            output.write(content)
    return digest.hexdigest()


def map_bundle(folder: Path, verify: bool = False) -> Flat:
    """Sizes are always checked; `verify` also reads every byte."""
    if not is_whole(folder):
        raise DamagedError(f"A file in {folder} is missing or cut short.")
    index = _index(folder)

    def read(name: str) -> Any:
        entry = index[name]
        return entry["value"] if "value" in entry else _map(folder, name, entry["bytes"])

    # Each array is verified through a map of its own, which frees its pages when it is dropped.
    if verify and any(digest_of(read(name)) != index[name]["sha256"] for name in index):
        raise DamagedError(f"A file in {folder} has changed since it was written.")
    return {name: read(name) for name in index}


def _map(folder: Path, name: str, size: int) -> NDArray[Any]:
    """Copy-on-write counts as writable, so kernels compile once for stored and fresh arrays."""
    try:
        with _reading_header:
            return np.asarray(np.load(folder / f"{name}.npy", "c" if size > LARGEST_READ else None))
    except ValueError as error:
        raise DamagedError(f"A file in {folder} is not an array: {error}") from error


def is_whole(folder: Path) -> bool:
    try:
        return all(
            "value" in entry or (folder / f"{name}.npy").stat().st_size == entry["bytes"]
            for name, entry in _index(folder).items()
        )
    except (FileNotFoundError, DamagedError):
        return False


def digest_of(part: object) -> str:
    if not isinstance(part, np.ndarray):
        return hashlib.sha256(json.dumps(part).encode()).hexdigest()
    digest = hashlib.sha256(f"{part.dtype}{part.shape}".encode())
    digest.update(part.ravel().view(np.uint8).data)
    return digest.hexdigest()


def _index(folder: Path) -> dict[str, dict[str, Any]]:
    return dict(read_json(folder / INDEX))
