from math import log1p

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import twinbeat
from twinbeat.pipeline.frames import from_frames

EVENT = st.tuples(st.sampled_from("abc"), st.sampled_from("wxyz"), *[st.integers(0, 5)] * 2)


@given(st.lists(EVENT, min_size=1), st.sampled_from(["clicks", "ratings", "counts"]))
def test_histories_equal_a_plain_calculation(rows, kind):
    events = pl.DataFrame(rows, ["user", "item", "time", "value"], orient="row")
    data, users, items = from_frames(events, kind=kind)
    combine = {"clicks": lambda _: 1, "ratings": lambda v: v[-1], "counts": lambda v: log1p(sum(v))}
    for position, user in enumerate(users):
        taken = {}
        for _, item, _, value in sorted((r for r in rows if r[0] == user), key=lambda r: r[2]):
            taken[item] = [*taken.pop(item, []), value]
        span = data.cells.span(position)
        assert items[data.cells.columns[span]].to_list() == list(taken)
        assert data.cells.values[span] == pytest.approx([combine[kind](v) for v in taken.values()])


def test_popularity_leans_to_recent_events_and_counts_a_user_once():
    day = 86_400
    rows = [(f"u{n}", "old", 0) for n in range(5)] + [
        ("v", "new", 300 * day),
        ("w", "new", 300 * day),
    ]
    rows += [("x", "spammed", 300 * day)] * 50
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    results = twinbeat.fit("popular", events).recommend("stranger")["results"]
    scores = {result["item"]: result["score"] for result in results}
    assert scores == pytest.approx({"new": 1, "spammed": 0.5, "old": 2.5 / (1 + 300 / 14)})


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        ({"user": ["a"]}, {}, "needs a column 'item'"),
        ({"user": ["a"], "item": [None]}, {}, "has no item"),
        ({"user": ["a"], "item": ["x"], "value": [float("inf")]}, {"kind": "ratings"}, "finite"),
        ({"user": ["a"], "item": ["x"], "time": ["noon"]}, {}, "cast it"),
        ({"user": ["a"], "item": ["x"]}, {"item_cluster": 3}, "Did you mean `item_clusters`"),
        ({"user": ["a"], "item": ["x"]}, {"kind": "stars"}, "kind must be"),
    ],
)
def test_bad_frames_and_settings_are_named(events, options, message):
    with pytest.raises(twinbeat.TwinbeatError, match=message):
        twinbeat.fit("c5", pl.DataFrame(events), **options)
