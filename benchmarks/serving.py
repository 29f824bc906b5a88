"""The HTTP API, asked for random ids, with and without filters. Needs `wrk`.

python -m benchmarks.serving [WORKSPACE] [--workers N ...]

A WORKSPACE that has no release is filled with 100,000 generated items and trained, so that a later
run can reuse it. One that `benchmarks.scale` made will do too. By default it measures one worker,
and then one for each core.
"""

import argparse
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httpx
import numpy as np

from benchmarks.common import report
from tests.operating import started
from tests.support import Shop, command, eventually
from twinbeat.core.threads import thread_count
from twinbeat.demo.marketplace import generate
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.releases.live import live_name, open_live, point_to, published

EVENTS, USERS, ITEMS = 500_000, 25_000, 100_000
ROUNDS, SECONDS, CONNECTIONS = 3, 3, 16
SINGLE_REQUESTS, SWITCHES, SAMPLE = 1_000, 20, 50_000

MOST = "price<=250"
"""It keeps nine items in ten."""
PRICES = {"90%": 250, "30%": 40, "10%": 22, "4%": 16.3, "3%": 15, "0.1%": 8}
"""About this share of the generated items costs no more."""

RANDOM_PATHS = """
paths = {}
function init(arguments) for line in io.lines(arguments[1]) do paths[#paths + 1] = line end end
function request() return wrk.format("GET", paths[math.random(#paths)]) end
"""


class Server(NamedTuple):
    port: int
    scratch: Path

    def get(self, path: str) -> httpx.Response:
        return httpx.get(f"http://127.0.0.1:{self.port}{path}", timeout=300, trust_env=False)

    def cpu_seconds(self) -> float:
        found = re.findall(r"^process_cpu_seconds_total\S* (.+)", self.get("/metrics").text, re.M)
        return sum(map(float, found))

    def release(self) -> str:
        return self.get("/health").json()["release"]

    def load(self, paths: list[str], seconds: int) -> subprocess.Popen:
        script, listing = self.scratch / "random.lua", self.scratch / "paths.txt"
        script.write_text(RANDOM_PATHS)
        listing.write_text("\n".join(paths))
        options = f"-t1 -c{CONNECTIONS} -d{seconds} --timeout 30 http://127.0.0.1:{self.port}"
        words = ["wrk", "-s", script, *options.split(), "--", listing]
        return subprocess.Popen(words, stdout=subprocess.PIPE, text=True)


def prepare(shop: Shop) -> None:
    """With two releases to switch between."""
    if not live_name(shop):
        market = generate(EVENTS, USERS, ITEMS)
        shop.write("events/history.csv", market.events)
        shop.write("items.csv", market.items.drop("expires"))
        initialise(shop, shop.root / "events", shop.root / "items.csv")
        subprocess.run([sys.executable, "-m", "twinbeat", "run", "-w", shop.root], check=True)
    if len(published(shop)) < 2:
        shop.add_events("later", [("newcomer", open_live(shop).lookups.items[0])])
        command("refresh", "-w", shop.root)


@contextmanager
def serving(shop: Shop, scratch: Path, workers: int) -> Iterator[Server]:
    log, words = scratch / "log", ("serve", "-w", shop.root, "--port", 0, "--workers", workers)
    with started(log, "twinbeat", *words, until="Ctrl-C"):
        yield Server(int(re.search(r"http://127\.0\.0\.1:(\d+)", log.read_text())[1]), scratch)


def outcome(wrk: subprocess.Popen) -> dict[str, float]:
    text = wrk.communicate()[0]
    faults = " ".join(re.findall(r"(?:Socket errors|responses):(.*)", text))
    return {
        "requests": int(re.search(r"(\d+) requests in", text)[1]),
        "failed": sum(map(int, re.findall(r"\d+", faults))),
        "per second": float(re.search(r"Requests/sec:\s+(\S+)", text)[1]),
    }


