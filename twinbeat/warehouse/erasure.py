"""Deleting what the warehouse holds of every user who has a tombstone."""

import shutil

from pydantic import BaseModel

from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.warehouse.connection import (
    Connection,
    advance_revision,
    connect,
    opened,
    run,
    transaction,
)
from twinbeat.warehouse.event_rows import remove_events
from twinbeat.warehouse.inbox.forgotten import purge_inbox
from twinbeat.warehouse.inbox.segments import Segments
from twinbeat.warehouse.tombstones import Tombstones, tombstone_sessions


class ErasureReport(BaseModel, title="Erased"):
    users: int
    events: int
    quarantined: int


def erase(workspace: BaseWorkspace) -> ErasureReport:
    # A file that was read before the tombstone was laid is stored before the intake lock is free.
    with workspace.lock("intake"):
        with connect(workspace) as db, transaction(db):
            stones = Tombstones.read(db)
            report = _delete_rows(db, stones)
        purge_inbox(Segments(workspace.inbox), stones)
        _rewrite(workspace)
    return report


def _delete_rows(db: Connection, stones: Tombstones) -> ErasureReport:
    users = stones.cover(run(db, "ids/all", side="user")["id"]).arg_true().to_list()
    sessions = run(db, "forget/sessions", users=users)
    tombstone_sessions(db, stones, sessions["session"])
    doomed = run(db, "forget/events", users=users, sessions=sessions)
    events = remove_events(db, doomed, "forgotten", None)
    if users:
        run(db, "forget/blank_ids", users=users)
        advance_revision(db)
        run(db, "forget/move_horizon")
    faulty = stones.mark(run(db, "forget/quarantined"))
    theirs = faulty.filter("theirs")
    run(db, "forget/delete_quarantined", theirs=theirs)
    run(db, "forget/blank_quarantined", mentions=faulty.filter("mentions"))
    refusals = run(db, "forget/refusals").iter_rows()
    run(db, "forget/blank_refusals", files=[file for file, why in refusals if stones.are_in(why)])
    return ErasureReport(users=len(users), events=events, quarantined=theirs.height)


def _rewrite(workspace: BaseWorkspace) -> None:
    """DuckDB leaves deleted rows in its blocks, so the living ones are copied to a new file."""
    scratch = workspace.state / "rewriting"
    with workspace.lock("warehouse"):
        for leftover in (scratch, workspace.warehouse.with_suffix(".duckdb.tmp")):
            shutil.rmtree(leftover, ignore_errors=True)
        scratch.mkdir()
        try:
            with opened(workspace) as db:
                run(db, "forget/checkpoint")  # The old log must not be replayed on the new file.
                run(db, "forget/attach", path=str(scratch / "copy.duckdb"))
                run(db, "forget/copy")
                run(db, "forget/detach")
            (scratch / "copy.duckdb").replace(workspace.warehouse)
        finally:
            shutil.rmtree(scratch)
