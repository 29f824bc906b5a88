from tests.support import MARKET
from twinbeat.evaluation.rule_costs import rule_variants
from twinbeat.evaluation.split import choose_split
from twinbeat.pipeline.frames import from_frames
from twinbeat.ranking.rules import Rules

DATA, _, IDS = from_frames(MARKET.events, MARKET.items.drop("expires"))


def rules_of(split):
    inventory = split.inventory
    return len(IDS) - len(inventory.fillers), inventory.cap, inventory.new_share, inventory.repeats


def test_each_variant_has_one_rule_and_the_split_itself_only_repeats():
    split = choose_split(DATA, Rules(block=["ad-1", "gone"], max_per_category=2, repeats=True))
    variants = rule_variants(split, IDS)
    assert rules_of(split) == (0, 0, 0, True)
    assert [(name, rules_of(variant)) for name, variant in variants.items()] == [
        ("no rules", (0, 0, 0, False)),
        ("block list", (1, 0, 0, False)),
        ("at most 2 of a category", (0, 2, 0, False)),
        ("20% new arrivals (example)", (0, 0, 0.2, False)),
        ("repeats allowed", (0, 0, 0, True)),
    ]
    plain, repeating = (variants[name].for_you.truth for name in ("no rules", "repeats allowed"))
    assert len(plain.columns) == len(choose_split(DATA).for_you.truth.columns)
    assert len(repeating.columns) > len(plain.columns)
