"""Copying a snapshot out of the warehouse, and the gate that it must pass."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from twinbeat.core.gates import Verdict, judge
from twinbeat.core.storage import building, read_expendable, write_json
from twinbeat.data.event_log import arrange, event_columns
from twinbeat.data.user_logs import marks_of
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.item_files import attribute_schema
from twinbeat.sources.pretrained.columns import EncodedColumn
from twinbeat.warehouse.connection import Connection, connect, run, scalar
from twinbeat.warehouse.placeholders import unknown_placeholders
from twinbeat.warehouse.snapshot import FORMAT, Snapshot, SnapshotInfo


def read_attribute(workspace: BaseWorkspace, name: str) -> pl.Series:
    """A column of the catalogue, over all its versions."""
    column_type = workspace.settings.column_types[name]
    with connect(workspace) as db:
        return _attributes(db, {name: column_type}).to_series()


def take_snapshot(workspace: BaseWorkspace, encoded: Sequence[EncodedColumn] = ()) -> Path:
    """The folder of a snapshot of the warehouse as it is now. One that exists is not made again."""
    settings = workspace.settings
    column_types = settings.column_types
    # An image can change while the warehouse does not.
    fingerprints = [column.fingerprint for column in encoded]
    ordered = [source.name for source in settings.events if source.ordered]
    has_catalogue = bool(settings.items)
    with connect(workspace) as db:
        revision = run(db, "warehouse/revision").row(0, named=True)
        shape = [FORMAT, revision["stamp"], settings.kind, column_types, ordered, has_catalogue]
        shape.append(settings.event_types().model_dump())
        digest = hashlib.sha256(json.dumps(shape + fingerprints).encode()).hexdigest()
        folder = workspace.snapshots / f"{revision['revision']:06}-{digest[:12]}"
        if folder.is_dir():
            return folder
        events = run(db, "snapshot/events", placeholders=unknown_placeholders(db))
        readings, stored = (
            run(db, "snapshot/readings", ordered=ordered),
            scalar(db, "snapshot/stored"),
        )
        versions = run(db, "snapshot/versions")
        tables = {"attributes": _attributes(db, column_types)} if column_types else {}
        users, items = (run(db, "ids/all", side=side) for side in ("user", "item"))
        removed, inbox = scalar(db, "events/removed"), scalar(db, "inbox/taken")

    of_reading = readings.select(pl.col("source", "ordered").gather(events["reading"]))
    # A batch of posts has an order, though a reading of a file may have none.
    batch = pl.when(pl.col("source").is_null()).then(-1 - pl.col("serial")).otherwise("reading")
    events = events.hstack(of_reading).with_columns(batch=batch)
    events, types = arrange(events, settings.kind, settings.event_types())
    for column in encoded:
        vectors = column.vectors(tables["attributes"][column.column])
        tables["attributes"] = tables["attributes"].with_columns(vectors)
    info = SnapshotInfo(
        **revision,
        kind=settings.kind,
        column_types=column_types | {column.name: "vector" for column in encoded},
        events=stored,
        users=users.height,
        items=items.height,
        removed=removed,
        inbox=inbox,
        has_catalogue=has_catalogue,
        types=types,
        last_serial=events.select(pl.max("serial").fill_null(-1)).item(),
        newest_time=events.select(pl.max("time")).item(),
    )
    tables |= {"users": users, "items": items, "versions": versions, "marks": marks_of(events)}
    with building(folder) as scratch:
        for name, cells in event_columns(events).items():
            np.save(scratch / f"{name}.npy", cells.to_numpy())
        for name, table in tables.items():
            table.write_parquet(scratch / f"{name}.parquet", compression="lz4")
        write_json(scratch / "info.json", info.model_dump())
    return folder


def _attributes(db: Connection, column_types: Mapping[str, str]) -> pl.DataFrame:
    # A column at a time, because DuckDB would take `Size` and `size` for one name.
    structures = (
        {name: _json_type(type_)} for name, type_ in attribute_schema(column_types).items()
    )
    columns = (run(db, "snapshot/attributes", structure=json.dumps(each)) for each in structures)
    return pl.DataFrame([column.unnest("attributes").to_series() for column in columns])


def _json_type(dtype: object) -> object:
    if isinstance(dtype, pl.List):
        return [_json_type(dtype.inner)]
    return "DOUBLE" if dtype == pl.Float64 else "VARCHAR"


def check_snapshot(workspace: BaseWorkspace, folder: Path) -> Verdict:
    """Compare with the last snapshot that passed, which is remembered outside the warehouse."""
    snapshot, memory = Snapshot(folder), workspace.state / "last-snapshot.json"
    info = snapshot.info
    with workspace.lock("snapshot-gate"):
        last = SnapshotInfo.model_validate(read_expendable(memory, info))
        with connect(workspace) as db:
            related = all(scalar(db, "warehouse/has_stamp", stamp=s.stamp) for s in (info, last))
        # A retrain may bring its snapshot after a refresh has passed a later one.
        late = related and info.revision < last.revision
        older, newer = (info, last) if late else (last, info)
        explained = max(newer.removed - older.removed, 0)
        measures = {
            "events": info.events,
            "unexplained_loss": max(older.events - explained - newer.events, 0),
            "warehouse_replaced": int(info.warehouse != last.warehouse),
            "warehouse_rolled_back": int(info.warehouse == last.warehouse and not related),
        }
        verdict = judge(workspace.expectations, "snapshot", f"snapshot {snapshot.name}", measures)
        if verdict.passed and not late:
            write_json(memory, info.model_dump())
    return verdict
