"""Kill flows at random moments, fill the disk, cut files short, and run everything at once.

    python -m tests.faults --kills 100 [--small-disk FOLDER]

After each fault the next run must succeed and the warehouse must hold exactly the rows of the
source files. Half of the refreshes fold their changes into a new base.
 All the while, a reader checks that every query is answered.
"""

import argparse
import multiprocessing
import os
import random
import resource
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path

import polars as pl

import twinbeat
from tests.support import MARKET, Shop, listed
from twinbeat.pipeline.releases import draft
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.releases.live import published
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.process import Server
from twinbeat.warehouse import snapshotting
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot

DAY = date(2024, 7, 1)
LOG_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
FLOWS = {"ingest": (), "retrain": (), "refresh": (), "backfill": (DAY, DAY)}

# Children fork from a process that has done the imports, so that kills land in the real work.
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["twinbeat.flows", "great_expectations"])


def run_flow(name, root, api_url, largest_file, folds):
    from prefect.settings import temporary_settings

    from twinbeat import flows

    # The log is small, so the limits are: a refresh may then lay changes over a base, or fold.
    snapshotting.EVENTS_A_PARTITION, snapshotting.SMALLEST_BASE = 2_000, 0
    snapshotting.CHANGED_SHARE = draft.CHANGED_LOGS_SHARE = 0 if folds else 9
    os.dup2(os.open(os.devnull if largest_file else root / "runs.log", LOG_FLAGS), 2)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    with temporary_settings({"api.url": api_url}):
        getattr(flows, name)(root, *FLOWS[name])


class Ordeal:
    def __init__(self, root, api_url, seed=0):
        self.shop, self.api_url, self.random = Shop.create(root), api_url, random.Random(seed)
        self.batches = 0
        self.seconds = {}
        self.finish(self.start("retrain"))

    def start(self, name, largest_file=None):
        arguments = name, self.shop.root, self.api_url, largest_file, self.random.random() < 0.5
        process = processes.Process(target=run_flow, args=arguments, daemon=True)
        process.start()
        return process

    def finish(self, process):
        process.join(120)
        assert process.exitcode == 0, (self.shop.root / "runs.log").read_text()[-3000:]

    def change_sources(self, name):
        """Work for the flow: a new file or, for a backfill, a corrected one."""
        if name != "backfill" or not self.batches:
            self.batches += 1
        rows = MARKET.events.sample(200, seed=self.random.randrange(2**31))
        self.shop.add_events(f"b{self.batches}", rows.select("user", "item").rows(), f"{DAY} 12:00")

    def recover(self, name):
        started = time.monotonic()
        self.finish(self.start(name))
        self.seconds[name] = time.monotonic() - started
        snapshot = Snapshot(take_snapshot(self.shop))
        events = snapshot.dataset().events
        stored = zip(
            snapshot.user_ids()[events.user], snapshot.item_ids()[events.item], strict=True
        )
        given = pl.read_csv(self.shop.root / "events/*.csv", infer_schema=False)
        assert sorted(stored) == sorted(given.select("user", "item").rows())
        if name != "ingest":
            live = published(self.shop)[0]
            assert live.is_whole()
            assert live.manifest.events == len(given)
            cells = live.read_lookups().histories.lengths().sum()
            assert cells == given.n_unique(["user", "item"])
            assert live.manifest.models == read_active(self.shop).models

    def kill(self, times):
        """Returns how many kills hit a flow that was still running."""
        hits = 0
        for name in FLOWS:
            self.change_sources(name)
            self.recover(name)
        while hits < times:
            name = list(FLOWS)[hits % len(FLOWS)]
            self.change_sources(name)
            process = self.start(name)
            process.join(self.random.uniform(0, self.seconds[name]))
            process.kill()
            process.join()
            hits += process.exitcode == -9
            self.recover(name)
        return hits

    def fill_disk(self, real):
        """On a small disk of its own, ballast takes the room; elsewhere, a limit on file size."""
        for name in FLOWS:
            self.change_sources(name)
            room, ballast = self.random.randrange(1_000, 8_000), self.shop.root / "ballast"
            if real:
                with suppress(OSError), ballast.open("wb", buffering=0) as file:
                    while True:
                        file.write(bytes(1 << 20))
                os.truncate(ballast, max(ballast.stat().st_size - room, 0))
            process = self.start(name, largest_file=2**40 if real else room)
            process.join(120)
            assert process.exitcode == 1, (name, process.exitcode)
            ballast.unlink(missing_ok=True)
            self.recover(name)

    def truncate_model_files(self):
        for damage, mend in (
            ("release", "refresh"),
            ("version", "refresh"),
            ("version", "retrain"),
        ):
            live = published(self.shop)[0]
            version = live.manifest.models["item-knn"].folder(self.shop) / "fitted"
            folder = live.fitted("item-knn") if damage == "release" else version
            file = max(folder.iterdir(), key=lambda path: path.stat().st_size)
            os.truncate(file, file.stat().st_size // 2)
            self.ask()
            self.change_sources(mend)
            self.recover(mend)

    def all_at_once(self):
        self.change_sources("backfill")
        self.change_sources("ingest")
        for process in [self.start(name) for name in FLOWS]:
            self.finish(process)
        self.recover("refresh")

    def ask(self):
        live = twinbeat.open(self.shop.root).current()
        for model in live.models:
            assert len(set(listed(live.recommend("user-1", 10, model)))) == 10
            assert len(set(listed(live.similar("ad-100", 10, model)))) == 10

    @contextmanager
    def under_queries(self):
        done, failures = threading.Event(), []

        def keep_asking():
            while not done.wait(0.1):
                try:
                    self.ask()
                except Exception as failure:
                    failures.append(failure)

        reader = threading.Thread(target=keep_asking)
        reader.start()
        try:
            yield
        finally:
            done.set()
            reader.join()
        assert not failures, failures

    def undergo(self, kills, real_disk=False):
        with self.under_queries():
            hits = self.kill(kills)
            self.fill_disk(real_disk)
            self.all_at_once()
        self.truncate_model_files()
        return hits


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--small-disk", type=Path, help="a folder on a disk that may be filled")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory(dir=options.small_disk) as root,
        Server(Workspace(Path(home)), 0, {}) as server,
    ):
        ordeal = Ordeal(Path(root), server.api_url, options.seed)
        hits = ordeal.undergo(options.kills, real_disk=bool(options.small_disk))
    print(f"Survived {hits} kills, a full disk, cut files and four flows at once.")


if __name__ == "__main__":
    main()
