"""Dates and times of day in separate columns."""

from datetime import date, datetime, time

import polars as pl
import pytest
from typer.testing import CliRunner

from twinbeat.cli.pipeline import commands
from twinbeat.cli.source_options import SourceOptions, refuse_other_settings
from twinbeat.core.errors import SettingsError
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.event_files import read_events
from twinbeat.sources.source_settings import EventSource

MOMENT, DAY = datetime(2024, 1, 25, 22, 11, 12), datetime(2024, 1, 25)
POSITIONS = {"user": "1", "item": "2"}


def read(file, **options):
    workspace = Workspace.at(file.parent)
    initialise(workspace, file, None, **options)
    [source] = workspace.settings.events
    return source.time, read_events(file, source, "clicks").select("time", "fault").row(0)


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("user,item,Date,Time\nu,a,2024-01-25,22:11:12", {}, ["Date", "Time"]),
        ("Time,user,item,Date\n10:11:12 PM,u,a,1/25/2024", {}, ["Date", "Time"]),
        ("user;item;Datum;Uhrzeit\nu;a;25.01.2024;22:11:12", {}, ["Datum", "Uhrzeit"]),
        ("user,item,sale_date,sale_time\nu,a,2024-01-25,22:11:12", {}, ["sale_date", "sale_time"]),
        ("user,item,date,time\nu,a,20240125,23:11:12+01:00", {}, ["date", "time"]),
        ("user,item,date,time\nu,a,45316,22:11:12", {"time": "time"}, ["date", "time"]),
        ("user,item,day,time\nu,a,2024-01-26,7:11:12", {"timezone": "Japan"}, ["day", "time"]),
        ("user,item,Date,Time (UTC)\nu,a,2024-01-25,22:11:12", {}, ["Date", "Time (UTC)"]),
        ("user,item,d,c\nu,a,2024-01-25,22:11:12", {"time": "d,c"}, ["d", "c"]),
        ("user,item,date,time\nu,a,2024-01-25 22:11:12,3:45", {}, "date"),
        ("1 2 2024-01-25 22:11:12\n3 4 2024-01-26 09:00:00", POSITIONS, [3, 4]),
        ("1 2 2024-01-25 22:11:12 5\n3 4 2024-01-26 09:00:00 4", POSITIONS | {"time": "3"}, [3, 4]),
        ("1 2 1/25/2024 10:11:12 PM\n3 4 1/26/2024 9:00 AM", POSITIONS, [3, 4, 5]),
        ("1 2 2024-01-25 23:11:12 +0100\n3 4 2024-01-26 09:00:00 +0100", POSITIONS, [3, 4, 5]),
        ("user item time\nu a 2024-01-25 22:11:12\nv b 2024-01-26 09:00:00", {}, "time"),
    ],
)
def test_the_date_and_the_clock_are_both_used(tmp_path, text, options, columns):
    (tmp_path / "log.txt").write_text(text)
    assert read(tmp_path / "log.txt", **options) == (columns, (MOMENT, None))


@pytest.mark.parametrize("name", ["log.xlsx", "log.parquet"])
def test_typed_dates_and_clocks(tmp_path, name):
    log = pl.DataFrame(
        {"user": "u", "item": "a", "Date": date(2024, 1, 25), "Time": time(22, 11, 12)}
    )
    log = log.with_columns(watch_time=pl.duration(minutes=3))
    (log.write_excel if name.endswith("xlsx") else log.write_parquet)(tmp_path / name)
    assert read(tmp_path / name) == (["Date", "Time"], (MOMENT, None))


@pytest.mark.parametrize("other", ["length\n3:45", "watch_time\n3:45", "time\n225"])
def test_a_duration_is_no_clock(tmp_path, other):
    name, cell = other.split()
    (tmp_path / "log.csv").write_text(f"user,item,date,{name}\nu,a,2024-01-25,{cell}")
    assert read(tmp_path / "log.csv") == ("date", (DAY, None))


def test_what_is_no_date_and_clock_is_a_fault(tmp_path):
    rows = ["2024-01-25,", "2024-01-25,noon", ",10:00", "2024-01-25 09:00,10:00"]
    (tmp_path / "log.csv").write_text("u,i,d,c\n" + "".join(f"u,a,{row}\n" for row in rows))
    source = EventSource(path="log.csv", user="u", item="i", time=["d", "c"])
    events = read_events(tmp_path / "log.csv", source, "clicks")
    assert events.select("time", "fault").rows() == [(DAY, None), *[(None, "unreadable_time")] * 3]


def test_init_shows_both_and_may_be_repeated(tmp_path):
    (tmp_path / "log.csv").write_text("user,item,Date,Time\nu,a,2024-01-25,22:11:12")
    words = ["init", "--events", str(tmp_path / "log.csv"), "-w", str(tmp_path)]
    assert "['Date', 'Time']" in CliRunner().invoke(commands, words).output
    for choice in ("Date", "date,time"):
        refuse_other_settings(Workspace.at(tmp_path), SourceOptions(time=choice))
    with pytest.raises(SettingsError, match="--time differs"):
        refuse_other_settings(Workspace.at(tmp_path), SourceOptions(time="item"))


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("user,item,timestamp,day\nu,a,1000,3\nv,b,20000,0", "timestamp"),
        ("user,item,timestamp,day\nu,a,1000,Monday\nv,b,20000,Friday", "timestamp"),
        ("user,item,date,time\nu,a,2024-01-25,3:10\nv,b,2024-01-26,60:10", "date"),
    ],
)
def test_a_weekday_is_no_date_and_a_duration_no_clock(tmp_path, text, column):
    (tmp_path / "log.csv").write_text(text)
    assert read(tmp_path / "log.csv")[0] == column
