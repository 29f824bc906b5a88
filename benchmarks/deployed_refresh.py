"""A deployed refresh with 1% new events, from the API call to Completed, under `twinbeat up`.

python -m benchmarks.deployed_refresh [EVENTS]
"""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import report
from tests.operating import RARELY, Api, up
from tests.support import Shop, command
from twinbeat.demo.marketplace import generate
from twinbeat.pipeline.initialise import initialise

ROUNDS = 3


def timed(api: Api, flow: str) -> float:
    start = time.perf_counter()
    api.complete(api.trigger(flow))
    return time.perf_counter() - start


def main(events: int) -> None:
    batch = events // 100
    market = generate(events + ROUNDS * batch, users=events // 20, items=events // 20)
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder).resolve() / "shop")
        shop.write("events/history.csv", market.events.head(events))
        shop.write("items.csv", market.items)
        initialise(shop, shop.root / "events", shop.root / "items.csv")
        shop.configure(f"{RARELY}\nearly_retrain.enabled = false")
        command("run", "-w", shop.root)
        with up(shop, Path(folder) / "log") as (_, api):
            rows = []
            for number in range(ROUNDS):
                new = market.events.slice(events + number * batch, batch)
                shop.write(f"events/batch-{number}.csv", new)
                rows.append({"run": f"refresh, {batch:,} new", "seconds": timed(api, "refresh")})
            rows.append({"run": "refresh, nothing new", "seconds": timed(api, "refresh")})
        assert shop.status().events == len(market.events)
    report(rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
