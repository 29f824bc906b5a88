"""A generated shop in which what people look at is not quite what they buy."""

import numpy as np
import polars as pl

from twinbeat.pipeline import exports

DAY = 86_400


def funnel(seed, users=1_200, items=300, visits=9_000, days=100):
    """Views, carts, purchases and returns; and the first purchases of the last tenth of the time.

    Users browse in two departments and buy in one. Some items draw the eye and seldom sell, and
    some are often sent back.
    """
    rng = np.random.default_rng(seed)
    department = np.arange(items) % 10
    draw, sells, faulty = rng.lognormal(0, 1, items), rng.beta(1, 2, items), rng.random(items) < 0.1
    buys_in, browses_in = rng.integers(10, size=(2, users))
    rows = []
    for user, start in zip(
        rng.integers(users, size=visits), rng.uniform(0, days * DAY, visits), strict=True
    ):
        chances = draw * (0.03 + (department == buys_in[user]) + (department == browses_in[user]))
        for step, item in enumerate(rng.choice(items, 4, replace=False, p=chances / chances.sum())):
            time, keen = start + 60 * step, 1 if department[item] == buys_in[user] else 0.1
            rows.append((user, item, "view", time))
            if rng.random() < keen * sells[item]:
                rows.append((user, item, "cart", time + 10))
                if rng.random() < 0.7:
                    rows.append((user, item, "purchase", time + 20))
                    if rng.random() < (0.7 if faulty[item] else 0.03):
                        rows.append((user, item, "return", time + 3 * DAY))
    events = pl.DataFrame(rows, ["user", "item", "type", "time"], orient="row")
    events = events.cast({"user": pl.String, "item": pl.String})
    past = events.filter(pl.col("time") < 0.9 * days * DAY)
    bought = events.filter(type="purchase").join(
        past.filter(type="purchase"), ["user", "item"], "anti"
    )
    return past, bought.select("user", "item").unique().join(past, "user", "semi")


def purchase_ndcg(recommender, bought):
    lists = pl.concat(exports.for_you(recommender, 10))
    gain = (1 / (pl.col("rank") + 1).log(2)).sum()
    earned = lists.join(bought, ["user", "item"], "semi").group_by("user").agg(earned=gain)
    best = bought.with_columns(rank=1 + pl.int_range(pl.len()).over("user")).filter(
        pl.col("rank") <= 10
    )
    users = best.group_by("user").agg(ideal=gain).join(earned, "user", "left").fill_null(0)
    return (users["earned"] / users["ideal"]).mean()
