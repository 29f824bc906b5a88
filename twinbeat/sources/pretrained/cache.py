"""One encoder's vectors, by the digest of what they encode."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from filelock import BaseFileLock

from twinbeat.core.storage import PARTIAL, replacing
from twinbeat.sources.base_workspace import BaseWorkspace

ENTRIES = pl.Schema({"digest": pl.String(), "problem": pl.String(), "vector": pl.List(pl.Float32)})
"""Content with a problem has no vector. It is remembered too, so that it is not tried again."""
MAX_PARTS = 64


def cache_home(workspace: BaseWorkspace) -> Path:
    return workspace.state / "pretrained"


@dataclass(frozen=True)
class Cache:
    """Parquet parts, each written whole or not at all, so a killed run keeps what it finished."""

    workspace: BaseWorkspace
    identity: str

    @property
    def folder(self) -> Path:
        return cache_home(self.workspace) / "vectors" / self.identity

    def writing(self) -> BaseFileLock:
        """Held around `add` and `tidy`. Readers do not wait for it."""
        return self.workspace.lock(f"encoding-{self.identity}")

    def read(self, *columns: str) -> pl.DataFrame:
        """The digests, with these columns."""
        with self._parts_lock():
            parts = self._parts()
            entries = pl.scan_parquet(parts, glob=False) if parts else ENTRIES.to_frame().lazy()
            # A kill while parts are merged leaves some entries twice.
            once = pl.col("digest").is_first_distinct()
            return entries.select("digest", *columns).filter(once).collect()

    def add(self, entries: pl.DataFrame) -> None:
        with replacing(self.folder / f"{os.urandom(8).hex()}.parquet") as scratch:
            entries.write_parquet(scratch, compression="lz4")

    def tidy(self) -> None:
        """Delete what killed runs left, and merge the smaller parts once there are many."""
        for scratch in self.folder.glob(f".*{PARTIAL}"):
            scratch.unlink()
        parts = sorted(self._parts(), key=lambda part: part.stat().st_size)
        if len(parts) > MAX_PARTS:
            smaller = parts[: len(parts) - MAX_PARTS // 2]
            self.add(pl.read_parquet(smaller, glob=False))
            with self._parts_lock():
                for part in smaller:
                    part.unlink()

    def _parts(self) -> list[Path]:
        return sorted(self.folder.glob("*.parquet"))

    def _parts_lock(self) -> BaseFileLock:
        return self.workspace.lock(f"vectors-{self.identity}")
