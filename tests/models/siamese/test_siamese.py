import subprocess
import sys
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.support import END, MARKET, listed
from twinbeat.core.bundles import write_bundle
from twinbeat.core.state import flatten
from twinbeat.data.query import Query
from twinbeat.demo.marketplace import generate
from twinbeat.models.fitting import fit_model, place
from twinbeat.models.siamese.siamese import Siamese
from twinbeat.models.siamese.siamese_state import SiameseSettings
from twinbeat.pipeline.frames import from_frames

DATA = from_frames(MARKET.events, MARKET.items).data
EVERY_ITEM = np.arange(200, dtype=np.int32)


@pytest.fixture(scope="module")
def model():
    return fit_model(Siamese, DATA, SiameseSettings(), 0)


def edited(data, item, title):
    """A new version of one item, with the others' rows shifted."""
    catalogue = data.catalogue
    rows = [*np.argsort(-catalogue.versions["item"].to_numpy(), kind="stable"), -1]
    rows[-1] = catalogue.rows(data.n_items)[item]
    attributes = catalogue.attributes[rows]
    attributes[len(rows) - 1, "title"] = title
    catalogue = replace(catalogue, versions=catalogue.versions[rows], attributes=attributes)
    return replace(data, catalogue=catalogue)


def test_a_new_blue_chair_in_paris_finds_its_like_and_is_found():
    market = generate(events=40_000, users=1_500, items=3_000, end=END)
    alike = pl.col("title").str.contains("blue chair") & (pl.col("city") == "Paris")
    chairs = np.flatnonzero(market.items.select(alike).to_series()).astype(np.int32)
    new = market.items[int(chairs[0])].with_columns(item=pl.lit("new"), title=pl.lit("Blue chair"))
    before = from_frames(market.events, market.items).data
    after = from_frames(market.events, pl.concat([market.items, new])).data
    model = place(fit_model(Siamese, before, SiameseSettings(), 0), after, before.last_serial)

    found = model.propose(Query.about(np.array([3000], np.int32)), 11)
    assert len(chairs) >= 3
    assert np.isin(chairs, found.columns).sum() >= 0.8 * min(len(chairs), 10)
    assert (model.propose(Query.about(chairs), 11).columns == 3000).sum() >= 0.8 * len(chairs)


def test_only_edited_items_are_embedded_again(model, monkeypatch):
    heights, embed = [], Siamese.embed
    monkeypatch.setattr(Siamese, "embed", lambda *a: heights.append(len(a[1])) or embed(*a))
    once = edited(DATA, 5, "Green lamp")
    twice = edited(once, 5, "Red guitar")
    placed = model
    for data in (once, once, twice):
        placed = place(placed, data, DATA.last_serial)
        vectors = placed.vectors_of(EVERY_ITEM)
        np.testing.assert_array_equal(vectors, embed(model, data.catalogue.features(200)))
        assert np.flatnonzero((vectors != model.vectors_of(EVERY_ITEM)).any(axis=1)).tolist() == [5]
    assert heights == [1, 1]


def test_retyped_columns_count_as_missing(model):
    data = edited(DATA, 5, "Green lamp")
    types = dict.fromkeys(data.catalogue.column_types, "image")
    data = replace(data, catalogue=replace(data.catalogue, column_types=types))
    vector = place(model, data, DATA.last_serial).vectors_of(EVERY_ITEM[5:6])
    np.testing.assert_array_equal(vector, model.embed(pl.DataFrame({"other": [1]})))


def test_unseen_words_count(model):
    vectors = model.embed(pl.DataFrame({"title": ["Zither", "Zither strings", "Kayak paddle"]}))
    near, far = vectors[1:] @ vectors[0]
    assert near > far + 0.03
    assert vectors.shape[1] <= 256


