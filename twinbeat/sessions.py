"""Sessions as positions."""

import polars as pl

from twinbeat.rows import UNKNOWN


def number_sessions(events: pl.DataFrame) -> pl.Series:
    """Each distinct (user, session) gets a number, in order of first appearance."""
    if not events["session"].count():
        return pl.repeat(UNKNOWN, len(events), dtype=pl.Int32, eager=True).alias("session")
    in_session = pl.col("session").is_not_null()
    number = ((pl.col("first") == pl.col("row")) & in_session).cum_sum().cast(pl.Int32) - 1
    return (
        events.select("user", "session")
        .with_row_index("row")
        .with_columns(first=pl.col("row").min().over("user", "session"))
        .select(session=pl.when(in_session).then(number.gather("first")).otherwise(UNKNOWN))
        .to_series()
    )
