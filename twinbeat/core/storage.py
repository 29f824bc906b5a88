"""Writing files so that a killed process leaves either the old state or the new."""

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from twinbeat.core.errors import DamagedError, TwinbeatError

FORMAT = 4
"""Of model versions, releases and the records that name them."""
PARTIAL = ".partial"


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise DamagedError(f"{path} is not valid JSON: {error}.") from error


def read_expendable(path: Path, default: Any) -> Any:
    """For a file that the next run writes anew, so that damage to it need stop nothing."""
    try:
        return read_json(path)
    except (FileNotFoundError, DamagedError):
        return default


def read_record(path: Path) -> Any:
    record = read_json(path)
    if not isinstance(record, dict) or "format" not in record:
        raise DamagedError(f"{path} does not hold what Twinbeat wrote there.")
    if record["format"] > FORMAT:
        raise TwinbeatError(f"{path} was written by a newer Twinbeat. Upgrade to read it.")
    return record


def write_json(path: Path, data: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(data, indent=1))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if the block succeeds."""
    scratch = _scratch_beside(path)
    try:
        yield scratch
        flush(scratch)
        scratch.replace(path)
        flush(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def building(folder: Path) -> Iterator[Path]:
    """A scratch folder that becomes `folder` if the block succeeds and nobody else built it."""
    scratch = _scratch_beside(folder)
    try:
        with pinned(scratch):
            yield scratch
            try:
                move_folder(scratch, folder)
            except OSError:
                if not folder.is_dir():
                    raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def link_or_copy(file: str, destination: str) -> None:
    try:
        os.link(file, destination)
    except OSError:  # Not every file system has hard links.
        shutil.copy(file, destination)


def move_folder(folder: Path, destination: Path) -> None:
    """Rename once the content is on disk, so that a power cut cannot leave empty files."""
    for path in (*folder.rglob("*"), folder):
        flush(path)
    folder.rename(destination)
    flush(destination.parent)


@contextmanager
def pinned(folder: Path, alone: bool = False) -> Iterator[Path]:
    """Keep `discard` away from a folder. The pin goes with the process that holds it.

    To be `alone`, it waits until every other pin has gone.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        yield folder


def unless_pinned(folder: Path, action: Callable[[], object]) -> None:
    """Act while nobody can pin the folder, or not at all."""
    with suppress(BlockingIOError, FileNotFoundError), opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        action()


def discard(folder: Path) -> None:
    """Delete a folder, unless it is pinned. It loses its name first, so is never seen in part."""
    unless_pinned(folder, lambda: shutil.rmtree(folder.rename(_scratch_beside(folder))))


def discard_unfinished(*parents: Path) -> None:
    """Delete the scratch folders that killed runs left in these. A live run pins its own."""
    for parent in parents:
        for folder in parent.glob(f".*{PARTIAL}/"):
            discard(folder)


def finished_folders(parent: Path) -> list[Path]:
    return sorted(path for path in parent.glob("[!.]*") if path.is_dir())


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{os.urandom(8).hex()}{PARTIAL}")


def flush(path: Path) -> None:
    with opened(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
