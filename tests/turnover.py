"""A generated classifieds site on which a fifth of the ads turn over each day. No gate may refuse.

python -m tests.turnover [--days 100]
"""

import argparse
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import twinbeat
from tests.support import Shop, listed
from twinbeat.flows import refresh, retrain
from twinbeat.flows.connection import connected
from twinbeat.pipeline.initialise import initialise

ADS, USERS, VISITS = 500, 300, 150
KINDS = ["sofa", "bicycle", "lamp", "guitar", "pram", "table", "camera", "tent"]
RETRAIN_DAYS = 30
"""Rarely, so that the models outlive every ad that they were fitted on."""


class Classifieds:
    def __init__(self, root, days):
        self.shop, self.rng = Shop(root), np.random.default_rng(0)
        self.start = datetime.now(UTC).replace(tzinfo=None) - timedelta(days=days + 2)
        self.open = np.arange(ADS)

    def live_through(self, day):
        """Half of the ads that end leave the file, and half stay in it for a day as expired."""
        rng, today = self.rng, self.start + timedelta(days=day)
        ended, kept = np.split(rng.permutation(self.open), [ADS // 5])
        self.open = np.append(kept, self.open.max() + 1 + np.arange(len(ended)))
        ends = dict.fromkeys(self.open) | dict.fromkeys(ended[::2], today)
        ads = [(f"ad-{ad}", f"Used {_kind(ad)} for sale", _kind(ad), ends[ad]) for ad in ends]
        schema = {"item": str, "title": str, "category": str, "expires": pl.Datetime}
        self.shop.write("items.csv", pl.DataFrame(ads, schema, orient="row"))
        rows = [
            (f"user-{user}", f"ad-{ad}", today + timedelta(minutes=9 * visit + step))
            for visit, user in enumerate(rng.integers(USERS, size=VISITS))
            for step, ad in enumerate(
                rng.choice(self.open[(self.open - user) % len(KINDS) == 0], 4)
            )
        ]
        events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
        self.shop.write(f"events/{day:03}.csv", events)

    def run(self, days):
        """Returns how many refreshes published."""
        shop, published = self.shop, 0
        self.live_through(0)
        initialise(shop, shop.root / "events", shop.root / "items.csv")
        with connected(shop):
            retrain(shop.root)
            for day in range(1, days + 1):
                self.live_through(day)
                published += refresh(shop.root).published
                if day % RETRAIN_DAYS == 0:
                    retrain(shop.root)
                status, on_offer = shop.status(), {f"ad-{ad}" for ad in self.open}
                assert (status.problems, status.eligible) == ([], ADS), day
                assert set(listed(twinbeat.open(shop.root).recommend("user-1", 50))) <= on_offer
        return published


def _kind(ad):
    return KINDS[ad % len(KINDS)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=100)
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as folder:
        print(f"{Classifieds(Path(folder), days).run(days)} of {days} refreshes published.")
