"""The one question, and the events behind a history."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.data.event_types import EventTypes, type_code
from twinbeat.data.query import Query
from twinbeat.pipeline.frames import from_frames

WEIGHTS = {"view": 0.25, "Add To Cart": 1.0, "dislike": -1.0}
events = st.lists(
    st.tuples(st.sampled_from("abc"), st.sampled_from("uvwxyz"), st.sampled_from(list(WEIGHTS))),
    min_size=1,
    max_size=20,
)


def frames_of(rows):
    table = pl.DataFrame(rows, ["user", "item", "type"], orient="row")
    return from_frames(table.with_row_index("time"), types=EventTypes(types=WEIGHTS))


def rows_of(rows):
    spans = map(rows.span, range(rows.height))
    return [
        list(zip(rows.columns[s].tolist(), rows.values[s].tolist(), strict=True)) for s in spans
    ]


@given(events)
def test_a_history_has_every_event_in_order_with_its_type_and_time(rows):
    data, users, items = frames_of(rows)
    order = [*range(len(users))][::-1]
    timelines = data.histories.take(np.array([*order, -1])).liked.events
    for row, user in enumerate([*users.gather(order), "a stranger"]):
        span = timelines.items.span(row)
        columns = (
            items.gather(timelines.items.columns[span]),
            timelines.types[span],
            timelines.times[span],
        )
        assert list(zip(*columns, strict=True)) == [
            (item, type_code(name), time)
            for time, (who, item, name) in enumerate(rows)
            if who == user
        ]


def test_a_type_has_one_code_however_it_is_spelt():
    assert (
        type_code("AddToCart") == type_code("add_to_cart") != type_code("view") != type_code(None)
    )


@given(events, st.integers(0, 3), st.randoms())
def test_viewed_items_follow_each_history(rows, width, random):
    histories = frames_of(rows).data.histories
    viewing = np.array([random.sample(range(8), width) for _ in histories.users], np.int32)
    query = Query(histories, viewing, view_value=0.5)
    barred = rows_of(histories.barred) if histories.barred else [[]] * len(histories)
    expected = []
    for before, viewed, bars in zip(
        rows_of(histories.cells), viewing.tolist(), barred, strict=True
    ):
        viewed = [item for item in viewed if dict(bars).get(item, 0) >= 0]
        kept = [(item, value) for item, value in before if item not in viewed]
        expected.append(kept + [(item, dict(before).get(item, 0.5)) for item in viewed])
    assert rows_of(query.histories.cells) == expected
    ends = query.histories.events.items
    assert [
        [item for item, _ in row[len(row) - width :]] for row in rows_of(ends)
    ] == viewing.tolist()


def test_nobody_looking_at_one_item_is_a_history_of_that_item_too():
    one, cart = Query.about(np.int32([4, 2])), Query(viewing=np.int32([[4, 2]]))
    assert (one.anchors.tolist(), cart.anchors) == ([4, 2], None)
    assert rows_of(one.histories.cells) == rows_of(one.cells) == [[(4, 1)], [(2, 1)]]
    assert cart.excluded(repeats=True).columns.tolist() == [4, 2]
