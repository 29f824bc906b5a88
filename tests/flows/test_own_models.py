"""A user's own model in a workspace, and exported vectors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.serving.conftest import running
from tests.support import Shop, listed
from twinbeat.core.errors import DamagedError, SettingsError
from twinbeat.data.event_types import type_code
from twinbeat.flows import evaluate, export, refresh, retrain
from twinbeat.flows.plans import plans
from twinbeat.plugins import Floats, example
from twinbeat.plugins.example import PureSvd

EXAMPLE = "twinbeat.plugins.example:PureSvd"


class Constant(PureSvd):
    name = "constant"

    def score_all(self, histories):
        return np.ones((len(histories), len(self.fitted.items)))


class Unstorable(PureSvd):
    name = "unstorable"

    @classmethod
    def fit(cls, data, settings, seed):
        return data.cells.to_csr(data.n_items)


class ShortScores(PureSvd):
    name = "short"

    def score(self, query, candidates):
        scores = super().score(query, candidates)
        return scores[~np.isnan(scores)]


class Misplaced(PureSvd):
    name = "misplaced"
    placed: Floats

    def place(self, arrivals):
        return self.placed.copy()


class LastCarted(PureSvd):
    """It reads the events themselves."""

    name = "last-carted"

    def score_all(self, histories):
        scores, events = super().score_all(histories), histories.events
        for event in np.flatnonzero(events.types == type_code("cart")):
            scores[events.items.owners[event], events.items.columns[event]] = (
                events.times[event] / 1e6
            )
        return scores


class Changing(PureSvd):
    name = "changing"


class Renamed(NamedTuple):
    vectors: Floats

    @property
    def items(self):
        return self.vectors


class Changed(Changing):
    fitted: Renamed

    @classmethod
    def fit(cls, data, settings, seed):
        return Renamed(*super().fit(data, settings, seed))


def own(name):
    return f"tests.flows.test_own_models:{name}"


def test_it_is_gated_evaluated_blended_refreshed_and_served(tmp_path, prefect):
    shop = Shop.create(
        tmp_path,
        use=(
            "blend",
            EXAMPLE,
            *map(own, ("Constant", "Unstorable", "ShortScores", "Misplaced")),
            "popular",
        ),
    )
    shop.configure("[models.pure-svd]\nfactors = 8")
    summary = retrain(shop.root)
    assert sorted(summary.fitted) == ["blend", "popular", "pure-svd"]
    assert "Scores are not constant" in summary.left_out["constant"]
    assert "Cannot store `state`, which is a csr_array" in summary.left_out["unstorable"]
    assert "pure-svd" in evaluate(shop.root).tasks["for_you"].models

    assert "`score` of short returned the shape" in summary.left_out["short"]
    assert "(in `place`, tests.flows.test_own_models line" in summary.left_out["misplaced"]

    shop.add_events("today", [("newcomer", "ad-7"), ("newcomer", "never-seen")])
    assert refresh(shop.root).published
    unseen = twinbeat.open(shop.root).similar("never-seen", model="pure-svd")["results"]
    assert {result["source"] for result in unseen} == {"popular"}
    with running(shop) as client:
        for model, source in ("blend", "blend:pure-svd"), ("pure-svd", "pure-svd"):
            answer = client.get("/recommend", params={"user": "newcomer", "model": model}).json()
            assert answer["results"][0]["source"] == source
        assert "pure-svd" in client.get("/").text + client.get("/explore/release").text
        assert "no model" in client.get("/recommend", params={"model": "os:system"}).text

    assert retrain(shop.root, [EXAMPLE]).fitted == ["pure-svd"]
    with pytest.raises(SettingsError, match="There is no model"):
        retrain(shop.root, [own("LastCarted")])
    nightly = plans(shop, on_work_pool=False)[1]
    assert "pure-svd" in nightly.parameters["models"]
    assert "pure-svd" in str(nightly.form["properties"]["models"])


def test_it_sees_stored_and_posted_events_with_their_types_and_times(tmp_path, prefect):
    shop = Shop.create(tmp_path, use=(own("LastCarted"),))
    shop.configure("[lists]\nrepeats = true")
    retrain(shop.root)
    carted = {"user": "user-3", "item": "ad-9", "type": "Cart", "time": "2024-06-30T01:00:00Z"}
    with running(shop) as client:
        client.post("/events", json=[carted]).raise_for_status()
        posted = client.get("/recommend", params={"user": "user-3"}).json()
    refresh(shop.root)
    for answer in posted, twinbeat.open(shop.root).recommend("user-3"):
        assert listed(answer)[0] == "ad-9"
        assert answer["results"][0]["score"] == pytest.approx(1719.7092)


@pytest.mark.parametrize("change", ["removed", "new state"])
def test_a_retrain_replaces_a_model_whose_code_has_changed(tmp_path, prefect, monkeypatch, change):
    shop = Shop.create(tmp_path, use=("blend", own("Changing"), "ease"))
    retrain(shop.root)
    if change == "removed":
        monkeypatch.delitem(globals(), "Changing")
        shop.settings_file.write_text(
            shop.settings_file.read_text().replace(f'"{own("Changing")}", ', "")
        )
    else:
        monkeypatch.setitem(globals(), "Changing", Changed)
    with pytest.raises(DamagedError, match="Run `twinbeat retrain"):
        twinbeat.open(shop.root).recommend("user-3", model="changing")
    assert ("changing" in retrain(shop.root).models) == (change == "new state")
    assert twinbeat.open(shop.root).recommend("user-3")["results"][0]["source"].startswith("blend:")
    assert not shop.status().problems


def test_the_manual_shows_the_example_as_it_is():
    manual = Path(__file__).parents[2] / "docs/own-models.md"
    assert Path(example.__file__).read_text() in manual.read_text()


def test_exported_vectors_give_the_models_scores(tmp_path, prefect):
    shop = Shop.create(tmp_path, use=("ease", "word2vec"))
    retrain(shop.root)
    for name in "vectors.parquet", "vectors.csv":
        export(shop.root, "vectors", tmp_path / name)
    table, flat = (
        pl.read_parquet(tmp_path / "vectors.parquet"),
        pl.read_csv(tmp_path / "vectors.csv"),
    )
    assert (table.columns, set(table["source"])) == (["item", "vector", "source"], {"word2vec"})
    np.testing.assert_allclose(flat.select(r"^vector_\d+$"), table["vector"].to_numpy(), 1e-6)
    vectors = dict(zip(table["item"], table["vector"].to_numpy(), strict=True))
    assert all(vector.any() for vector in vectors.values())
    anchor = table["item"][0]
    for result in twinbeat.open(shop.root).similar(anchor, 5, "word2vec")["results"]:
        assert result["score"] == pytest.approx(vectors[anchor] @ vectors[result["item"]], 1e-5)
    with pytest.raises(SettingsError, match="ease has no vectors"):
        export(shop.root, "vectors", tmp_path / "none.csv", model="ease")
    assert not (tmp_path / "none.csv").exists()
