import json
import sqlite3
import subprocess
import sys
from importlib.metadata import version

import polars as pl
import pytest

import twinbeat
from tests.support import MARKET, command, listed


def test_one_command_goes_from_a_log_to_lists_with_no_server(tmp_path):
    MARKET.events.write_parquet(tmp_path / "log.parquet")
    done = command("run", "-w", "ws", "--events", "log.parquet", "--model", "c5", cwd=tmp_path)
    assert "is live" in done.stdout
    assert "INFO" not in done.stderr

    with sqlite3.connect(tmp_path / "ws/.twinbeat/prefect/prefect.db") as runs:
        states = dict(runs.execute("select name, state_name from task_run"))
    assert states["Fit c5"] == states["Publish release 00000001"] == "Completed"

    (tmp_path / "ws").rename(tmp_path / "moved")
    status = json.loads(command("status", "--json", cwd=tmp_path / "moved").stdout)
    assert (status["events"], status["quarantined"], list(status["models"])) == (4000, 0, ["c5"])
    refused = command("run", "-w", "moved", "--events", "other.csv", cwd=tmp_path, fails=True)
    assert "--events differs" in refused.stderr


def test_the_demo_follows_a_new_ad_and_spares_other_workspaces(tmp_path, shop, prefect):
    shown = command("demo", "-w", tmp_path / "demo").stdout
    assert "cluster is transitional" in shown
    cluster = twinbeat.open(tmp_path / "demo").describe("ad-new")["c5"]["cluster"]
    assert f"cluster is now {cluster:d}" in shown
    neighbours = shown.split("find it neighbours:")[1].split("\n\n")[0].splitlines()[2:]
    assert [line.endswith("blue chair, Paris") for line in neighbours[:3]] == [True] * 3
    assert "is in use" in command("demo", "-w", shop.root, fails=True).stderr


def test_commands_python_and_exports_agree(trained, tmp_path):
    live, item = twinbeat.open(trained.root), MARKET.events["item"][0]

    def ask(*words):
        return command(*words, "-w", trained.root).stdout

    assert json.loads(ask("recommend", "user-1", "-k", 3, "--json")) == live.recommend("user-1", 3)
    assert json.loads(ask("predict", "user-1", item, "--json")) == live.predict("user-1", item)
    assert live.similar(item)["results"][0]["title"] in ask("similar", item)
    ask("export", "similar", "--out", tmp_path / "similar.csv", "--model", "c5")
    table = pl.read_csv(tmp_path / "similar.csv").filter(item=item)
    assert table["similar"].to_list() == listed(live.similar(item, model="c5"))
    assert table["rank"].to_list() == list(range(1, 11))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["similar", "nothing"], "not found"),
        (["similar", "ad-1", "--model", "c7"], "no model 'c7'"),
        (["predict", "user-1", "ad-1", "--model", "popular"], "does not predict"),
        (["export", "similar", "--out", "lists.txt"], ".parquet or .csv"),
        (["export", "values", "--out", "values.csv"], "--pairs"),
        (["init", "--events", "events"], "exists already"),
        (["refresh", "-w", "nowhere"], "twinbeat init"),
        (["similar", "ad-1", "-w", "nowhere"], "twinbeat run"),
    ],
)
def test_a_failure_is_a_short_message(trained_once, words, message):
    done = command(*words, cwd=trained_once.root, fails=True)
    assert message in done.stderr
    assert not done.stdout


def test_help_cuts_no_summary_short_and_the_version_is_told(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    summaries = command("--help").stdout.split("Commands:")[1]
    assert "backfill" in summaries
    assert "..." not in summaries
    assert command("--version").stdout == f"twinbeat {version('twinbeat')}\n"


@pytest.mark.parametrize("verb", ["run", "ingest"])
def test_a_run_that_fails_for_want_of_a_file_names_it(tmp_path, prefect, verb):
    (tmp_path / "twinbeat.toml").write_text('[[events]]\npath = "lgo.csv"\nuser = 1\nitem = 2\n')
    told = command(verb, cwd=tmp_path, fails=True).stderr
    assert "Refused lgo.csv: No file matches" in told
    assert told.count("No file matches") == 1


def test_a_query_needs_neither_the_warehouse_nor_the_heavy_libraries(trained):
    trained.warehouse.unlink()
    words = [sys.executable, "-X", "importtime", "-m", "twinbeat", "similar", "ad-1"]
    done = subprocess.run(words, cwd=trained.root, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert not imported & {"prefect", "duckdb", "polars", "great_expectations", "pandas"}