def throughput(server: Server, routes: dict[str, list[str]]) -> list[dict[str, object]]:
    """The routes take turns, and each is shown by its median round."""
    rounds = {route: [] for route in routes}
    for route in [*routes] * ROUNDS:
        before = server.cpu_seconds()
        row = outcome(server.load(routes[route], SECONDS))
        assert not row["failed"]
        rounds[route].append(
            row | {"CPU µs": 1e6 * (server.cpu_seconds() - before) / row["requests"]}
        )
    rows = [
        sorted(each, key=lambda row: row["per second"])[ROUNDS // 2] for each in rounds.values()
    ]
    return [{"route": route, **row} for route, row in zip(routes, rows, strict=True)]


def latency(server: Server, paths: list[str]) -> dict[str, float]:
    connection, seconds = HTTPConnection("127.0.0.1", server.port), []
    before = server.cpu_seconds()
    for path in paths[:SINGLE_REQUESTS]:
        start = time.perf_counter()
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        seconds.append(time.perf_counter() - start)
        assert response.status == 200
    middle, tail = 1e3 * np.percentile(seconds, [50, 99])
    cpu = 1e3 * (server.cpu_seconds() - before) / SINGLE_REQUESTS
    return {"p50 ms": middle, "p99 ms": tail, "CPU ms": cpu}


def beside_long_lists(server: Server, paths: list[str], long: list[str]) -> dict[str, float]:
    """While another client asks for the longest lists allowed, one after the other."""
    with ThreadPoolExecutor(1) as threads, httpx.Client(timeout=60) as client:
        measuring = threads.submit(latency, server, paths)
        for path in long:
            if not measuring.done():
                client.get(f"http://127.0.0.1:{server.port}{path}&k=10000").raise_for_status()
        return measuring.result()


def switches(server: Server, shop: Shop, paths: list[str]) -> dict[str, float]:
    newest, earlier = (release.folder.name for release in published(shop)[:2])
    wrk = server.load(paths, seconds=300)
    try:
        for name in [earlier, newest] * (SWITCHES // 2):
            time.sleep(0.2)
            point_to(shop, name)
            eventually(lambda name=name: server.release() == name)
        assert wrk.poll() is None
    finally:
        point_to(shop, newest)
        wrk.send_signal(signal.SIGINT)
    return {"switches": SWITCHES, **outcome(wrk)}


def filtered(paths: list[str], condition: str) -> list[str]:
    return [f"{path}&where={quote(condition)}" for path in paths]


def newly_filtered(paths: list[str], price: float) -> list[str]:
    """No two have the same filter, so none is remembered."""
    return [f"{path}&where={quote(f'price<={price + n / 1e6}')}" for n, path in enumerate(paths)]


def one_client(server: Server, route: str, paths: list[str]) -> list[dict[str, object]]:
    cases = {"none": paths, "a category": filtered(paths, "category=baby")}
    cases |= {f"new, keeps {share}": newly_filtered(paths, PRICES[share]) for share in PRICES}
    latency(server, paths[::-1])  # The first questions map the release's pages.
    return [{"one client": route, "filter": case, **latency(server, cases[case])} for case in cases]


def main(folder: Path, scratch: Path, worker_counts: list[int]) -> None:
    shop, rng = Shop(folder.resolve()), np.random.default_rng(0)
    prepare(shop)
    lookups = open_live(shop).lookups
    items = rng.choice(lookups.inventory.fillers, SAMPLE).tolist()
    users = rng.choice(len(lookups.users), SAMPLE).tolist()
    similar = [f"/similar?item={lookups.items[item]}" for item in items]
    for_you = [f"/recommend?user={lookups.users[user]}" for user in users]
    routes = {
        "/similar": similar,
        f"/similar, {MOST}": filtered(similar, MOST),
        "/similar, a new filter each time": newly_filtered(similar, PRICES["90%"]),
        "/recommend": for_you,
        f"/recommend, {MOST}": filtered(for_you, MOST),
    }
    for workers in worker_counts:
        with serving(shop, scratch, workers) as server:
            report([{"workers": workers, **row} for row in throughput(server, routes)])
            if workers == worker_counts[-1]:
                rows = one_client(server, "/similar", similar)
                rows += one_client(server, "/recommend", for_you)
                beside = beside_long_lists(server, similar, for_you)
                report([*rows, {"one client": "/similar beside k=10000", **beside}])
                report([switches(server, shop, similar + for_you)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path, nargs="?")
    parser.add_argument("--workers", type=int, nargs="+", default=sorted({1, thread_count()}))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.workspace or Path(scratch, "shop"), Path(scratch), options.workers)
