"""The events and items gates: whether too many of a file's rows are faulty."""

import polars as pl

from twinbeat.gates import Verdict, judge
from twinbeat.sources.events import FAULTS
from twinbeat.warehouse.ledger import Role
from twinbeat.workspace import Workspace

FAULTY = ~pl.col("filtered") & pl.col("fault").is_not_null()

FEWEST_ROWS = 100
"""Shares are taken of at least this many rows, so that one slip does not refuse a small file."""


def screen(workspace: Workspace, role: Role, subject: str, rows: pl.DataFrame) -> Verdict:
    wanted = rows.height - int(rows["filtered"].sum())
    faults = rows.lazy().filter(FAULTY).select("fault").collect().to_series()
    base = max(wanted, FEWEST_ROWS)
    measures = {f"{fault}_share": int((faults == fault).sum()) / base for fault in FAULTS}
    measures["faulty_share"] = len(faults) / base
    measures["exact_faulty_share"] = len(faults) / max(wanted, 1)
    measures["rows"] = wanted
    return judge(workspace, role, subject, measures, lambda: rows.filter(~pl.col("filtered")))


def refusal(verdict: Verdict, rows: pl.DataFrame) -> str:
    """The gate's reason, and where to look. It quotes no row, as rows hold user ids."""
    faults = rows.filter(FAULTY).group_by("fault", maintain_order=True)
    examples = [
        f"{count:,} with {fault}, first at record {record}"
        for fault, count, record in faults.agg(pl.len(), pl.first("record")).iter_rows()
    ]
    found = f" Faulty rows: {'; '.join(examples)}." if examples else ""
    return f"{verdict.reason}{found} Correct the file, or its source in twinbeat.toml."
