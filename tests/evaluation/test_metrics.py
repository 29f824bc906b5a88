from dataclasses import replace
from math import log2

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.logs import trials_of
from tests.support import MARKET
from twinbeat.core.rows import Rows
from twinbeat.evaluation.bootstrap import Tally, estimate
from twinbeat.evaluation.measuring import measure_lists, measure_values, predictions_of
from twinbeat.evaluation.metrics import accuracy, lists_of
from twinbeat.evaluation.split import choose_split
from twinbeat.models.popular import Counted
from twinbeat.pipeline.frames import from_frames
from twinbeat.ranking.rules import Rules

EVENTS = MARKET.events.rename(
    dict(zip(MARKET.events.columns, ("user", "item", "time", "session"), strict=True))
)


def rows(*contents):
    tables = [row if isinstance(row, dict) else dict.fromkeys(row, 1) for row in contents]
    return Rows.of_lengths(
        np.array([len(table) for table in tables]),
        np.array([item for table in tables for item in table]),
        np.array([value for table in tables for value in table.values()]),
    )


def means(lists, truth, k, **options):
    tallies = accuracy(rows(*lists), rows(*truth), k, **options)
    return {name: tally.mean for name, tally in tallies.items()}


def trial(name, split):
    return trials_of(split, name)[name]


def test_two_relevant_items_ranked_first_and_second():
    expected = {"precision": 0.2, "recall": 1, "ndcg": 1, "hit_rate": 1}
    assert means([range(10)], [[0, 1]], 10) == pytest.approx(expected)


def test_empty_lists_count_as_misses():
    assert means([[7], *[[]] * 9], [[7]] * 10, 10)["recall"] == pytest.approx(0.1)


ITEMS = st.integers(0, 9)
QUESTION = st.tuples(
    st.lists(ITEMS, max_size=4, unique=True), st.dictionaries(ITEMS, st.integers(1, 5), min_size=1)
)


@given(st.lists(QUESTION, min_size=1, max_size=6))
def test_metrics_by_steps_equal_a_plain_calculation(questions):
    def dcg(gains):
        return sum(gain / log2(place + 2) for place, gain in enumerate(gains[:4]))

    steps = [
        {
            "precision": len(truth.keys() & set(listed)) / 4,
            "recall": len(truth.keys() & set(listed)) / len(truth),
            "ndcg": dcg([truth.get(i, 0) for i in listed]) / dcg(sorted(truth.values())[::-1]),
            "hit_rate": item in listed,
        }
        for listed, truth in questions
        for item, count in truth.items()
        for _ in range(count)
    ]
    expected = {name: np.mean([step[name] for step in steps]) for name in steps[0]}
    assert means(*zip(*questions, strict=True), 4, by_steps=True) == pytest.approx(expected)


def test_the_interval_of_a_share_matches_the_formula_and_draws_are_paired():
    hits, ones = 1.0 * (np.arange(2000) < 600), np.ones(2000)
    found, error = estimate(Tally(hits, ones).draws()), (0.3 * 0.7 / 2000) ** 0.5
    assert (found.value, found.error) == (pytest.approx(0.3), pytest.approx(error, rel=0.15))
    assert found.high - found.low == pytest.approx(2 * 1.96 * error, rel=0.15)
    assert Tally(hits + 1, ones).draws() - Tally(hits, ones).draws() == pytest.approx(1)


def test_reach_bias_and_slices_equal_a_plain_calculation():
    split = choose_split(from_frames(EVENTS)[0])
    model, (query, truth) = trial("item-knn", split), split.similar
    lists, counts = lists_of(model, query, split.inventory, 20), split.train.item_counts
    quality = measure_lists(model, split, "similar").quality
    steps = [
        (anchor, lists.columns[lists.span(row)], item)
        for row, anchor in enumerate(query.anchors)
        for item in np.repeat(truth.columns, truth.values.astype(int))[
            np.repeat(truth.owners, truth.values.astype(int)) == row
        ]
    ]
    bias = sum(counts[listed].mean() for _, listed, _ in steps) / sum(counts[s[2]] for s in steps)
    usual = np.quantile(counts[counts > 0], 0.8)
    rare = [item in listed for anchor, listed, item in steps if 0 < counts[anchor] <= usual]
    assert quality.metrics["popularity_bias"].value == pytest.approx(bias)
    assert quality.slices["rare items"].value == pytest.approx(np.mean(rare))
    assert quality.coverage == len(set(lists.columns)) / split.inventory.eligible.sum()


def test_errors_on_counts_are_in_log_space():
    rng = np.random.default_rng(0)
    plays = EVENTS.select("user", "item").unique(maintain_order=True)
    plays = plays.with_columns(value=rng.integers(1, 5000, len(plays)))
    data, users, items = from_frames(plays, kind="counts")
    split = choose_split(data)
    totals = {(user, item): value for user, item, value in plays.rows()}
    cells = zip(split.values.users.tolist(), split.values.items.tolist(), strict=True)
    predictions = predictions_of(trial("c5", split), split)
    errors = predictions - np.log1p([totals[users[user], items[item]] for user, item in cells])
    metrics = measure_values(predictions, split).quality.metrics
    assert metrics["mae"].value == pytest.approx(np.abs(errors).mean())
    assert metrics["rmse"].value == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("name", ["popular", "item-knn"])
def test_events_after_the_cut_off_change_no_list(name):
    split = choose_split(from_frames(EVENTS)[0])
    events = split.data.events
    changed = replace(events, item=np.where(split.held_out, 0, events.item).astype(np.int32))
    other = replace(split, data=replace(split.data, log=changed))
    before, after = (
        lists_of(trial(name, each), split.for_you.query, each.inventory, 10)
        for each in (split, other)
    )
    assert all(map(np.array_equal, before, after))


@pytest.mark.parametrize(("repeats", "recall"), [(False, 0.0), (True, 0.5)])
def test_a_pair_on_both_sides_of_the_cut_off_follows_the_seen_filter(repeats, recall):
    early = [(user, f"old{n}", n) for n in range(12) for user in range(100)]
    late = [(user, item, 99) for user in range(100) for item in ("old11", "new")]
    events = pl.DataFrame(early + late, ["user", "item", "time"], orient="row")
    split = choose_split(from_frames(events)[0], Rules(repeats=repeats))
    assert set(split.for_you.truth.lengths) == {1 + repeats}
    quality = measure_lists(trial("popular", split), split, "for_you").quality
    assert quality.metrics["recall"].value == recall


def test_ties_earn_no_credit_from_the_order_of_positions():
    split = choose_split(from_frames(EVENTS)[0])
    level = np.ones(split.data.n_items, np.float32)
    tied = replace(trial("popular", split), placed=Counted(level))
    hit_rate = measure_lists(tied, split, "similar").quality.metrics["hit_rate"]
    assert hit_rate.low < 20 / split.inventory.eligible.sum()
