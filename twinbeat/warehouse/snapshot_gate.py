"""The gate that a snapshot must pass."""

from pathlib import Path

from twinbeat.core.gates import Verdict, judge
from twinbeat.core.storage import read_expendable, write_json
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.warehouse.connection import connect, scalar
from twinbeat.warehouse.snapshot import Snapshot, SnapshotInfo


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
