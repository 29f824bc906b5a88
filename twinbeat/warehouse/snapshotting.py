"""Copying a snapshot out of the warehouse: all of it, or what came after another."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from twinbeat.core.storage import building, write_json
from twinbeat.data.event_log import Conventions
from twinbeat.data.window import Window
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.input_settings import InputSettings
from twinbeat.sources.item_files import attribute_schema
from twinbeat.sources.pretrained.columns import EncodedColumn
from twinbeat.warehouse.connection import Connection, connect, run, scalar, stream
from twinbeat.warehouse.partitions import Partitioner, deal_out
from twinbeat.warehouse.placeholders import unknown_placeholders
from twinbeat.warehouse.snapshot import FORMAT, SnapshotInfo, short_digest

EVENTS_A_PARTITION = 1_000_000
SAMPLE_A_PARTITION = 100
"""Events, from which the ranges of visitors are cut."""
SMALLEST_BASE = 250_000
"""A smaller log is read whole as quickly, and a few rows could change what is usual in it."""
CHANGED_SHARE, MOST_CHANGES = 0.1, 2_000_000
"""Past either, the rows that were added to a base are folded into a new one."""
_COUNTS = pl.Schema({"source": pl.String, "type": pl.String, "rows": pl.Int64, "filled": pl.Int64})
_NOTHING = {"last_serial": -1, "events": 0, "users": 0, "items": 0, "versions": 0, "counts": []}


def read_attribute(workspace: BaseWorkspace, name: str) -> pl.Series:
    """A column of the catalogue, over all its versions."""
    column_type = workspace.settings.column_types[name]
    with connect(workspace) as db:
        return _attributes(db, {name: column_type}).to_series()


def take_snapshot(
    workspace: BaseWorkspace,
    encoded: Sequence[EncodedColumn] = (),
    after: SnapshotInfo | None = None,
) -> Path:
    """The folder of a snapshot of the warehouse as it is now. One that exists is not made again.

    If a few rows have been added `after` that snapshot, and no more has changed, it has only those.
    """
    settings = workspace.settings
    ordered = [source.name for source in settings.events if source.ordered]
    with ExitStack() as unfinished:
        with connect(workspace) as db:
            placeholders = pl.DataFrame({"id": unknown_placeholders(db)}, {"id": pl.String})
            missing = sorted(run(db, "ids/find", side="item", wanted=placeholders)["position"])
            info = _outline(db, settings, encoded, ordered, missing)
            source = _Source(db, settings, run(db, "snapshot/readings", ordered=ordered), missing)
            if after and (increment := source.increment(info, after, encoded)):
                earlier, name = after, f"{info.name}+{after.name}"
            else:
                earlier, name, increment = info.model_copy(update=_NOTHING), info.name, None
            if (folder := workspace.snapshots / name).is_dir():
                return folder
            info = increment or source.whole(info, earlier)
            scratch = unfinished.enter_context(building(folder))
            tables = source.copy_out(info, earlier, scratch)
        _finish(scratch, info, source.readings, tables, encoded)
    return folder


def _outline(
    db: Connection,
    settings: InputSettings,
    encoded: Sequence[EncodedColumn],
    ordered: list[str],
    missing: list[int],
) -> SnapshotInfo:
    """All that can be told without reading events."""
    types = settings.column_types | {column.name: "vector" for column in encoded}
    reading = settings.kind, settings.event_types().model_dump(), ordered, missing, settings.window
    # Marks are hashes that another version of Polars may change.
    shape = FORMAT, pl.__version__, *reading, types, bool(settings.items)
    return SnapshotInfo(
        **run(db, "warehouse/revision").row(0, named=True),
        **run(db, "snapshot/stored").row(0, named=True),
        kind=settings.kind,
        column_types=types,
        users=scalar(db, "ids/count", side="user"),
        items=scalar(db, "ids/count", side="item"),
        removed=scalar(db, "events/removed"),
        inbox=scalar(db, "inbox/taken"),
        has_catalogue=bool(settings.items),
        shape=short_digest(*shape, run(db, "forget/horizon")["revision"].item()),
        # An image can change while the warehouse does not.
        fingerprints=[column.fingerprint() for column in encoded],
        last_serial=-1,
        newest_time=None,
    )


@dataclass(frozen=True)
class _Source:
    db: Connection
    settings: InputSettings
    readings: pl.DataFrame
    missing: list[int]
    """The items that are only placeholders."""

    def whole(self, outline: SnapshotInfo, nothing: SnapshotInfo) -> SnapshotInfo:
        info, window = self._counted(outline, nothing), Window()
        if info.events > self.settings.window:
            minutes, counts = (own.to_numpy() for own in run(self.db, "snapshot/minutes"))
            window = Window.of(minutes, counts, self.settings.window)
        base = {"window": window, "base_rows": info.events + info.versions}
        return info.model_copy(update=base)

    def increment(
        self, outline: SnapshotInfo, earlier: SnapshotInfo, encoded: Sequence[EncodedColumn]
    ) -> SnapshotInfo | None:
        """None unless rows were only added, are few, and leave the others' meaning as it was."""
        base = earlier.base_rows
        changes = outline.events + outline.versions - base
        if not (
            (outline.shape, outline.removed) == (earlier.shape, earlier.removed)
            and base >= SMALLEST_BASE
            and changes <= min(CHANGED_SHARE * base, MOST_CHANGES)
            and scalar(self.db, "warehouse/has_stamp", stamp=earlier.stamp)
            and [column.fingerprint(earlier.versions) for column in encoded] == earlier.fingerprints
        ):
            return None
        info = self._counted(outline, earlier)
        if (info.types.usual, info.sessionless) != (earlier.types.usual, earlier.sessionless):
            return None
        kept = {"window": earlier.window, "base_rows": base, "after": earlier.name}
        return info.model_copy(update=kept)

    def copy_out(
        self, info: SnapshotInfo, earlier: SnapshotInfo, folder: Path
    ) -> dict[str, pl.DataFrame]:
        """Write the events that came after `earlier` to `folder`, and return the other tables."""
        db, types = self.db, self.settings.column_types
        events = partial(
            stream, db, "snapshot/events", after=earlier.last_serial, missing=self.missing
        )
        bounds = np.zeros(0, np.int64)
        if (parts := (info.events - earlier.events) // EVENTS_A_PARTITION + 1) > 1:
            drawn = [
                rows["visitor"] for rows in events(step=EVENTS_A_PARTITION // SAMPLE_A_PARTITION)
            ]
            visitors = np.sort(np.concatenate([bounds, *drawn]))
            bounds = visitors[:: len(visitors) // parts + 1][1:]
        deal_out(events(step=1), bounds, folder)
        return {
            "versions": run(db, "snapshot/versions", after=earlier.versions),
            "users": run(db, "ids/after", side="user", first=earlier.users),
            "items": run(db, "ids/after", side="item", first=earlier.items),
            **({"attributes": _attributes(db, types, earlier.versions)} if types else {}),
        }

    def _counted(self, outline: SnapshotInfo, earlier: SnapshotInfo) -> SnapshotInfo:
        new = run(self.db, "snapshot/counts", after=earlier.last_serial, missing=self.missing)
        new = new.with_columns(self.readings["source"].gather(new["reading"]))
        counts = pl.concat(
            [pl.DataFrame(earlier.counts, _COUNTS, orient="row"), new[list(_COUNTS)]]
        )
        counts = counts.group_by("source", "type").sum().sort("source", "type")
        types, sessionless = Conventions.of(counts, self.settings.event_types())
        times = [*new["newest_time"].drop_nulls(), *filter(None, [earlier.newest_time])]
        found = {
            "types": types,
            "sessionless": sessionless,
            "counts": counts.rows(),
            "last_serial": max([earlier.last_serial, *new["last_serial"]]),
            "newest_time": max(times, default=None),
        }
        return outline.model_copy(update=found)


def _finish(
    folder: Path,
    info: SnapshotInfo,
    readings: pl.DataFrame,
    tables: dict[str, pl.DataFrame],
    encoded: Sequence[EncodedColumn],
) -> None:
    """From the rows that were copied out, once the warehouse is free for others again."""
    for column in encoded:
        vectors = column.vectors(tables["attributes"][column.column])
        tables["attributes"] = tables["attributes"].with_columns(vectors)
    for name, table in tables.items():
        table.write_parquet(folder / f"{name}.parquet", compression="lz4")
    window = Window() if info.after else info.window
    conventions = Conventions(info.types, info.sessionless)
    Partitioner(folder, info.kind, conventions, window, readings).arrange_all()
    write_json(folder / "info.json", info.model_dump())


def _attributes(db: Connection, column_types: Mapping[str, str], after: int = 0) -> pl.DataFrame:
    # A column at a time, because DuckDB would take `Size` and `size` for one name.
    structures = (
        {name: _json_type(type_)} for name, type_ in attribute_schema(column_types).items()
    )
    columns = (
        run(db, "snapshot/attributes", structure=json.dumps(each), after=after)
        for each in structures
    )
    return pl.DataFrame([column.unnest("attributes").to_series() for column in columns])


def _json_type(dtype: object) -> object:
    if isinstance(dtype, pl.List):
        return [_json_type(dtype.inner)]
    return "DOUBLE" if dtype == pl.Float64 else "VARCHAR"
