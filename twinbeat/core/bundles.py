"""Flat state on disk: a `.npy` file for each array, and an index of values, sizes and digests."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.errors import DamagedError
from twinbeat.core.state import Flat
from twinbeat.core.storage import read_json

INDEX = "index.json"
WRITERS = 4


def write_bundle(folder: Path, flat: Flat, earlier: Path | None = None) -> None:
    """An array that the `earlier` bundle holds too is shared with it by a hard link."""
    folder.mkdir(parents=True)
    shareable = _index(earlier) if earlier and is_whole(earlier) else {}

    def write(name: str) -> dict[str, Any]:
        file, digest = folder / f"{name}.npy", digest_of(flat[name])
        if not isinstance(flat[name], np.ndarray):
            return {"value": flat[name], "sha256": digest}
        if earlier and shareable.get(name, {}).get("sha256") == digest:
            with suppress(OSError):  # Not every file system has hard links.
                file.hardlink_to(earlier / file.name)
        if not file.exists():
            np.save(file, flat[name], allow_pickle=False)
        return {"bytes": file.stat().st_size, "sha256": digest}

    with ThreadPoolExecutor(WRITERS) as pool:
        index = dict(zip(flat, pool.map(write, flat), strict=True))
    (folder / INDEX).write_text(json.dumps(index))


def map_bundle(folder: Path, verify: bool = False) -> Flat:
    """Sizes are always checked; `verify` also reads every byte."""
    if not is_whole(folder):
        raise DamagedError(f"A file in {folder} is missing or cut short.")
    index = _index(folder)

    def read(name: str) -> Any:
        return index[name]["value"] if "value" in index[name] else _map(folder, name)

    # Each array is verified through a map of its own, which frees its pages when it is dropped.
    if verify and any(digest_of(read(name)) != index[name]["sha256"] for name in index):
        raise DamagedError(f"A file in {folder} has changed since it was written.")
    return {name: read(name) for name in index}


def _map(folder: Path, name: str) -> NDArray[Any]:
    """Copy-on-write counts as writable, so kernels compile once for stored and fresh arrays."""
    try:
        return np.asarray(np.load(folder / f"{name}.npy", "c"))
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