def test_positions_without_events_change_no_weight(model):
    idle = MARKET.items.head(50).with_columns(
        item="idle" + pl.col("item"), price=pl.col("price") * 9
    )
    data = from_frames(MARKET.events, pl.concat([idle, MARKET.items])).data
    np.testing.assert_array_equal(
        Siamese.fit(data, SiameseSettings(), 0).encoder.network.table,
        model.fitted.encoder.network.table,
    )


@pytest.mark.parametrize("hidden", [0, 16])
def test_the_summary_tells_a_useful_column_from_noise(hidden):
    rng = np.random.default_rng(0)
    items = pl.DataFrame({"item": range(600), "inventory": [f"s{n % 30}" for n in range(600)]})
    items = items.with_columns(noise=rng.random(600))
    taken = 30 * rng.integers(20, size=(3000, 3)) + rng.integers(30, size=(3000, 1))
    events = pl.DataFrame({"user": np.arange(9000) // 3, "item": taken.ravel()})
    summary = (
        twinbeat.fit("siamese", events, items, hidden=hidden, epochs=50).models["siamese"].summary()
    )
    assert summary["contributions"]["inventory"] > 0.5 > 0.1 > summary["contributions"]["noise"]
    assert 2 <= len(summary["objectives"][0]) < 50


@pytest.mark.parametrize("described", ["abcd", "ab", "a", "z"])
def test_a_tiny_table_works_and_an_item_without_a_row_has_no_vector(described):
    events = pl.DataFrame({"user": list("11223344"), "item": list("abbccdda")})
    items = pl.DataFrame({"item": list(described), "title": [f"Old {n} lamp" for n in described]})
    recommender = twinbeat.fit("siamese", events, items, lists={"uncatalogued": True})
    fitted = recommender.models["siamese"].fitted
    assert np.flatnonzero(fitted.tier.present).tolist() == list(range(len(described)))
    assert np.isfinite(fitted.tier.table.codes).all()
    assert set(listed(recommender.similar("a"))) >= set("bcd")


SCORING = """
import sys, pathlib, numpy
from twinbeat.core.bundles import map_bundle
from twinbeat.models.siamese.siamese import Siamese
from twinbeat.data.query import Query
from twinbeat.core.state import restore
fitted, placed = (map_bundle(pathlib.Path(sys.argv[1], name)) for name in ("fitted", "placed"))
states = restore(Siamese.Fitted, fitted), restore(Siamese.Placed, placed)
model = Siamese(Siamese.Settings(), "clicks", *states)
assert len(model.propose(Query.about(numpy.zeros(1, numpy.int32)), 5).columns) == 5
assert not {"polars", "scipy.sparse"} & sys.modules.keys()
"""


def test_scoring_imports_no_table_library(model, tmp_path):
    write_bundle(tmp_path / "fitted", flatten(model.fitted))
    write_bundle(tmp_path / "placed", flatten(model.placed))
    subprocess.run([sys.executable, "-c", SCORING, tmp_path], check=True)


def test_ready_made_vectors_are_learnt_beside_odd_prices():
    rng = np.random.default_rng(0)
    looks = 5 + rng.normal(size=(30, 48))[np.arange(600) % 30] + rng.normal(size=(600, 48))
    prices = pl.Series([None, np.inf, 1e9, 3.5, 20.0, 7.0, 1.0] * 86)[:600]
    items = pl.DataFrame({"item": range(600), "look": looks.tolist(), "price": prices})
    taken = 30 * rng.integers(19, size=(3000, 3)) + rng.integers(30, size=(3000, 1))
    events = pl.DataFrame({"user": np.arange(9000) // 3, "item": taken.ravel()})
    recommender = twinbeat.fit("siamese", events, items)
    assert np.isfinite(recommender.models["siamese"].fitted.tier.table.codes).all()
    never_taken = range(570, 600)
    alike = [
        int(n) % 30 == item % 30 for item in never_taken for n in listed(recommender.similar(item))
    ]
    assert np.mean(alike) > 0.9
