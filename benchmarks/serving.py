"""The HTTP API on 100,000 generated items, asked for random ids. Needs `wrk`.

python -m benchmarks.serving [WORKSPACE]

A WORKSPACE that has no release is filled and trained, so that a later run can reuse it.
"""

import os
import re
import signal
import socket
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

import httpx
import numpy as np

from benchmarks.common import report
from tests.support import Shop, command, eventually
from twinbeat.demo.marketplace import generate
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.releases.live import live_name, open_live, point_to, published

EVENTS, USERS, ITEMS = 500_000, 25_000, 100_000
ROUNDS, SECONDS, CONNECTIONS = 3, 3, 16
SINGLE_REQUESTS, SWITCHES = 2_000, 20

SERVER = """
import socket, sys
from twinbeat.serving.server import load_app, run
from twinbeat.pipeline.workspace import Workspace

app = load_app(Workspace.at(sys.argv[1]))

@app.get("/empty")
async def empty():
    return {}

app.router.routes.insert(0, app.router.routes.pop())  # Or it would pay for the routes before it.
run(app, socket.socket(fileno=int(sys.argv[2])))
"""
RANDOM_PATHS = """
paths = {}
function init(arguments) for line in io.lines(arguments[1]) do paths[#paths + 1] = line end end
function request() return wrk.format("GET", paths[math.random(#paths)]) end
"""


class Server(NamedTuple):
    process: subprocess.Popen
    port: int
    scratch: Path

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def release(self) -> str:
        return httpx.get(f"http://127.0.0.1:{self.port}/health", timeout=300).json()["release"]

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
def serving(shop: Shop, scratch: Path) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [sys.executable, "-c", SERVER, shop.root, str(listener.fileno())]
        process = subprocess.Popen(words, pass_fds=[listener.fileno()])
        server = Server(process, listener.getsockname()[1], scratch)
    with process:
        try:
            server.release()
            yield server
        finally:
            process.terminate()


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
    return [
        {"route": route, **row, "share of empty": row["per second"] / rows[0]["per second"]}
        for route, row in zip(routes, rows, strict=True)
    ]


def latency(server: Server, paths: list[str]) -> dict[str, float]:
    connection, seconds = HTTPConnection("127.0.0.1", server.port), []
    before = server.cpu_seconds()
    for path in np.random.default_rng(0).choice(paths, SINGLE_REQUESTS):
        start = time.perf_counter()
        connection.request("GET", str(path))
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


def main(folder: Path, scratch: Path) -> None:
    shop = Shop(folder.resolve())
    prepare(shop)
    lookups = open_live(shop).lookups
    similar = [f"/similar?item={item}" for item in lookups.items.to_series()]
    for_you = [f"/recommend?user={user}" for user in lookups.users.to_series()]
    with serving(shop, scratch) as server:
        report(throughput(server, {"/empty": ["/empty"], "/similar": similar}))
        report(
            [
                {"one client": "/recommend", **latency(server, for_you)},
                {"one client": "/similar", **latency(server, similar)},
                {
                    "one client": "/similar beside k=10000",
                    **beside_long_lists(server, similar, for_you),
                },
            ]
        )
        report([switches(server, shop, similar + for_you)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if len(sys.argv) > 1 else f"{scratch}/shop"), Path(scratch))
