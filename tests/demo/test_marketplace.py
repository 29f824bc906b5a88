import polars as pl
import pytest

from tests.support import END
from twinbeat.demo.marketplace import generate


@pytest.mark.parametrize(("events", "users", "items"), [(1, 1, 1), (50, 4, 4), (20_000, 900, 2000)])
def test_any_size_comes_out_as_asked_and_repeats(events, users, items):
    market = generate(events, users, items, end=END)
    assert (len(market.events), len(market.items)) == (events, items)
    assert market.events.equals(generate(events, users, items, end=END).events)


def test_visitors_look_at_live_ads_in_one_city():
    market = generate(end=END)
    views = market.events.join(market.items, on="item", maintain_order="left")
    assert views["time"].is_between(views["created"], views["expires"]).all()
    stays = views.select(pl.col("city") == pl.col("city").shift().over("session"))
    assert stays.to_series().mean() > 0.8
