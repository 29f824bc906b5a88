import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.core.bitmaps import RowMap, count, has_each, packed, rows_of

ASKED = np.arange(-70, 400, dtype=np.int32)


@given(st.lists(st.integers(0, 300), unique=True))
def test_a_row_map_is_a_dict_from_positions_to_rows(positions):
    row_map, rows = RowMap.of(np.int32(positions)), {p: row for row, p in enumerate(positions)}
    assert rows_of(row_map, ASKED).tolist() == [rows.get(p, -1) for p in ASKED]
    assert np.flatnonzero(row_map.mask).tolist() == sorted(positions)
    assert len(row_map.mask) == max(positions, default=-1) + 1


@given(st.lists(st.booleans(), max_size=200))
def test_a_packed_mask_holds_the_same_positions(flags):
    bitmap = packed(np.array(flags, bool))
    np.testing.assert_array_equal(ASKED[has_each(bitmap, ASKED)], np.flatnonzero(flags))
    assert count(bitmap) == sum(flags)
