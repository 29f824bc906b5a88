"""The generated shop, with ids and titles that a careless page would mangle."""

import polars as pl

from tests.support import MARKET, Shop
from twinbeat.pipeline.initialise import initialise

TITLES = {
    "<b>a/b</b>": "<script>document.title='run'</script> <img src=/leak> lamp",
    "../..": "Two \"quoted\" & 'single' {{ 7 * 7 }} lamp",
    "50% off?x=1&y=2#top+": "Große Straßenlampe, Café",
    "椅子/一": "青い椅子",
    "ΟΔΟΣ": "Синий стул",
    "كرسي": "كرسي أزرق",
    "long" * 30: "Unbroken" * 20,
}
USER = '<i>ユーザー/"1"</i> & ../?'


def create(root):
    busiest = {
        column: MARKET.events[column].sort().value_counts().sort("count", column, descending=True)
        for column in ("item", "user")
    }
    renamed = pl.col("item").replace(dict(zip(busiest["item"]["item"], TITLES, strict=False)))
    user = pl.col("user").replace({busiest["user"]["user"][0]: USER})
    title = pl.col("item").replace_strict(TITLES, default=pl.col("title"))
    shop = Shop(root)
    shop.write("events/history.csv", MARKET.events.with_columns(renamed, user))
    shop.write(
        "items.csv",
        MARKET.items.drop("expires").with_columns(renamed).with_columns(title.alias("title")),
    )
    initialise(shop, root / "events", root / "items.csv")
    shop.configure(top='use = ["item-knn", "c5", "popular"]')
    return shop
