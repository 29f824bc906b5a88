"""The statements that could describe a cluster, such as "city Paris", and whom each holds for."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from twinbeat.analysis.findings import Form
from twinbeat.core.rows import Doubles, Mask

FEWEST_HOLDERS = 5
CUTS = (0.2, 1 / 3, 0.5, 2 / 3, 0.8)
"""The quantiles at which a number is cut."""
RADII = (0.1, 0.3, 1.0)
"""As shares of the spread of all the points, so that they suit a town as well as a continent."""
MOST_PLACES = 40
EARTH_KM = 6371


class Candidates(NamedTuple):
    column: str
    form: Form
    labels: list[str]
    holders: csr_array
    """A row for each label, with a 1 at each position for which it holds."""


def candidates_of(
    attributes: pl.DataFrame, types: Mapping[str, str], user_ids: pl.Series
) -> Iterator[Candidates]:
    """The plainest come first: a city's name says more than its coordinates."""

    def columns(*wanted: str) -> list[pl.Series]:
        return [column for column in attributes if types[column.name] in wanted]

    for column in columns("category", "tags"):
        yield _values(column, user_ids)
    for column in columns("text"):
        words = column.cast(pl.String).str.to_lowercase().str.extract_all(r"[^\W\d_]{3,}")
        found, holders = _holders(words)
        yield Candidates(column.name, "word", [f'"{w}" in {column.name}' for w in found], holders)
    for latitude, longitude in zip(columns("latitude"), columns("longitude"), strict=False):
        yield _places(latitude, longitude)
    yield from map(ranges, columns("number"))


def ranges(column: pl.Series) -> Candidates:
    numbers, masks = column.cast(pl.Float64).to_numpy(), {}
    known = numbers[np.isfinite(numbers)]
    for cut in np.unique(np.quantile(known, CUTS, method="lower")) if len(known) else ():
        shown = np.format_float_positional(cut, trim="-")
        masks[f"{column.name} up to {shown}"] = numbers <= cut
        masks[f"{column.name} above {shown}"] = numbers > cut
    return _of_masks(column.name, "range", masks, len(column))


def _values(column: pl.Series, user_ids: pl.Series) -> Candidates:
    """A column such as `seller` may hold user ids, and these labels go into artifacts."""
    values, holders = _holders(column)
    private = 2 * int(values.is_in(user_ids.drop_nulls().implode()).sum()) > len(values)
    labels = [f"one {column.name}" if private else f"{column.name} {value}" for value in values]
    return Candidates(column.name, "value", labels, holders)


def _holders(column: pl.Series) -> tuple[pl.Series, csr_array]:
    value = pl.col("value")
    long = pl.DataFrame({"value": column}).with_row_index()
    if column.dtype.is_nested():
        long = long.explode("value", empty_as_null=True)
    long = long.with_columns(value.cast(pl.String)).drop_nulls().unique()
    long = long.filter(pl.len().over(value) >= FEWEST_HOLDERS)
    values = long["value"].unique().sort()
    entries = long["value"].rank("dense").to_numpy().astype(np.int64) - 1, long["index"].to_numpy()
    return values, csr_array((np.ones(len(long)), entries), shape=(len(values), len(column)))


def _places(latitude: pl.Series, longitude: pl.Series) -> Candidates:
    """Circles around the busiest spots. They ignore the clusters, or the test would be biased."""
    north, east = (np.radians(each.cast(pl.Float64).to_numpy()) for each in (latitude, longitude))
    points = EARTH_KM * np.column_stack(
        [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    )
    known, masks = np.isfinite(points).all(axis=1), {}
    spread = np.sqrt(points[known].var(axis=0).sum()) if known.any() else 0
    for radius in (float(f"{share * spread:.1g}") for share in RADII if spread):
        left = known.copy()
        for _ in range(MOST_PLACES):
            if left.sum() < FEWEST_HOLDERS:
                break
            x, y, z = centre = _busiest_spot(points[left], radius)
            near = np.linalg.norm(points - centre, axis=1) <= radius
            degrees = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
            places = 2 if radius >= 10 else 4
            masks[f"within {radius:g} km of {', '.join(f'{d:.{places}f}' for d in degrees)}"] = near
            left &= ~near
    return _of_masks("place", "place", masks, len(points))


def _busiest_spot(points: Doubles, radius: float) -> Doubles:
    cells = pl.DataFrame(np.floor(points / radius), ["x", "y", "z"], orient="row")
    busiest = cells.select(pl.len().over("x", "y", "z").arg_max()).item()
    centre: Doubles = points[np.linalg.norm(points - points[busiest], axis=1) <= radius].mean(
        axis=0
    )
    return centre


def _of_masks(column: str, form: Form, masks: Mapping[str, Mask], size: int) -> Candidates:
    table = np.array(list(masks.values()), np.bool_).reshape(len(masks), size)
    return Candidates(column, form, list(masks), csr_array(table).astype(np.float64))


def tastes(cells: pl.DataFrame, n_users: int, found: Mapping[str, Mask], column: str) -> Candidates:
    """For each statement about items, the users who give most of their volume to such items."""
    users, items, volume = (cells[name].to_numpy() for name in ("user", "item", "volume"))
    totals = np.bincount(users, volume, n_users)
    masks = {
        f"a taste for {label}": 2 * np.bincount(users, volume * holds[items], n_users) > totals
        for label, holds in found.items()
    }
    return _of_masks(column, "taste", masks, n_users)
