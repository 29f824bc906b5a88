"""As `make.py`, for the state that only ratings and an approximate index give the models."""

import json
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

import twinbeat
from twinbeat.demo.marketplace import generate

SETTINGS = """\
kind = "ratings"

[[events]]
path = "log"
user = "user"
item = "item"
time = "time"
value = "value"

[[items]]
path = "items.csv"
item = "item"
title = "title"
columns = { title = "text", category = "category", price = "number" }

[models]
als = { dimensions = 8, exact_up_to = 100 }
svd = { factors = 4 }
word2vec = { dimensions = 16 }
siamese = { dimensions = 16 }
ease = { links = 20 }
item-knn = { neighbours = 20 }
c5 = { restarts = 4 }
blend = { trees = 5 }
"""


def answers(root):
    live = twinbeat.open(root).current()
    found = {}
    for model in live.models:
        for item in "ad-20", "ad-117":  # The second came after the fit.
            for name, answer in (
                ("recommend", live.recommend("user-3", 5, model, viewed=[item])),
                ("similar", live.similar(item, 5, model, where=["price<300"])),
            ):
                found[f"{model} {name} {item}"] = [entry["item"] for entry in answer["results"]]
            if live.models[model].predicts_values:
                found[f"{model} predict {item}"] = round(
                    live.predict("user-3", item, model)["value"], 4
                )
    return found


def make(archive):
    from make import command, pack

    events, items = generate(
        events=6_000, users=150, items=150, end=datetime(2024, 6, 30, tzinfo=UTC)
    )
    numbers = [pl.col(column).str.extract(r"(\d+)").cast(int) for column in ("user", "item")]
    noise = np.random.default_rng(0).integers(2, size=len(events))
    events = events.with_columns(
        value=(numbers[0] % 3) * (numbers[1] % 2) + 1 + 2 * pl.Series(noise)
    )
    late = pl.col("item") == "ad-117"
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        (root / "log").mkdir()
        (root / "twinbeat.toml").write_text(SETTINGS)
        items.select("item", "title", "category", "price").write_csv(root / "items.csv")
        for name, rows, beat in ("old", ~late, "run"), ("new", late, "refresh"):
            events.filter(rows).write_csv(
                root / f"log/{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S"
            )
            command(root, beat)
        (root / "answers.json").write_text(json.dumps(answers(root), indent=1))
        pack(root, archive)


if __name__ == "__main__":
    make(sys.argv[1])
