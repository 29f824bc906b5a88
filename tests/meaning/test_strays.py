"""No single row or visitor moves everyone."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import twinbeat
from tests.support import END, MARKET, listed
from twinbeat.data.clock import SECONDS_A_DAY, Clock
from twinbeat.pipeline import exports
from twinbeat.pipeline.frames import from_frames

NOW = END.timestamp()
RATINGS = MARKET.events.select("user", "item", time=pl.col("time").dt.epoch("s").cast(pl.Float64))
RATINGS = RATINGS.drop_nulls().with_columns(
    value=(pl.col("item").str.slice(3).cast(pl.Int32) % 3 + 1 + pl.int_range(pl.len()) % 3) * 1.0
)
PAIRS = RATINGS.select(pl.col("user").reverse(), "item").head(300)


def with_rows(*rows):
    return pl.concat([RATINGS, pl.DataFrame(list(rows), RATINGS.schema, orient="row")])


def answers(model, events, kind):
    fit = twinbeat.fit(model, events, kind=kind)
    lists = pl.concat(exports.for_you(fit, 10)).filter(pl.col("user") != "odd")
    predicts = fit.models[model].predicts_values and kind != "clicks"
    values = pl.concat(exports.values(fit, PAIRS))["prediction"].to_numpy() if predicts else 0
    return set(lists.select("user", "item").rows()), values


@cache
def clean(model, kind):
    return answers(model, RATINGS, kind)


@settings(max_examples=40)
@given(
    st.sampled_from(["popular", "ease", "user-knn", "item-knn", "next-item"]),
    st.sampled_from(["clicks", "ratings", "counts"]),
    st.sampled_from([-2e9, 0, 1e9, NOW - 1e6, NOW + 1e5, NOW + 1e7, 4e9]) | st.floats(0, 4e9),
    st.sampled_from([0, 7, 20, 999, 1e15]) | st.floats(0, 1e6),
)
def test_one_added_row_leaves_the_rest_almost_unchanged(model, kind, time, value):
    lists, values = answers(model, with_rows(("odd", "ad-50", time, value)), kind)
    expected_lists, expected_values = clean(model, kind)
    assert len(lists & expected_lists) >= 0.9 * len(expected_lists)  # A near tie may turn.
    assert np.abs(values - expected_values).mean() < 0.03


@pytest.mark.parametrize("stray", [999, -999, 1e12])
def test_a_stray_rating_counts_as_the_end_of_the_scale(stray):
    strays = [("odd", f"ad-{n}", NOW, stray) for n in range(1, 100)]
    fit = twinbeat.fit("blend", with_rows(*strays), kind="ratings")
    predictions = pl.concat(exports.values(fit, PAIRS))["prediction"]
    assert 1 <= predictions.min() < predictions.max() <= 5


def test_a_rare_value_on_the_scale_is_no_stray():
    values = [5] * 200 + [1]
    events = pl.DataFrame({"user": range(201), "item": "a", "value": values, "time": range(201)})
    assert from_frames(events, kind="ratings").data.events.value.tolist() == values


def test_an_ordinary_log_keeps_its_ages():
    data = from_frames(RATINGS).data
    expected = (data.events.time[-1] - data.events.time) / SECONDS_A_DAY
    np.testing.assert_allclose(data.ages, expected, atol=0.25)


def test_a_gap_counts_for_more_as_events_gather_beyond_it():
    old = np.linspace(0, 100 * SECONDS_A_DAY, 10_000)
    ages = []
    for count in (1, 10, 100, 1_000, 10_000):
        times = np.append(old, 300 * SECONDS_A_DAY + np.arange(count))
        ages.append(Clock.of(times, np.arange(len(times))).ages_of(old[-1:])[0])
    assert ages == sorted(ages)
    assert ages[0] < 0.1 and ages[-1] > 99


def test_one_busy_visitor_cannot_carry_the_clock():
    later = [("odd", "ad-50", NOW + day * SECONDS_A_DAY, 3) for day in range(1_000)]
    before, after = (from_frames(events).data.ages for events in (RATINGS, with_rows(*later)))
    assert (after[: len(before)] - before).max() < 0.05 * before.max()


def test_a_row_dated_1970_does_not_even_out_the_past():
    rows = [
        (f"u{n}", item, NOW + n * 20_000)
        for n in range(100)
        for item in ("a", "old" if n < 60 else "new")
    ]
    rows += [("me", "a", NOW + 100 * 20_000)]
    for stray in ([], [("odd", "a", 0.0)]):
        events = pl.DataFrame(rows + stray, ["user", "item", "time"], orient="row")
        assert listed(twinbeat.fit("ease", events).recommend("me", 2)) == ["new", "old"]


def test_an_anonymous_session_counts_once():
    rows = [(f"u{n}", "liked", None) for n in range(5)] + [(None, "pushed", "bot")] * 100
    events = pl.DataFrame(rows, ["user", "item", "session"], orient="row")
    results = twinbeat.fit("popular", events).recommend()["results"]
    assert {r["item"]: r["score"] for r in results} == pytest.approx({"liked": 1, "pushed": 0.2})


def test_one_visit_to_and_fro_does_not_link_two_items_for_everyone():
    rows = [(f"u{n}", item) for n in range(12) for item in ("tent", "pegs")]
    rows += [("bot", item) for _ in range(100) for item in ("tent", "pushed")]
    events = pl.DataFrame(rows, ["user", "item"], orient="row")
    assert listed(twinbeat.fit("next-item", events, ordered=True).similar("tent")) == [
        "pegs",
        "pushed",
    ]


@pytest.mark.parametrize(("down", "up"), [(-1, 1), (0, 1), (1, 5), (2, 4), (2, 9)])
def test_an_item_that_everyone_rates_down_is_not_popular_and_seeds_nothing(down, up):
    rows = [(f"u{n}", item, down) for n in range(30) for item in ("awful", "awful too")]
    rows += [(f"u{n}", f"good{(n + more) % 5}", up) for n in range(30) for more in (0, 1)]
    events = pl.DataFrame([*rows, ("me", "awful", down)], ["user", "item", "value"], orient="row")
    fit = twinbeat.fit("blend", events, kind="ratings")
    assert listed(fit.recommend("nobody"))[-2:] == ["awful too", "awful"]
    for model in ("blend", "ease", "als", "word2vec"):
        results = fit.recommend("me", model=model)["results"]
        assert results[-1]["item"] == "awful too"
        assert not any("because" in result for result in results)


@pytest.mark.parametrize("placeholder", ["NULL", "#N/A", "undefined"])
def test_a_placeholder_is_no_item_unless_the_catalogue_has_it(placeholder):
    events = pl.DataFrame({"user": list("abcd"), "item": [placeholder] * 3 + ["mug"]})
    assert listed(twinbeat.fit("popular", events).recommend()) == ["mug"]
    fit = twinbeat.fit("popular", events, events.select("item").unique())
    assert listed(fit.recommend()) == [placeholder, "mug"]
