"""Every command on a generated log with skew: seconds and peak memory, and each stage's seconds.

python -m benchmarks.scale EVENTS [--folder DIR] [--only COMMAND ...]

There is a user for every 10 events and an item for every 33. A crawler has seen every item, every
user has seen one item, and one visit is a fiftieth of the log.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from benchmarks.common import best_of, report
from twinbeat.demo.marketplace import SPAN, generate

NEW_EVENTS = 5_000
REGION = 10_000_000
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
STAGE = re.compile(r"^ *([\d.]+) s  (.*)$", re.MULTILINE)
BARE_LOAD = "CREATE TABLE events AS SELECT DISTINCT * FROM read_csv($file)"


def skewed_log(size: int, seed: int, end: datetime) -> tuple[pl.DataFrame, pl.DataFrame]:
    users, items, endless = size // 10, size * 3 // 100, size // 50
    events, catalogue = generate(size - users - items - endless, users, items, seed, end)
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
    """A large site is made of regions that share nothing, and its log is a file for each period."""
    regions, now = -(-size // REGION), datetime.now(UTC)
    (folder / "events").mkdir(parents=True)
    for region in range(regions):
        log, catalogue = skewed_log(size // regions, region, now)
        if region:
            log = log.with_columns((pl.col("user", "item", "session") + f"-{region}").name.keep())
            catalogue = catalogue.with_columns(pl.col("item") + f"-{region}")
        new = NEW_EVENTS // regions
        age = (now.replace(tzinfo=None) - pl.col("time")).dt.total_seconds()
        periods = log.head(-new).group_by(period=(regions - 1 - age * regions // int(SPAN)).clip(0))
        files = {
            **{f"events/{period:03}.csv": rows for (period,), rows in periods},
            "later.csv": log.tail(new),
            "items.csv": catalogue,
            "pairs.csv": log.select("user", "item").sample(len(log) // 100, seed=0),
        }
        for name, table in files.items():
            with (folder / name).open("ab") as file:
                table.write_csv(file, include_header=not file.tell(), datetime_format=TIME_FORMAT)


def commands() -> dict[str, list[str]]:
    today = f"{datetime.now():%Y-%m-%d}"
    return {
        "init": ["init", "--events", "events", "--items", "items.csv"],
        "ingest": ["ingest"],
        "run": ["run"],
        "refresh, 5,000 new": ["refresh"],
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


def release_size(folder: Path, command: str) -> dict[str, float]:
    """Of the release that the command published: all of it, and what it shares with no other."""
    if command not in ("run", "refresh, 5,000 new"):
        return {}
    releases = folder / ".twinbeat/releases"
    live = releases / (releases / "LIVE").read_text()
    files = [file.stat() for file in live.rglob("*") if file.is_file()]
    items = json.loads((live / "manifest.json").read_bytes())["items"]
    return {
        "release, kB an item": sum(file.st_size for file in files) / items / 1e3,
        "written, MB": sum(file.st_size for file in files if file.st_nlink == 1) / 1e6,
    }


def bare_seconds(folder: Path) -> float:
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect(f"{scratch}/bare.duckdb") as db:
        db.execute("SET enable_progress_bar = false")
        return best_of(1, lambda: db.execute(BARE_LOAD, {"file": f"{folder}/events/*.csv"}))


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
            if name == "refresh, 5,000 new":
                (folder / "later.csv").rename(folder / "events/later.csv")
            figures, stages = measure(commands()[name], folder)
            report([{"command": name, **figures, **release_size(folder, name)}])
            print(
                "; ".join(f"{stage} {s:.1f}" for stage, s in stages.items() if s >= 0.1), flush=True
            )


if __name__ == "__main__":
    main()
