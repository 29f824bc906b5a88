import polars as pl
import pytest

from twinbeat.analysis.weekdays import usual_weekdays, weekday_column
from twinbeat.core.errors import SettingsError


def test_names_and_dates_are_read_and_numbers_are_not():
    cells = pl.Series(["MON", " Tues.", "Fridays", "2024-06-30T08:00:00Z", "1", "monthly", None])
    assert usual_weekdays(cells).to_list() == ["Monday", "Tuesday", "Friday", "Sunday", *[None] * 3]


def test_the_usual_day_of_the_episodes_is_the_commonest_then_the_earliest():
    dates = [["2024-07-01", "2024-07-04", "2024-07-11"], ["2024-07-05", "2024-07-02"], [], None]
    assert usual_weekdays(pl.Series(dates)).to_list() == ["Thursday", "Tuesday", None, None]


def test_the_column_is_guessed_unless_named():
    assert weekday_column(["genre", "Episode dates"], None) == "Episode dates"
    assert weekday_column(["weekday", "airs"], "airs") == "airs"
    with pytest.raises(SettingsError, match="genre"):
        weekday_column(["genre"], "airs")
