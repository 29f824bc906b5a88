"""The log in partitions by visitor. Work on it is a map over those, and a small reduce."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from twinbeat.core.bundles import Pieces, map_bundle, write_bundle
from twinbeat.core.rows import UNKNOWN, Arrays, Offsets, Positions
from twinbeat.core.state import flatten, restore
from twinbeat.core.storage import building
from twinbeat.core.workers import distribute, require_shared
from twinbeat.data.dataset import Standards
from twinbeat.data.event_log import Conventions, arrange, events_of, marks_of
from twinbeat.data.events import Events, sequence
from twinbeat.data.kinds import Kind
from twinbeat.data.logs import Logs, is_constant
from twinbeat.data.window import Window

ROWS = pl.Schema(
    {
        "visitor": pl.Int64,
        **dict.fromkeys(("user", "item"), pl.Int32),
        **dict.fromkeys(("time", "value"), pl.Float64),
        **dict.fromkeys(("session", "type", "event_id"), pl.String),
        "serial": pl.Int64,
        "reading": pl.Int32,
    }
)


def deal_out(batches: Iterable[pl.DataFrame], bounds: Offsets, snapshot: Path) -> None:
    """Each row goes to the folder of its visitor's range. `bounds` are where ranges begin."""
    for number, batch in enumerate(batches):
        batch = batch.with_columns(part=bounds.searchsorted(batch["visitor"].to_numpy(), "right"))
        for (part,), rows in batch.partition_by("part", as_dict=True, include_key=False).items():
            (folder := snapshot / "rows" / str(part)).mkdir(parents=True, exist_ok=True)
            rows.write_ipc(folder / f"{number:06}.arrow", compression="lz4")


@dataclass(frozen=True)
class Partitioner:
    """Turns the rows that were dealt out into a snapshot's partitions and its window."""

    snapshot: Path
    kind: Kind
    conventions: Conventions
    window: Window
    readings: pl.DataFrame

    def arrange_all(self) -> None:
        parts = sorted(self.snapshot.glob("rows/*"), key=lambda part: int(part.name))
        jobs = enumerate([sorted(part.iterdir()) for part in parts] or [[]])
        _write_window(
            distribute("Arrange partitions", self._arrange, jobs), self.snapshot / "window"
        )
        shutil.rmtree(self.snapshot / "rows")

    def _arrange(self, job: tuple[int, list[Path]]) -> Path:
        """Returns where its share of the window is."""
        require_shared(self.snapshot)
        number, files = job
        rows = (
            pl.concat(pl.read_ipc(file.read_bytes()) for file in files)
            if files
            else ROWS.to_frame()
        )
        rows = rows.hstack(self.readings.select(pl.all().gather(rows["reading"])))
        # A batch of posts has an order, though a reading of a file may have none.
        batch = pl.when(pl.col("source").is_null()).then(-1 - pl.col("serial")).otherwise("reading")
        rows = arrange(rows.with_columns(batch=batch), self.kind, self.conventions)
        events, visitors = events_of(rows), rows["visitor"].to_numpy()
        share = self.snapshot / "rows" / f"window-{number}"
        logs = Logs.of(visitors, events, marks_of(rows))
        _write(self.snapshot / "partitions" / f"{number:05}", logs)
        _write(share, events[self.window.holds(events.time, visitors)])
        return share


def _write(folder: Path, state: object) -> None:
    """A worker may be asked again for what it, or one that died, has done."""
    with building(folder) as scratch:
        write_bundle(scratch / "arrays", flatten(state))


def read_partition(folder: Path) -> Logs:
    return restore(Logs, map_bundle(folder / "arrays"))


def _write_window(shares: list[Path], folder: Path) -> None:
    """A column at a time, so that only a few are ever in memory."""

    def joined(name: str) -> NDArray[Any]:
        return np.concatenate([map_bundle(share / "arrays")[name] for share in shares])

    def sessions() -> Positions:
        parts, first = [map_bundle(share / "arrays")["session"] for share in shares], 0
        for number, own in enumerate(parts):
            parts[number] = np.where(own < 0, own, own + np.int32(first))
            first += int(own.max(initial=-1)) + 1
        return _by_first_appearance(np.concatenate(parts)[order], first)

    order = np.argsort(np.where(joined("ordered"), joined("serial"), -1), kind="stable")
    order = order[sequence(*(joined(name)[order] for name in ("user", "item", "time", "ordered")))]

    def read(name: str) -> list[NDArray[Any]]:
        return [sessions() if name == "session" else joined(name)[order]]

    first = map_bundle(shares[0] / "arrays")
    names = (field.name for field in fields(Events))
    write_bundle(folder, {n: Pieces(first[n].dtype, len(order), partial(read, n)) for n in names})


def _by_first_appearance(numbers: Positions, count: int) -> Positions:
    firsts = np.full(count + 1, len(numbers), np.int32)
    firsts[numbers[::-1]] = np.arange(len(numbers), dtype=np.int32)[::-1]
    renamed = np.full(count + 1, UNKNOWN, np.int32)
    renamed[np.argsort(firsts[:count], kind="stable")] = np.arange(count)
    return renamed[numbers]


def write_logs(partitions: list[Path], kind: Kind, standards: Standards, folder: Path) -> Logs:
    """The partitions end to end, each `summed`."""
    sums = distribute("Sum up histories", partial(_sums, kind, standards), partitions)
    sizes = [len(read_partition(partition)) for partition in partitions]

    def parts() -> Iterator[Logs]:
        for logs, own in zip(map(read_partition, partitions), sums, strict=True):
            yield replace(logs, columns=logs.columns | own)

    def starts() -> Iterator[NDArray[Any]]:
        for part, first in zip(parts(), np.cumsum([0, *sizes]), strict=False):
            yield part.starts[:-1] + first
        yield np.array([sum(sizes)])

    heads = [{name: own[:2].copy() for name, own in part.columns.items()} for part in parts()]

    def column(name: str) -> NDArray[Any] | Pieces:
        if is_constant([head[name] for head in heads]):
            return heads[0][name]
        return Pieces(heads[0][name].dtype, sum(sizes), lambda: (p.column(name) for p in parts()))

    height, wide = sum(len(part.visitors) for part in parts()), np.dtype(np.int64)
    flat = {
        "visitors": Pieces(wide, height, lambda: (part.visitors for part in parts())),
        "starts": Pieces(wide, height + 1, starts),
        "columns": list(heads[0]),
        **{f"columns.{number}": column(name) for number, name in enumerate(heads[0])},
    }
    write_bundle(folder, flat)
    return restore(Logs, map_bundle(folder))


def _sums(kind: Kind, standards: Standards, partition: Path) -> Arrays:
    logs = read_partition(partition)
    summed = logs.summed(kind, standards).columns
    return {name: summed[name] for name in summed if name not in logs.columns}
