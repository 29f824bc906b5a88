"""What a log's values are, and which rows they leave out."""

from typing import Any

from twinbeat.core.errors import SettingsError
from twinbeat.data.kinds import Kind
from twinbeat.sources.cells import as_numbers
from twinbeat.sources.guessing.column_types import guess_kind
from twinbeat.sources.guessing.notation import guess_decimal
from twinbeat.sources.guessing.sample import Sample
from twinbeat.sources.guessing.spellings import is_among, spellings
from twinbeat.sources.source_settings import Column, Condition

MOST_RETURNED = 1_000_000


def guess_values(
    sample: Sample, value: Column, kind: Kind | None, unseen: str | None, notes: list[str]
) -> tuple[dict[str, Any], Kind]:
    """The settings that the `value` column needs, and the kind."""
    decimal, keep = guess_decimal(sample, [value]), []
    values = as_numbers(sample[value], decimal, sample.native_numbers).drop_nulls()
    if values.is_empty() and len(sample[value]):
        raise SettingsError(
            f"Column {value!r} holds no numbers. Give another --value, or --kind clicks."
        )
    if unseen is not None:
        keep.append(Condition(column=value, none_of=[mark := _unseen_mark(unseen)]))
        values = values if isinstance(mark, str) else values.filter(values != mark)
    is_open = kind is None and unseen is None
    kind = kind or guess_kind(values, spellings(str(value))[-1])
    if is_open and kind == "ratings" and (values == 0).sum() > len(values) / 2:
        raise SettingsError(
            f"Most ratings in column {value!r} are 0, which may mean seen but not rated. If it "
            "does, give --kind clicks to learn from every row, or --unseen 0 to learn from the "
            "rated rows only. If 0 is a rating, give --kind ratings."
        )
    if kind == "counts" and (values < 0).any() and is_among(value, ["quantity", "qty"]):
        notes.append(f"Rows with a negative {value} are taken for returns, which cancel purchases.")
        return {"decimal": decimal, "keep": keep, "min_value": -MOST_RETURNED}, kind
    return {"decimal": decimal, "keep": keep}, kind


def _unseen_mark(unseen: str) -> int | str:
    """As a number it also matches 0.0."""
    return int(unseen) if unseen.removeprefix("-").isdecimal() else unseen
