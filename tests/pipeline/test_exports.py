import polars as pl
import pytest

import twinbeat
from twinbeat.pipeline import exports

EVENTS = pl.DataFrame(
    {
        "user": ["@a", "@a", "b", "b", "c"],
        "item": ["=1+1", "-5", "-5", "007", "=1+1"],
        "value": [10, 100, 100, 1000, 10],
    }
)


def test_csv_keeps_formulas_from_running_and_parquet_keeps_ids_as_they_are(tmp_path):
    recommender = twinbeat.fit("item-knn", EVENTS)
    for name in ("lists.csv", "lists.parquet"):
        assert exports.write(exports.for_you(recommender), tmp_path / name) == 4
    text = pl.read_csv(tmp_path / "lists.csv", infer_schema=False)
    assert text.columns[:3] == ["user", "item", "rank"]
    assert (set(text["user"]), set(text["item"])) == ({"'@a", "b", "c"}, {"'=1+1", "-5", "007"})
    assert set(pl.read_parquet(tmp_path / "lists.parquet")["item"]) == {"=1+1", "-5", "007"}


def test_values_are_in_the_units_of_the_data_and_unknown_ids_are_labelled():
    recommender = twinbeat.fit("item-knn", EVENTS, kind="counts")
    pairs = pl.DataFrame({"user": ["nobody", "c"], "item": ["007", "nothing"]})
    table = pl.concat(exports.values(recommender, pairs))
    assert table["prediction"].to_list() == pytest.approx([1000, 10], rel=1e-5)
    assert table["source"].to_list() == ["item-knn:item-mean", "item-knn:user-mean"]


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def failing():
        yield EVENTS
        raise OSError("disk full")

    (tmp_path / "lists.csv").write_text("old")
    with pytest.raises(OSError, match="disk full"):
        exports.write(failing(), tmp_path / "lists.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
