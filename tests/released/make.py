"""Make a workspace of generated data with a released Twinbeat, through its commands and HTTP API.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python make.py format-N.tar.xz

The archive also holds `answers.json`: what that release answered and had stored.
"""

import json
import re
import subprocess
import sys
import tarfile
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import httpx
import polars as pl

import twinbeat
from twinbeat.demo.marketplace import generate

SETTINGS = """\
consumed = ["purchase", "wish"]

[[events]]
name = "log"
path = "log"
user = "user"
item = "item"
time = "time"
session = "session"
type = "type"

[[events]]
name = "wishes"
path = "wishes.csv"
user = "user"
item = "item"
constant_type = "wish"

[[items]]
path = "items.csv"
item = "item"
title = "title"
columns = { title = "text", category = "category", price = "number" }

[models]
als = { dimensions = 8 }
word2vec = { dimensions = 16 }
siamese = { dimensions = 16 }
ease = { links = 30 }
item-knn = { neighbours = 30 }
blend = { trees = 10 }
"""


def write_sources(root):
    events, items = generate(
        events=4_000, users=250, items=150, end=datetime(2024, 6, 30, tzinfo=UTC)
    )
    bought = pl.int_range(pl.len()) % 3 == 0
    events = events.with_columns(
        type=pl.when(bought).then(pl.lit("purchase")).otherwise(pl.lit("view"))
    )
    (root / "log").mkdir()
    events.write_csv(root / "log/june.csv", datetime_format="%Y-%m-%d %H:%M:%S")
    wishes = [(f"user-{n % 40}", f"ad-{n * 7 % 150}") for n in range(120)]
    pl.DataFrame(wishes, ["user", "item"], orient="row").write_csv(root / "wishes.csv")
    items.select("item", "title", "category", "price").write_csv(root / "items.csv")
    (root / "twinbeat.toml").write_text(SETTINGS)


def command(root, *words):
    words = [sys.executable, "-m", "twinbeat", *words, "-w", root]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def server(root):
    words = [sys.executable, "-m", "twinbeat", "serve", "--port", "0", "-w", root]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as process:
        address = re.search(r"http:\S+\d", process.stdout.readline())[0]
        hooks = {"response": [httpx.Response.raise_for_status]}
        try:
            yield httpx.Client(base_url=address, timeout=300, event_hooks=hooks, trust_env=False)
        finally:
            process.terminate()


def post(client, number):
    event = {"user": "poster", "item": f"ad-{number}", "type": "purchase"}
    client.post("/events", json=[event | {"time": f"2024-06-30T12:0{number}:00Z"}])
    item = {"item": f"posted-{number}", "title": "Oak table", "category": "home", "price": 120}
    client.post("/items", json=[item])
    client.delete("/items", params={"item": f"ad-1{number}"})


def answers(root):
    live, status = twinbeat.open(root), json.loads(command(root, "status", "--json"))
    lists = {
        model: {
            "recommend": [entry["item"] for entry in live.recommend("user-3", 5, model)["results"]],
            "similar": [entry["item"] for entry in live.similar("ad-20", 5, model)["results"]],
        }
        for model in status["models"]
    }
    return {"status": status, "lists": lists}


def make(archive):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_sources(root)
        command(root, "run")
        with server(root) as client:
            post(client, 1)
        command(root, "forget", "user-5")
        command(root, "retrain", "--model", "ease")
        with server(root) as client:
            post(client, 2)  # These stay in the inbox.
        (root / "answers.json").write_text(json.dumps(answers(root), indent=1))
        pack(root, archive)


def pack(root, archive):
    left_out = {"./.twinbeat/prefect", "./.twinbeat/locks", "./reports"}
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(root, ".", filter=lambda entry: None if entry.name in left_out else entry)


if __name__ == "__main__":
    make(sys.argv[1])
