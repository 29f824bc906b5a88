"""What reading events and reading items share: casts, the user's filter, and faults."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.cells import (
    FIRST_IDS,
    ROUNDED,
    are_float_ids,
    as_numbers,
    as_text,
    id_text,
    known_text,
    without_missing,
    without_point,
)
from twinbeat.sources.formats import read_table
from twinbeat.sources.nested import LIST, OBJECT, shape_of, with_paths
from twinbeat.sources.partitions import partitions_of, with_partitions
from twinbeat.sources.source_settings import (
    Cell,
    Column,
    Condition,
    EventSource,
    ItemSource,
    Source,
    TimeColumns,
)
from twinbeat.sources.table import FileTable, places_of
from twinbeat.sources.text import refuse_long_fields
from twinbeat.sources.times import TIME, as_times, as_times_of_parts

MISSING_ID = "missing_id"
ROUNDED_ID = "rounded_id"
UNREADABLE_TIME = "unreadable_time"
FUTURE_TIME = "future_time"
UNREADABLE_VALUE = "unreadable_value"
VALUE_OUT_OF_RANGE = "value_out_of_range"
MALFORMED_ROW = "malformed_row"
FAULTS = (
    MISSING_ID,
    ROUNDED_ID,
    UNREADABLE_TIME,
    FUTURE_TIME,
    UNREADABLE_VALUE,
    VALUE_OUT_OF_RANGE,
    MALFORMED_ROW,
)

MAX_ID_BYTES = 4_096
_RAW_CHARACTERS = 2_000


class Records:
    """A file's rows, with expressions that cast its columns as its source says."""

    def __init__(
        self, table: FileTable, source: Source, expected: list[str], of_file: bool = False
    ) -> None:
        self.table = table
        self.source = source
        self.expected = expected
        self.of_file = of_file

    @staticmethod
    def read(
        file: Path, source: EventSource | ItemSource, columns: Iterable[Column | None]
    ) -> "Records":
        named = [*columns, *(condition.column for condition in source.keep)]
        expected = [column for column in named if isinstance(column, str)]
        folders = list(partitions_of(file))
        table = read_table(
            file, source, [name for name in expected if not places_of(name, folders)]
        )
        table = with_partitions(with_paths(table, expected, source.item), file)
        return Records(table, source, expected, of_file=True)

    def cast(
        self, column: Column | None, cast: Callable[[pl.Series], pl.Series], dtype: pl.DataType
    ) -> pl.Expr:
        if column is None:
            return pl.lit(None, dtype)

        def checked(cells: pl.Series) -> pl.Series:
            if cells.dtype == pl.String:
                refuse_long_fields(cells)
            return cast(cells)

        key = self.table.locate(column, self.expected)
        return pl.col(key).map_batches(checked, dtype, is_elementwise=True)

    def text(self, column: Column | None) -> pl.Expr:
        return self.cast(column, as_text, pl.String())

    def known_text(self, column: Column | None) -> pl.Expr:
        return self.cast(column, known_text, pl.String())

    def ids(self, column: Column | None) -> pl.Expr:
        return self.cast(column, self._id_reader(column), pl.String())

    def known_ids(self, column: Column | None) -> pl.Expr:
        read = self._id_reader(column)
        return self.cast(column, lambda cells: without_missing(read(cells)), pl.String())

    def _id_reader(self, column: Column | None) -> Callable[[pl.Series], pl.Series]:
        if column is not None and self.of_file:
            key = self.table.locate(column, self.expected)
            if shape := shape_of(self.table, int(key)):
                raise SourceError(
                    f"column {column!r} holds {shape}s, not ids; name a field of an object by "
                    f"its dotted path, such as '{column}.id'"
                )
            first = self.table.rows.head(FIRST_IDS).select(key)
            if are_float_ids(first.collect().to_series()):
                return lambda cells: without_point(id_text(cells))
        return id_text

    def rounded(self, *ids: str) -> pl.Expr:
        if not (self.of_file and self.table.may_have_exponents):
            return pl.lit(False)
        return pl.any_horizontal(pl.col(ids).str.contains(ROUNDED))

    def nested(self, *ids: str) -> pl.Expr:
        """For the odd object or list in a column of ids."""
        if not self.table.may_nest:
            return pl.lit(False)
        return pl.any_horizontal(pl.col(ids).str.contains(f"{OBJECT}|{LIST}"))

    def numbers(self, column: Column | None) -> pl.Expr:
        cast = partial(as_numbers, decimal=self.source.decimal, native=self.table.native_numbers)
        return self.cast(column, cast, pl.Float64())

    def times(self, columns: TimeColumns | None) -> pl.Expr:
        written: dict[str, Any] = {
            "time_format": self.source.time_format,
            "timezone": self.source.timezone,
        }
        if not isinstance(columns, list):
            return self.cast(columns, partial(as_times, **written), TIME)
        keys = dict.fromkeys(self.table.locate(column, self.expected) for column in columns)
        cast = partial(as_times_of_parts, **written)
        return pl.struct(*keys).map_batches(cast, TIME, is_elementwise=True)

    def collect(
        self, columns: dict[str, pl.Expr], faults: list[tuple[str, pl.Expr]]
    ) -> pl.DataFrame:
        """`record`, the `columns`, `filtered`, the first of the `faults` that holds, and `raw`."""
        # The filter cannot judge a row whose cells may have slipped, or a number it cannot read.
        kept = pl.all_horizontal(True, *map(self._passes, self.source.keep))
        filtered = ~pl.col("malformed") & ~pl.col("kept").fill_null(True)
        faults = [
            (MALFORMED_ROW, pl.col("malformed")),
            *faults,
            (UNREADABLE_VALUE, pl.col("kept").is_null()),
        ]
        names = pl.Enum(FAULTS)  # A byte for each row, where text takes sixteen.
        fault = pl.coalesce(pl.when(holds).then(pl.lit(name, names)) for name, holds in faults)
        records = (
            self.table.rows.select("malformed", **columns, kept=kept)
            .select(*columns, filtered=filtered, fault=pl.when(~filtered).then(fault))
            .collect(engine="streaming")
        )
        faulty = records["fault"].is_not_null().arg_true()
        reasons = raw = pl.Series(dtype=pl.String).clear(len(records))
        if len(faulty):
            rows = self.table.rows.with_row_index().filter(pl.col("index").is_in(faulty.implode()))
            texts = rows.select(self.table.raw.str.head(_RAW_CHARACTERS)).collect().to_series()
            reasons, raw = records["fault"].cast(pl.String), raw.scatter(faulty, texts)
        record = pl.int_range(1, pl.len() + 1, dtype=pl.Int64).alias("record")
        return records.select(record, *columns, "filtered", fault=reasons, raw=raw)

    def _passes(self, condition: Condition) -> pl.Expr:
        """Null where a number is needed and the cell holds something else."""
        column = condition.column
        text, number = self.text(column).fill_null(""), self.numbers(column)
        present = self.known_text(column).is_not_null()
        tests = []
        if condition.equals is not None:
            tests.append(self._is_among(column, [condition.equals]))
        if condition.one_of is not None:
            tests.append(self._is_among(column, condition.one_of))
        if condition.none_of is not None:
            tests.append(~self._is_among(column, condition.none_of))
        if condition.matching is not None:
            tests.append(text.str.contains(condition.matching))
        if condition.not_matching is not None:
            tests.append(~text.str.contains(condition.not_matching))
        if condition.present is not None:
            tests.append(present == condition.present)
        bounds = [
            (number.gt, condition.above),
            (number.lt, condition.below),
            (number.ge, condition.at_least),
            (number.le, condition.at_most),
        ]
        tests += [present & compare(bound) for compare, bound in bounds if bound is not None]
        return pl.all_horizontal(tests)

    def _is_among(self, column: Column, choices: list[Cell]) -> pl.Expr:
        text = self.text(column).fill_null("")
        tests = [text.is_in([choice for choice in choices if isinstance(choice, str)])]
        for choice in choices:
            if isinstance(choice, bool):
                spellings = (
                    ["true", "t", "yes", "y", "1"] if choice else ["false", "f", "no", "n", "0"]
                )
                tests.append(text.str.to_lowercase().is_in(spellings))
            elif not isinstance(choice, str):
                tests.append(self.numbers(column).eq_missing(choice))
        return pl.any_horizontal(tests)


def overlong(*ids: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(ids).str.len_bytes() > MAX_ID_BYTES)
