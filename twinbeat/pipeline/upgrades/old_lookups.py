"""A release's lookups and neighbours, as formats 1 to 3 stored them."""

import json

import numpy as np

from twinbeat.core.ids import IdMap, Ids, Texts
from twinbeat.core.rows import Rows
from twinbeat.core.state import Flat, flatten, restore
from twinbeat.data.clock import SECONDS_A_DAY, Clock
from twinbeat.data.dataset import Standards
from twinbeat.data.eligibility import Availability
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.logs import BAR, CELL, MARKS, Logs
from twinbeat.data.scale import Scale
from twinbeat.data.stored_histories import StoredHistories
from twinbeat.pipeline.upgrades.old_names import TYPED, renamed, with_scalars
from twinbeat.ranking.catalogue_rows import CatalogueRows, Inverted
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.stored import NeighbourRows, StoredNeighbours

LAYERED = 4
"""The first format with a base and its changes."""
_SCALARS = (
    *("cap", "new_share", "repeats", "good_until", "history_neutral", "history_ordered"),
    *("availability_max_age", "availability_uncatalogued"),
)
_NAMES = {
    "history_(starts|columns|values)": r"histories.cells.\1",
    r"history_(\w+)": r"histories.\1",
    r"barred_(\w+)": r"histories.barred.\1",
    "eligible|text_rank|popularity|fillers|categories|new": r"inventory.\g<0>",
    "cap|new_share|repeats": r"inventory.\g<0>",
    r"(facet\d+)_values_(\w+)": r"\1.values.\2",
    r"facet_categories_(\w+)": r"facets.category_ids.\1",
    r"(users|items|titles|availability|facet\d+|facet_image\d+)_(\w+)": r"\1.\2",
}
_NO_IDS = IdMap(np.zeros(1, np.int64), np.zeros(0, np.uint8), np.zeros(0, np.int32))


def upgraded_lookups(arrays: Flat, kind: Kind, format: int) -> Flat:
    """From format 1, items stay as eligible as they were, and no entry is a dislike."""
    if format >= LAYERED:
        return arrays
    flat = _typed(arrays) if format < TYPED else arrays
    if format == 1:
        flat |= flatten(Availability.fixed(arrays["eligible"]), "availability")
        flat["good_until"] = np.inf
    named = "facets.category_ids.starts" in flat
    parts = {
        **{side: Ids([restore(IdMap, flat, side)]) for side in ("users", "items")},
        "category_ids": Ids([restore(IdMap, flat, "facets.category_ids") if named else _NO_IDS]),
        "histories": _stored(restore(Histories, flat, "histories"), kind),
        "facets": _facets(flat),
    }
    for name, part in parts.items():
        flat = flat | flatten(part, name)
    return flat


def upgraded_neighbours(arrays: Flat, format: int) -> Flat:
    if format >= LAYERED or not arrays:
        return arrays
    anchors = np.arange(len(arrays["known"]), dtype=np.int32)
    tables = (arrays[name] for name in ("items", "scores", "credits", "release", "events"))
    return flatten(StoredNeighbours([NeighbourRows(anchors, *tables)], arrays["known"]))


def _typed(arrays: Flat) -> Flat:
    """As format 3."""
    flat = renamed(with_scalars(arrays, _SCALARS), _NAMES)
    index = json.loads(flat.pop("facets").tobytes())
    types = index.get("types", {})
    stored = {column: f"facet{number}" for number, column in enumerate(index["columns"])}
    images = [column for column in types if types[column] == "image"]
    facets = {
        "columns": list(stored),
        "types": types,
        "category": index["category"] or None,
        "numbers": {column: flat[name] for column, name in stored.items() if name in flat},
        "words": {c: restore(Inverted, flat, n) for c, n in stored.items() if n not in flat},
        "images": {c: restore(Texts, flat, f"facet_image{n}") for n, c in enumerate(images)},
    }
    for name, part in facets.items():
        flat |= flatten(part, f"facets.{name}")
    users = np.arange(len(arrays["history_starts"]) - 1, dtype=np.int32)
    return flat | {"histories.users": users}


def _facets(flat: Flat) -> Facets:
    items = np.arange(len(flat["inventory.eligible"]), dtype=np.int32)
    titles = flatten(restore(Texts, flat, "titles"), "facets.titles")
    rows = restore(CatalogueRows, flat | titles | {"facets.items": items}, "facets")
    columns, types, category = (flat[f"facets.{name}"] for name in ("columns", "types", "category"))
    return Facets(len(items), columns, types, category, [rows])


def _stored(histories: Histories, kind: Kind) -> StoredHistories:
    """Each entry of a history stands for one event, dated so that any post comes after it."""
    cells, barred = histories.cells, histories.barred
    bars = barred or Rows.repeating(np.empty(0), np.empty(0), cells.height)
    starts, items, levels = cells.beside(bars) if barred else cells
    is_cell = np.ones(len(items), np.bool_)
    is_cell[cells.starts[1:][bars.owners] + np.arange(len(bars.columns))] = False
    ages, consumed = np.zeros(len(items)), np.ones(len(items), np.bool_)
    ages[is_cell], consumed[is_cell] = histories.ages, histories.consumed
    values = np.expm1(levels, dtype=np.float64) if kind == "counts" else levels.astype(np.float64)
    columns = {
        "item": items,
        "time": -SECONDS_A_DAY * ages if ages.any() else np.array([np.nan]),
        "value": np.ones(1) if kind == "clicks" else np.where(is_cell, values, 1),
        "weight": np.where(is_cell & (kind != "clicks"), np.float32(1), levels),
        **{name: np.zeros(1, dtype) for name, dtype in (MARKS | {"type": np.uint32}).items()},
        **{name: np.ones(1, np.bool_) for name in ("target", "ordered")},
        **dict.fromkeys(("consumed", "spent"), consumed),
        "in_session": np.zeros(1, np.bool_),
        "role": np.where(is_cell, CELL, BAR).astype(np.int8),
        "level": levels,
    }
    ends = np.array([ages.max(initial=0) + 1, 0])
    highest = float(values.max(initial=1)) if kind == "ratings" else np.inf
    scale = Scale(highest=highest, neutral=histories.neutral, floor=-np.inf, ceiling=np.inf)
    standards = Standards(Clock(-SECONDS_A_DAY * ends, ends), scale, histories.ordered)
    return StoredHistories(kind, standards, [Logs(np.arange(cells.height), starts, columns)])
