"""What each cluster is: the statements that hold for its members far more often than chance."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.analysis.clustered import VOLUME_NAMES, Clustered, Role
from twinbeat.analysis.findings import Trait
from twinbeat.analysis.statements import FEWEST_HOLDERS, Candidates, candidates_of, ranges, tastes
from twinbeat.analysis.user_table import Attributes
from twinbeat.core.rows import Mask

FALSE_ALARMS = 0.01
"""The chance that clusters drawn by lot get any trait, over all the statements tried."""
LEAST_STRENGTH = 0.15
LEAST_LIFT = 1.5
SAME_HOLDERS = 0.7
"""The Jaccard index from which two statements say the same."""
MOST_OF_A_COLUMN = {"value": 2, "word": 3, "taste": 2, "range": 1, "place": 1}


class Found(NamedTuple):
    trait: Trait
    holders: Mask


def traits_of(
    clustered: Clustered, attributes: Mapping[Role, Attributes]
) -> dict[str, list[Trait]]:
    """Users are also described by their taste for what describes the item clusters."""

    def candidates(role: Role) -> list[Candidates]:
        (table, types), everyone = attributes[role], clustered.everyone[role]
        if role == "item" and "title" not in types:
            titles = clustered.data.catalogue.column("title", len(everyone))
            table, types = pl.DataFrame([*table, titles]), types | {"title": "text"}
        volume = everyone.select(pl.when(pl.col("cluster").is_not_null()).then("volume"))
        by_volume = ranges(volume.to_series())._replace(column=VOLUME_NAMES[role])
        return [*candidates_of(table, types, clustered.user_ids), by_volume]

    of_items = find_traits(clustered.everyone["item"]["cluster"], candidates("item"))
    by_column: dict[str, dict[str, Mask]] = defaultdict(dict)
    for trait, holders in of_items:
        if trait.form != "range":
            by_column[trait.column][trait.label] = holders
    users = clustered.everyone["user"]
    liked = [tastes(clustered.cells, len(users), by_column[name], name) for name in by_column]
    of_users = find_traits(users["cluster"], [*candidates("user"), *liked])
    return {"items": [f.trait for f in of_items], "users": [f.trait for f in of_users]}


def find_traits(clusters: pl.Series, candidates: Sequence[Candidates]) -> list[Found]:
    """By cluster, the strongest first. Fisher's exact test, with Bonferroni's correction."""
    numbers, placed = clusters.drop_nulls().unique().sort(), clusters.is_not_null().to_numpy()
    level = FALSE_ALARMS / max(len(numbers) * sum(len(each.labels) for each in candidates), 1)
    found = []
    for number in numbers:
        members = (clusters == number).fill_null(False).to_numpy()
        kept: list[Found] = []
        for each in candidates:
            limit = len(kept) + MOST_OF_A_COLUMN[each.form]
            for new in _beyond_chance(each, number, members, placed, level):
                repeats = any(_overlap(new, old, placed) >= SAME_HOLDERS for old in kept)
                if not repeats:
                    kept.append(new)
                # The next best range or place would only restate the one that was passed over.
                if len(kept) == limit or each.form in ("range", "place"):
                    break
        found += sorted(kept, key=lambda each: -each.trait.strength)
    return found


def _beyond_chance(
    candidates: Candidates, cluster: int, members: Mask, placed: Mask, level: float
) -> Iterator[Found]:
    """The least likely by chance come first."""
    from scipy.stats import hypergeom  # It is slow to import, and every flow loads this module.

    size, total = int(members.sum()), int(placed.sum())
    within, overall = (candidates.holders @ mask.astype(np.float64) for mask in (members, placed))
    share, usual = within / size, overall / total
    large = (share >= LEAST_LIFT * usual) & (share - usual >= LEAST_STRENGTH * (1 - usual))
    rows = np.flatnonzero(large & (within >= FEWEST_HOLDERS))
    chances = hypergeom.logsf(within[rows] - 1, total, overall[rows], size)
    for chance, row in sorted(zip(chances, rows, strict=True)):
        if chance < np.log(level):
            trait = Trait(
                cluster=cluster,
                column=candidates.column,
                form=candidates.form,
                label=candidates.labels[row],
                share=share[row],
                share_overall=usual[row],
            )
            yield Found(trait, candidates.holders[[row]].toarray()[0] > 0)


def _overlap(one: Found, other: Found, placed: Mask) -> float:
    both, either = one.holders & other.holders, one.holders | other.holders
    return float((both & placed).sum() / (either & placed).sum())
