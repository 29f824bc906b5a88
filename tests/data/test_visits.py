from itertools import groupby, pairwise

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.data.visits import MOST_REPEATS, steps_of, visits_of
from twinbeat.pipeline.frames import from_frames

EVENT = st.tuples(st.sampled_from("ab"), st.sampled_from("xyz"), st.sampled_from([None, "s", "t"]))


@given(st.lists(st.tuples(EVENT, st.sampled_from([0, 60, 1800, 1801])), min_size=1))
def test_visits_equal_a_plain_calculation(log):
    rows, expected, open_visits, clock = [], [], {}, 0
    for (user, item, session), wait in log:
        clock += wait
        rows.append((user, item, session, clock))
        visit, last = open_visits.get((user, session), (None, 0))
        if visit is None or (session is None and clock - last > 1800):
            expected.append(visit := [])
        visit.append(item)
        open_visits[user, session] = visit, clock
    expected = [[item for item, _ in groupby(visit)] for visit in expected]
    expected = [
        [item for place, item in enumerate(visit) if visit[:place].count(item) < MOST_REPEATS]
        for visit in expected
        if len(visit) > 1
    ]

    data, _, ids = from_frames(
        pl.DataFrame(rows, ["user", "item", "session", "time"], orient="row")
    )
    visits = visits_of(data)

    assert [ids[visits.columns[visits.span(r)]].to_list() for r in range(visits.height)] == expected
    source, target, _ = steps_of(visits)
    pairs = [pair for visit in expected for pair in pairwise(visit) if pair[0] != pair[1]]
    assert list(zip(ids[source], ids[target], strict=True)) == pairs
