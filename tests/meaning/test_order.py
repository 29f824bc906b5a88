"""Without times or sessions, the order of rows means nothing unless the source says so."""

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.meaning import beats
from tests.support import MARKET, listed
from tests.warehouse.shop import LOG, Shop
from twinbeat.evaluation.split import choose_split
from twinbeat.pipeline import exports
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.releases.live import open_live

PLAIN = {"path": "log/*.csv", "user": "u", "item": "i"}
MODELS = ("ease", "item-knn", "user-knn", "als", "word2vec", "siamese", "c5", "popular", "blend")


def everything(recommender):
    exported = (exports.for_you, exports.similar)
    return [pl.concat(export(recommender, 5, model)) for model in MODELS for export in exported]


@pytest.mark.parametrize("kind", ["clicks", "ratings"])
def test_shuffling_a_file_changes_no_list(tmp_path, kind):
    rng = np.random.default_rng(0)
    rows = MARKET.events.drop_nulls("user").head(1_500).select(u="user", i="item")
    types = rng.choice(["view", "purchase", "return"], len(rows), p=[0.7, 0.25, 0.05])
    rows = rows.with_columns(v=rng.integers(1, 6, len(rows)), k=types)
    catalogue = {"path": "items.csv", "item": "item", "columns": {"title": "text"}}
    results = []
    for seed in (1, 2):
        source = PLAIN | {"value": "v", "type": "k"}
        shop = Shop(tmp_path / str(seed), source, kind=kind, items=[catalogue])
        shop.write("log/a.csv", rows.sample(fraction=1, shuffle=True, seed=seed).write_csv())
        shop.write(
            "items.csv", MARKET.items.sample(fraction=1, shuffle=True, seed=seed).write_csv()
        )
        beats.retrain(shop, *MODELS)
        results.append(everything(open_live(shop.workspace)))
    for one, other in zip(*results, strict=True):
        assert one.equals(other)


def test_shuffling_a_frame_changes_no_list():
    rows = MARKET.events.drop_nulls("user").select("user", "item")
    one, other = (
        twinbeat.fit("als", rows.sample(fraction=1, shuffle=True, seed=n)) for n in (1, 2)
    )
    assert pl.concat(exports.for_you(one)).equals(pl.concat(exports.for_you(other)))


def sorted_rows():
    """Each user's items in the order of their ids, which has nothing to do with taste."""
    taken = np.random.default_rng(0).random((300, 200)) < 0.3
    users, items = np.nonzero(taken)
    return pl.DataFrame({"user": users, "item": items + 1000})


@pytest.mark.parametrize("model", ["blend", "word2vec", "siamese"])
def test_neighbours_are_not_the_next_rows(model):
    items = pl.DataFrame({"item": range(1000, 1200)}).with_columns(
        title=pl.format("The show called {}", pl.col("item").hash())
    )
    lists = pl.concat(exports.similar(twinbeat.fit(model, sorted_rows(), items), 10))
    distances = (lists["item"].cast(pl.Int32) - lists["similar"].cast(pl.Int32)).abs()
    assert (distances <= 20).mean() < 0.3  # A fifth by chance.


def test_similar_is_measured_without_order():
    data, _, ids = from_frames(sorted_rows())
    query, truth = choose_split(data).similar
    ids = ids.cast(pl.Int32).to_numpy()
    assert np.mean(np.abs(ids[query.anchors[truth.owners]] - ids[truth.columns]) <= 20) < 0.3


def test_next_item_needs_an_order():
    with pytest.raises(twinbeat.TwinbeatError, match="not `ordered`"):
        twinbeat.fit("next-item", sorted_rows())
    assert listed(twinbeat.fit("next-item", sorted_rows(), ordered=True).similar(1100, 1)) == [
        "1101"
    ]


def test_a_source_can_say_that_its_rows_are_in_order(tmp_path):
    shop = Shop(tmp_path, PLAIN | {"value": "v"}, kind="ratings")
    shop.write("log/a.csv", "u,i,v", "x,r,5", "x,q,4", "x,p,3", "x,r,1")
    shop.ingest()
    assert sorted(shop.events("value")) == [
        ("x", "p", 3),
        ("x", "q", 4),
        ("x", "r", 3),
        ("x", "r", 3),
    ]
    shop.configure(PLAIN | {"value": "v", "ordered": True}, kind="ratings")
    assert shop.events("value") == [("x", "r", 5), ("x", "q", 4), ("x", "p", 3), ("x", "r", 1)]


def test_a_column_that_only_purchases_fill_is_not_a_session(tmp_path):
    shop = Shop(tmp_path, LOG | {"type": "k", "session": "s"})
    steps = [("tent", "view", ""), ("stove", "view", ""), ("pegs", "transaction", "order")]
    rows = [
        (user, item, 10_000 * user + 60 * step, name, order and f"{order}{user}")
        for user in range(8)
        for step, (item, name, order) in enumerate(steps)
    ]
    shop.log("a", *rows, header="u,i,t,k,s")
    beats.retrain(shop, "next-item")
    assert listed(twinbeat.open(shop.root).similar("stove")) == ["pegs", "tent"]
