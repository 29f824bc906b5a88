"""Every command on a generated log with skew: seconds and peak memory, and each stage's seconds.

python -m benchmarks.scale EVENTS [--folder DIR] [--only COMMAND ...]

There is a user for every 10 events and an item for every 33. A crawler has seen every item, every
user has seen one item, and one visit is a fiftieth of the log.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from benchmarks.common import best_of, report
from twinbeat.demo.marketplace import generate

NEW_SHARE = 0.001
STAGE = re.compile(r"^ *([\d.]+) s  (.*)$", re.MULTILINE)
BARE_LOAD = "CREATE TABLE events AS SELECT DISTINCT * FROM read_csv($file)"


def skewed_log(size: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    users, items, endless = size // 10, size * 3 // 100, size // 50
    events, catalogue = generate(size - users - items - endless, users, items)
    middle = events["time"][len(events) // 2]

    def one_visit(name: str, ads: pl.Series) -> pl.DataFrame:
        moments = middle + pl.duration(seconds=pl.int_range(len(ads)))
        visit = {"user": pl.lit(name), "item": "item", "time": moments, "session": pl.lit(name)}
        return ads.to_frame().select(**visit)

    everyone = events.sample(users, seed=0).with_columns(
        user="user-" + pl.int_range(1, users + 1).cast(pl.String), item=pl.lit("ad-1")
    )
    crawler = one_visit("crawler", catalogue["item"])
    restless = one_visit("restless", events["item"].sample(endless, seed=0))
    log = pl.concat([events, everyone, crawler, restless]).sort("time", maintain_order=True)
    return log, catalogue.drop("expires")


def write_sources(size: int, folder: Path) -> None:
    log, catalogue = skewed_log(size)
    new = int(NEW_SHARE * size)
    (folder / "events").mkdir(parents=True)
    files = {
        "events/history.csv": log.head(-new),
        "later.csv": log.tail(new),
        "items.csv": catalogue,
        "pairs.csv": log.select("user", "item").sample(size // 100, seed=0),
    }
    for name, table in files.items():
        table.write_csv(folder / name, datetime_format="%Y-%m-%d %H:%M:%S")


def commands() -> dict[str, list[str]]:
    today = f"{datetime.now():%Y-%m-%d}"
    return {
        "init": ["init", "--events", "events", "--items", "items.csv"],
        "ingest": ["ingest"],
        "run": ["run"],
        "refresh, 0.1% new": ["refresh"],
        "refresh, nothing new": ["refresh"],
        "similar": ["similar", "ad-7"],
        "recommend": ["recommend", "user-7"],
        "recommend crawler": ["recommend", "crawler"],
        "predict": ["predict", "user-7", "ad-7"],
        "status": ["status"],
        "export similar": ["export", "similar", "--out", "out.parquet"],
        "export values": ["export", "values", "--pairs", "pairs.csv", "--out", "out.parquet"],
        "export for-you": ["export", "for-you", "--out", "out.parquet"],
        "backfill": ["backfill", "--from", today, "--to", today],
        "evaluate": ["evaluate"],
        "analyse": ["analyse"],
        "forget": ["forget", "user-7"],
    }


def measure(words: list[str], folder: Path) -> tuple[dict[str, object], Counter[str]]:
    started = time.perf_counter()
    command = [sys.executable, "-m", "twinbeat", *words]
    with (folder / "stderr.log").open("w+") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        log.seek(0)
        messages = log.read()
    if status:
        sys.exit(messages)
    stages: Counter[str] = Counter()
    for seconds, stage in STAGE.findall(messages):
        stages[stage] += float(seconds)
    return {
        "seconds": time.perf_counter() - started,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "peak GB": usage.ru_maxrss / 2**20,
    }, stages


def bare_seconds(folder: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(f"{scratch}/bare.duckdb") as db:
        db.execute("SET enable_progress_bar = false")
        return best_of(1, lambda: db.execute(BARE_LOAD, {"file": f"{folder}/events/history.csv"}))


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In another process, because a command would inherit this one's peak memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=int)
    parser.add_argument("--folder", type=Path, help="keep the workspace here, or go on with it")
    parser.add_argument("--only", nargs="+", default=list(commands()))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).absolute()
        if not (folder / "events").exists():
            apart(write_sources, options.events, folder)
        for name in options.only:
            if name == "ingest":
                print(f"bare DuckDB load: {apart(bare_seconds, folder):.1f} s")
            if name == "refresh, 0.1% new":
                (folder / "later.csv").rename(folder / "events/later.csv")
            figures, stages = measure(commands()[name], folder)
            report([{"command": name, **figures}])
            print(
                "; ".join(f"{stage} {s:.1f}" for stage, s in stages.items() if s >= 0.1), flush=True
            )


if __name__ == "__main__":
    main()
