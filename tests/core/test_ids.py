import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.core.ids import Ids
from twinbeat.core.state import flatten, restore


@given(st.lists(st.text(min_size=1), unique=True), st.text())
def test_ids_and_positions_map_both_ways(ids, other):
    texts = pl.Series(ids, dtype=pl.String)
    id_map = restore(Ids, flatten(Ids.of(texts)))
    assert [id_map[id_map.find(id)] for id in ids] == ids == id_map.to_series().to_list()
    expected = ids.index(other) if other in ids else -1
    assert id_map.find(other) == id_map.find_all(pl.Series([other]))[0] == expected


def test_ids_are_text_as_written():
    id_map = Ids.of(pl.Series(["007", "196", None]))
    assert [id_map.find(id) for id in ("007", 7, 196, 196.0, "196", "")] == [0, -1, 1, 1, 1, -1]
