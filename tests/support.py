"""A small generated workspace, and ways to drive it as a user would."""

import json
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from twinbeat.demo.marketplace import generate
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.status import read_status
from twinbeat.pipeline.workspace import Workspace

SHARED = Path(__file__).resolve().parents[2] / "shared"
END = datetime(2024, 6, 30, tzinfo=UTC)
MARKET = generate(events=4_000, users=150, items=200, end=END)


class Shop(Workspace):
    @property
    def settings(self):
        """Read each time, because a test edits the file between its runs."""
        return Workspace(self.root).settings

    @staticmethod
    def create(root, use=("item-knn", "c5", "popular")):
        shop = Shop(root)
        shop.write("events/history.csv", MARKET.events)
        shop.write("items.csv", MARKET.items.drop("expires"))
        initialise(shop, root / "events", root / "items.csv")
        if use:
            shop.configure(top=f"use = {json.dumps(use)}")
        return shop

    def copy(self, root):
        return Shop(shutil.copytree(self.root, root))

    def write(self, name, table):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        table.write_csv(self.root / name, datetime_format="%Y-%m-%d %H:%M:%S")

    def add_events(self, name, pairs, at="2024-06-30 12:00:00"):
        rows = [(user, item, at, f"{name}-{user}") for user, item in pairs]
        self.write(f"events/{name}.csv", pl.DataFrame(rows, MARKET.events.columns, orient="row"))

    def configure(self, tables="", top=""):
        self.settings_file.write_text(f"{top}\n{self.settings_file.read_text()}\n{tables}\n")

    def expect(self, gate, column, **bounds):
        self.expectations.mkdir(exist_ok=True)
        kind = "expect_column_values_to_be_between"
        suite = {"expectations": [{"type": kind, "kwargs": {"column": column, **bounds}}]}
        (self.expectations / f"{gate}.json").write_text(json.dumps(suite))

    def status(self):
        return read_status(self)


def command(*arguments, fails=False, **options):
    words = [sys.executable, "-m", "twinbeat", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=400, **options)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def listed(answer):
    return [result["item"] for result in answer["results"]]


def eventually(probe, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return found
