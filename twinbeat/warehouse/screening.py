"""The events and items gates: whether a file has too many faults, or would lose too much."""

import polars as pl

from twinbeat.core.gates import Verdict, judge
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.event_files import FAULTS
from twinbeat.warehouse.itemless import NO_ITEM, ordinary_rows
from twinbeat.warehouse.ledger import Role
from twinbeat.warehouse.losses import Loss

FAULTY = ~pl.col("filtered") & pl.col("fault").is_not_null()

FEWEST_ROWS = 100
"""Shares are taken of at least this many rows, so that one slip does not refuse a small file."""

_LOST_SHARE = "lost_share"
_FAULT_SHARES = {"faulty_share", "exact_faulty_share", *(f"{fault}_share" for fault in FAULTS)}
_CAUSES = {
    "missing_id": "neither user nor session",
    "rounded_id": "an id that a spreadsheet has rounded",
    "unreadable_time": "an unreadable time",
    "future_time": "a time in the future",
    "unreadable_value": "an unreadable value",
    "value_out_of_range": "a value out of range",
    "malformed_row": "cells that do not fit the file's layout",
}


def screen(
    workspace: BaseWorkspace,
    role: Role,
    subject: str,
    rows: pl.DataFrame,
    source: str | None = None,
    loss: Loss | None = None,
) -> Verdict:
    """With no `source`, the rows are compared with what is usual for all sources."""
    wanted = rows.height - int(rows["filtered"].sum())
    faulty, judged = _counted_faults(workspace, role, source, rows)
    faults, base = faulty["fault"], max(judged, FEWEST_ROWS)
    measures = {f"{fault}_share": int((faults == fault).sum()) / base for fault in FAULTS}
    measures["faulty_share"] = len(faults) / base
    measures["exact_faulty_share"] = len(faults) / max(judged, 1)
    measures["no_item_share"] = rows.select(NO_ITEM.sum()).item() / max(wanted, FEWEST_ROWS)
    measures[_LOST_SHARE] = loss.share if loss else 0.0
    measures["rows"] = wanted
    return judge(
        workspace.expectations, role, subject, measures, lambda: rows.filter(~pl.col("filtered"))
    )


def refusal(
    workspace: BaseWorkspace,
    role: Role,
    verdict: Verdict,
    rows: pl.DataFrame,
    source: str,
    loss: Loss,
) -> str:
    """The plain cause, the gate's reason and the remedy. It quotes no row: rows hold user ids."""
    if is_only_loss(verdict):
        return (
            f"It would leave {loss.left:,} of the {loss.held:,} {role} that its source holds. "
            f"{verdict.reason} Put back the missing rows or files, or correct `keep`. "
            "If the loss is meant, accept it with `twinbeat ingest --force`."
        )
    faulty, judged = _counted_faults(workspace, role, source, rows)
    of_faults = _FAULT_SHARES.intersection(check.measure for check in verdict.failures)
    cause = _cause(faulty, judged) if of_faults and faulty.height else ""
    faults = faulty.group_by("fault", maintain_order=True).agg(pl.len(), pl.first("record"))
    examples = [
        f"{count:,} with {fault}, first at record {record}"
        for fault, count, record in faults.iter_rows()
    ]
    found = f" Faulty rows: {'; '.join(examples)}." if examples else ""
    return f"{cause}{verdict.reason}{found} Correct the file, or its source in twinbeat.toml."


def is_only_loss(verdict: Verdict) -> bool:
    """Whether the gate refused for the source's loss, and for nothing else."""
    return {check.measure for check in verdict.failures} == {_LOST_SHARE}


def waive_loss(verdict: Verdict) -> Verdict:
    """The failed check stays in the verdict, as a warning."""
    return verdict.waiving([_LOST_SHARE])


def _counted_faults(
    workspace: BaseWorkspace, role: Role, source: str | None, rows: pl.DataFrame
) -> tuple[pl.DataFrame, int]:
    """The faulty rows that count against the file, and how many rows they are a share of."""
    judged = rows.height - int(rows["filtered"].sum())
    counts = FAULTY
    if role == "events" and rows["fault"].count():
        ordinary = ordinary_rows(workspace, source, rows)
        counts, judged = FAULTY & ~ordinary, judged - int(ordinary.sum())
    return rows.select("record", "item", "filtered", "fault").filter(counts), judged


def _cause(faulty: pl.DataFrame, judged: int) -> str:
    named = pl.col("fault").replace(_CAUSES)
    cause = pl.when(NO_ITEM).then(pl.lit("no item")).otherwise(named).alias("cause")
    causes = faulty.group_by(cause).len().sort("len", "cause", descending=True)
    parts = (
        f"{count:,} of {judged:,} rows {'has' if count == 1 else 'have'} {text}"
        for text, count in causes.iter_rows()
    )
    return f"{'; '.join(parts)}. "
