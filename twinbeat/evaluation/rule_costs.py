"""One split for each list rule, so that what a rule costs can be measured."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from twinbeat.core.ids import IdMap
from twinbeat.evaluation.split import Split
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.rules import Rules

NO_RULES = "no rules"
EXAMPLE_BLOCKED = 10
EXAMPLE_CAP = 3
EXAMPLE_SHARE = 0.2


def rule_variants(split: Split, item_ids: pl.Series) -> dict[str, Split]:
    """No rules, then each rule alone: as the user set it, else as an example that suits the data.

    The age limit is no such rule: it says which items exist, and holds in every variant.
    """
    items = IdMap.of(item_ids)
    off = Rules(
        **split.lists.model_dump(include={"max_age_days", "uncatalogued", "category", "new_days"})
    )
    plain = off.applied_to(split.inventory, split.refreshed, items)
    variants = {NO_RULES: split.under(off, plain)}
    for name, change in _changes(split, plain, items):
        rules = off.model_copy(update=change)
        variants[name] = split.under(rules, rules.applied_to(plain, split.refreshed, items))
    return variants


def _changes(
    split: Split, inventory: Inventory, items: IdMap
) -> Iterator[tuple[str, dict[str, object]]]:
    own, eligible = split.lists, inventory.fillers

    def named(name: str, is_set: object) -> str:
        return name if is_set else f"{name} (example)"

    if own.block:
        yield "block list", {"block": own.block}
    elif len(eligible) >= 10 * EXAMPLE_BLOCKED:
        block = [items[item] for item in eligible[:EXAMPLE_BLOCKED]]
        yield named(f"block the {EXAMPLE_BLOCKED} most popular", False), {"block": block}
    if own.max_per_category or len(np.unique(inventory.categories[eligible])) > EXAMPLE_CAP:
        cap = own.max_per_category or EXAMPLE_CAP
        yield named(f"at most {cap} of a category", own.max_per_category), {"max_per_category": cap}
    if own.new_share or 0 < inventory.new[eligible].sum() < len(eligible):
        share = own.new_share or EXAMPLE_SHARE
        yield named(f"{share:.0%} new arrivals", own.new_share), {"new_share": share}
    if own.repeats or len(split.train.cells.columns) < np.sum(split.train.events.user >= 0):
        yield named("repeats allowed", own.repeats), {"repeats": True}
