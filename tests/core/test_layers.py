import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.core.bundles import Pieces, map_bundle, write_bundle
from twinbeat.core.ids import Ids
from twinbeat.core.layers import GROWTH


@given(st.lists(st.text(min_size=1), min_size=1, unique=True), st.lists(st.integers(1, 9)))
def test_ids_added_in_any_batches_are_those_of_one_map(texts, sizes):
    ids, ranks = Ids.of(pl.Series(texts[:1])), np.zeros(1, np.int32)
    for size in sizes:
        added = pl.Series(texts[len(ids) :][:size], dtype=pl.String)
        ids, ranks = ids.extended(added), ids.text_ranks(ranks, added)
    texts = texts[: len(ids)]

    assert [ids[position] for position in range(len(ids))] == texts
    assert [ids.find(text) for text in texts] == list(range(len(texts)))
    assert [texts[at] for at in np.argsort(ranks)] == sorted(texts, key=str.encode)
    changes = np.array([len(layer) for layer in ids.layers[1:]])
    assert (changes[:-1] > GROWTH * changes[1:]).all()


def test_a_mapped_array_is_linked_under_any_name_but_a_part_of_it_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("twinbeat.core.bundles.LARGEST_READ", 0)
    pieces = Pieces(np.dtype(np.int32), 5, lambda: [np.arange(2), np.arange(2, 5)])
    write_bundle(tmp_path / "first", {"numbers": pieces})
    numbers = map_bundle(tmp_path / "first", verify=True)["numbers"]

    parts = {"same": numbers, "numbers": numbers[1:], "backwards": numbers[::-1].copy()}
    write_bundle(tmp_path / "second", parts, tmp_path / "first")

    np.testing.assert_equal(map_bundle(tmp_path / "second", verify=True), parts)
    assert numbers.tolist() == [0, 1, 2, 3, 4]
    assert [(tmp_path / f"second/{name}.npy").stat().st_nlink for name in parts] == [2, 1, 1]
