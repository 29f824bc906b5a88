"""How a grid is written, and whether a supposed log is one."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.data.kinds import Kind
from twinbeat.sources import grid, names
from twinbeat.sources.cells import as_numbers, as_text
from twinbeat.sources.event_files import read_events
from twinbeat.sources.formats import reading
from twinbeat.sources.guessing.column_types import guess_kind
from twinbeat.sources.guessing.notation import guess_decimal
from twinbeat.sources.guessing.sample import Sample
from twinbeat.sources.source_settings import Column, Condition, EventSource, GridRows
from twinbeat.sources.table import fold, is_unnamed, listing

GRID_HINT = (
    "It looks like a grid: if so, give --rows users (a row for each user) or --rows items instead."
)
_NUMBER = r"^-?[\d.,]+$"
_EXPONENT = r"^[\d.,-]+[eE][+-]?\d+$"
_LETTER = r"\p{L}"


def looks_like_grid(sample: Sample) -> bool:
    """Labels that do not repeat, and then columns of numbers."""
    if len(sample.cells) < 3:
        return False
    labels, *columns = (as_text(cells[not sample.source.header :]) for cells in sample.cells)
    text = pl.concat(columns).drop_nulls()
    fitting = text.is_in(grid.UNSEEN) | text.str.contains(_NUMBER)
    return labels.drop_nulls().is_unique().all() and fitting.sum() > 0.7 * len(text)


def refuse_doubtful_header(sample: Sample, rows: GridRows, header: bool | None) -> None:
    """An unfamiliar label and then numbers may be the first row of values."""
    corner, *tops = (
        "?" if is_unnamed(name, place) else name
        for place, name in enumerate(sample.names)
        if name not in sample.partitions
    )
    are_values = all(top in grid.UNSEEN or re.fullmatch(_NUMBER, top) for top in tops)
    is_doubtful = tops and are_values and corner != "?" and not grid.is_corner(corner, rows)
    if header is False or (header is None and is_doubtful):
        raise SettingsError(
            f"A grid needs a first row with an id above each column. If {sample.source.path} "
            "has one, give --header; if not, add one."
        )


def guess_grid(
    sample: Sample,
    rows: GridRows,
    unseen: str | None,
    given: Mapping[str, Column | None],
    kind: Kind | None,
    notes: list[str],
) -> tuple[EventSource, Kind, pl.Series]:
    """The source, its kind and its items."""
    side = rows.removesuffix("s")
    if others := [role for role, column in given.items() if column and role != side]:
        raise SettingsError(f"A grid with --rows {rows} has no --{others[0]} column.")
    settings: dict[str, Any] = sample.settings() | {
        "rows": rows,
        "unseen": [] if unseen is None else [unseen],
        side: sample.chosen(given[side], f"--{side}"),
    }
    with reading(sample.file):
        table = grid.read_grid(sample.file, EventSource(**settings), "ratings", guessing=True)
        cells = table.rows.select(user="0", item="1", value="2", row="row").collect()
    if 2 * cells[side].n_unique() < cells["row"].n_unique():
        raise SettingsError(
            f"The labels of the rows of {sample.source.path} repeat, as in a log. "
            f"Leave out --rows, or name the column of labels with --{side}."
        )
    settings["keep"] = _without_summaries(cells, notes)
    for condition in settings["keep"]:
        cells = cells.filter(~pl.col(condition.column).is_in(condition.none_of))
    as_log = Sample(sample.source, sample.file, ["value"], [cells["value"]], table.native_numbers)
    settings["decimal"] = guess_decimal(as_log, ["value"])
    values = as_numbers(cells["value"], settings["decimal"], table.native_numbers).drop_nulls()
    if values.is_empty():
        raise SettingsError(f"The grid in {sample.source.path} holds no numbers.")
    across = "item" if rows == "users" else "user"
    if worded := _columns_of_words(cells, across):
        if given[side] is None and not cells[side].str.contains(_LETTER).any():
            raise SettingsError(
                f"The rows of {sample.source.path} may be labelled by its first column, or by "
                f"{listing(worded)}. Name the column of labels with --{side}."
            )
        settings["keep"].append(Condition(column=across, none_of=worded))
        notes.append(f"`keep` leaves out {listing(worded)}, which holds words and no values.")
    kind = kind or guess_kind(values.filter(values != 0), "")
    if kind == "ratings" and unseen is None and values.min() == 0:
        raise SettingsError(
            f"A 0 in {sample.source.path} may be a rating, or mean unseen. "
            "Give --unseen 0, or --unseen '?' to keep zeros as ratings."
        )
    source = EventSource(**settings)
    read_events(sample.file, source, kind)  # So that repeated labels are refused now.
    return source, kind, cells["item"]


def _columns_of_words(cells: pl.DataFrame, across: str) -> list[Any]:
    """Such as names or remarks. One word alone is more likely a slip, for the quarantine."""
    value = pl.col("value")
    is_word = value.str.contains(_LETTER) & ~value.str.contains(rf"{_EXPONENT}|{grid.ERROR}")
    all_words = is_word.all() & (pl.len() > 1)
    columns = cells.drop_nulls([across, "value"]).group_by(across, maintain_order=True)
    return columns.agg(all_words).filter("value")[across].to_list()


def _without_summaries(cells: pl.DataFrame, notes: list[str]) -> list[Condition]:
    conditions = []
    for role in ("user", "item"):
        labels = cells[role].drop_nulls().unique(maintain_order=True)
        if summaries := [label for label in labels if fold(label) in names.SUMMARY]:
            conditions.append(Condition(column=role, none_of=summaries))
            notes.append(f"`keep` leaves out {listing(summaries)}, as a summary and no {role}.")
    return conditions
