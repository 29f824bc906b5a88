"""One `keep` condition at a time, for rules that need more than whether a row passed them all."""

from typing import NamedTuple

import polars as pl

from twinbeat.sources.records import Records
from twinbeat.sources.source_settings import Condition


class Outcome(NamedTuple):
    """Of one condition, row for row."""

    column: str
    passes: pl.Series
    """Null where the cell cannot be judged, as text that is compared with a number."""
    filled: pl.Series


def outcome_of(records: Records, condition: Condition) -> Outcome:
    source = records.source.model_copy(update={"keep": [condition]})
    alone = Records(records.table, source, records.expected)
    rows = alone.collect({"filled": alone.known_text(condition.column).is_not_null()}, [])
    passes = rows.select(pl.when(pl.col("fault").is_null()).then(~pl.col("filtered")))
    return Outcome(str(condition.column), passes.to_series(), rows["filled"])
