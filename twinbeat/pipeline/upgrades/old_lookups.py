"""A release's lookups and its users' logs, as formats 1 and 2 stored them."""

import json

import numpy as np

from twinbeat.core.ids import IdMap, Texts
from twinbeat.core.state import Flat, flatten, restore
from twinbeat.data.clock import SECONDS_A_DAY, Clock
from twinbeat.data.eligibility import Availability
from twinbeat.data.kinds import Kind
from twinbeat.pipeline.upgrades.old_names import TYPED, renamed, with_scalars
from twinbeat.ranking.facets import Facets, Inverted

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
    r"(users|items|titles|availability|facet\d+|facet_image\d+|facet_categories)_(\w+)": r"\1.\2",
}


def upgraded_lookups(arrays: Flat, format: int) -> Flat:
    """From format 1, items stay as eligible as they were, and no entry is a dislike."""
    if format >= TYPED:
        return arrays
    flat = renamed(with_scalars(arrays, _SCALARS), _NAMES)
    flat["histories.users"] = np.arange(len(arrays["history_starts"]) - 1, dtype=np.int32)
    if format == 1:
        flat |= flatten(Availability.fixed(arrays["eligible"]), "availability")
        flat["good_until"] = np.inf
    return flat | flatten(_facets(flat), "facets")


def upgraded_logs(arrays: Flat, kind: Kind, format: int) -> Flat:
    """The types of their events are not known until the next refresh."""
    if format >= TYPED:
        return arrays
    from twinbeat.data.dataset import Standards  # Only a server needs these.
    from twinbeat.data.scale import Scale
    from twinbeat.data.user_logs import UserLogs

    if format == 1:
        log, clock, scale, ordered = *_logs_from_histories(arrays, kind), Scale(), True
    else:
        log = {name[4:]: array for name, array in arrays.items() if name.startswith("log_")}
        clock, scale = Clock(*log.pop("clock")), Scale(*log.pop("scale").tolist())
        ordered = arrays["history_ordered"].item()
    log |= {"type_text": log["type"], "type": np.zeros(1, np.uint32)}
    return flatten(UserLogs(kind, log.pop("starts"), log, Standards(clock, scale, ordered)), "logs")


def _logs_from_histories(arrays: Flat, kind: Kind) -> tuple[Flat, Clock]:
    """Each entry of a history stands for one event, dated so that any post comes after it."""
    ages, values = (arrays[f"history_{name}"].astype(np.float64) for name in ("ages", "values"))
    ends = np.array([ages.max(initial=0) + 1, 0])
    columns = {
        "starts": arrays["history_starts"],
        "item": arrays["history_columns"],
        "time": -SECONDS_A_DAY * ages if ages.any() else np.array([np.nan]),
        "value": np.expm1(values) if kind == "counts" else values,
        "weight": np.ones(1, np.float32),
        "consumed": arrays["history_consumed"],
        "ordered": np.zeros(1, np.bool_),
        "posted": np.zeros(1, np.bool_),
        **{name: np.zeros(1, np.uint32) for name in ("event_id", "session_id", "type")},
    }
    return columns, Clock(-SECONDS_A_DAY * ends, ends)


def _facets(flat: Flat) -> Facets:
    index = json.loads(flat.pop("facets").tobytes())
    types, category = index.get("types", {}), index["category"] or None
    stored = {column: f"facet{number}" for number, column in enumerate(index["columns"])}
    images = [column for column in types if types[column] == "image"]
    return Facets(
        n_items=len(flat["inventory.eligible"]),
        columns=list(stored),
        types=types,
        numbers={column: flat[name] for column, name in stored.items() if name in flat},
        words={c: restore(Inverted, flat, name) for c, name in stored.items() if name not in flat},
        images={c: restore(Texts, flat, f"facet_image{n}") for n, c in enumerate(images)},
        category=category,
        category_ids=restore(IdMap, flat, "facet_categories") if category in stored else None,
    )
