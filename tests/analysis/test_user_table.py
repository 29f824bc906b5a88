import polars as pl
import pytest

from twinbeat.analysis.user_table import read_user_table
from twinbeat.core.errors import TwinbeatError
from twinbeat.pipeline.analysis_settings import UserSource

IDS = pl.Series(["007", "7", None, "ann"])


def read(folder, text):
    (folder / "users.csv").write_text(text)
    return read_user_table(folder, UserSource(path="users.csv"), IDS)


def test_rows_follow_the_positions_and_the_later_row_counts(tmp_path):
    table, types = read(tmp_path, "\ufeffage;login\n30,5;7\n41,25;007\n9,5;bob\n31,5;7\n")
    assert (table["age"].to_list(), types) == ([41.25, 31.5, None, None], {"age": "number"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,age\nbob,3\n", "user ids of the events"),
        ("user\nann\n", "an attribute"),
        ("user,age\n7,3\nann,4,5\n", "Record 2"),
    ],
)
def test_an_unusable_table_is_refused_without_naming_a_user(tmp_path, text, message):
    with pytest.raises(TwinbeatError, match=message) as refusal:
        read(tmp_path, text)
    assert "ann" not in str(refusal.value).replace("cannot", "")
