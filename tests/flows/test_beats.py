import shutil
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.support import MARKET, Shop, listed
from twinbeat.core.errors import GateError
from twinbeat.core.storage import finished_folders
from twinbeat.flows import ingest, refresh, retrain
from twinbeat.models.c5.c5 import C5
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.releases.live import published

ITEMS = MARKET.items.drop("expires")
BUSY = MARKET.events["item"].value_counts().sort("count", "item")["item"].tail(3).to_list()


def test_a_refresh_answers_for_new_arrivals_with_the_same_models(trained):
    live, before = twinbeat.open(trained.root), trained.status()
    fans = MARKET.events.filter(item=BUSY[0])["user"].unique()
    trained.write("items.csv", pl.concat([ITEMS, ITEMS.head(1).with_columns(item=pl.lit("0-new"))]))
    trained.add_events("today", [*((fan, "0-new") for fan in fans), ("newcomer", BUSY[0])])

    assert refresh(trained.root).published

    after = trained.status()
    assert after.models == before.models
    assert (after.users, after.items) == (before.users + 1, before.items + 1)
    assert listed(live.similar("0-new", 1, "item-knn")) == [BUSY[0]]
    first = live.recommend("newcomer", model="item-knn")["results"][0]
    assert (first["item"], first["because"]) == ("0-new", [BUSY[0]])
    assert isinstance(live.describe("0-new")["c5"]["cluster"], int)


def test_a_refresh_with_nothing_to_do_makes_no_release(trained):
    assert not refresh(trained.root).published
    assert len(published(trained)) == 1


def test_releases_share_unchanged_files_and_old_state_is_pruned(trained):
    trained.configure("[keep]\nreleases = 2\nretrains = 1")
    for number in range(3):
        trained.add_events(f"batch-{number}", [("user-1", BUSY[number])])
        retrain(trained.root, ["popular"])
    new, old = published(trained)
    assert all(
        file.samefile(old.fitted("c5") / file.name) for file in new.fitted("c5").glob("*.npy")
    )
    assert len(finished_folders(trained.models / "popular")) == 2
    assert len(finished_folders(trained.snapshots)) == 1


def test_a_withdrawn_item_leaves_the_lists_until_it_returns(trained):
    live = twinbeat.open(trained.root)
    trained.write("items.csv", ITEMS.filter(pl.col("item") != BUSY[0]))
    refresh(trained.root)
    assert BUSY[0] not in listed(live.recommend("stranger", 1000))
    assert len(listed(live.similar(BUSY[0]))) == 10
    trained.write("items.csv", ITEMS)
    refresh(trained.root)
    assert BUSY[0] in listed(live.recommend("stranger", 1000))


def test_expiry_follows_the_wall_clock(tmp_path, prefect, monkeypatch):
    shop = Shop(tmp_path)
    tomorrow = datetime.now(UTC).replace(tzinfo=None) + timedelta(1)
    shop.write("events.csv", MARKET.events)
    shop.write("items.csv", ITEMS.with_columns(expires=pl.when(item=BUSY[0]).then(tomorrow)))
    initialise(shop, tmp_path / "events.csv", tmp_path / "items.csv")
    retrain(tmp_path, ["popular"])
    assert BUSY[0] in listed(twinbeat.open(tmp_path).recommend("stranger", 1000))
    monkeypatch.setattr(
        "twinbeat.pipeline.releases.draft.wall_clock", lambda: time.time() + 2 * 86_400
    )
    assert refresh(tmp_path).published
    assert BUSY[0] not in listed(twinbeat.open(tmp_path).recommend("stranger", 1000))


def test_a_refused_file_fails_ingest_and_holds_nothing_back(trained):
    trained.add_events("bad", [("user-1", "ad-1")] * 30, at="never")
    trained.add_events("good", [("user-1", "ad-2")])
    other = trained.copy(trained.root.with_name("other"))
    with pytest.raises(GateError, match="observed"):
        ingest(other.root)

    assert refresh(trained.root).published

    for status in (trained.status(), other.status()):
        assert (status.events, list(status.refused)) == (4_001, ["events/bad.csv"])


@pytest.mark.parametrize("score", [1.0, np.nan])
def test_a_constant_or_nan_model_never_goes_live(trained, monkeypatch, score):
    before, propose = trained.status().models, C5.propose

    def broken(self, query, depth):
        proposed = propose(self, query, depth)
        return proposed.with_values(np.full(len(proposed.values), score))

    monkeypatch.setattr(C5, "propose", broken)
    summary = retrain(trained.root)
    assert "Scores are not constant" in summary.left_out["c5"]
    assert summary.models["c5"] == before["c5"]
    assert summary.models["item-knn"] != before["item-knn"]
    with pytest.raises(GateError, match="No model was trained"):
        retrain(trained.root, ["c5"])


def test_a_refused_release_leaves_the_live_one_and_its_models(trained):
    before = trained.status()
    trained.expect("release", "repeats", min_value=1)
    with pytest.raises(GateError, match=r"release gate.*observed 0"):
        retrain(trained.root)
    assert trained.status().release == before.release
    shutil.rmtree(trained.expectations)
    assert refresh(trained.root).models == before.models


def test_the_release_gate_catches_a_broken_promise(trained, monkeypatch):
    trained.add_events("today", [("user-1", "ad-2")])
    nothing = property(lambda self: self.cells.where(self.consumed & False))
    monkeypatch.setattr("twinbeat.data.histories.Histories.excluded", nothing)
    with pytest.raises(GateError, match="consumed item"):
        refresh(trained.root)


def test_a_four_by_four_table_goes_through_every_stage(tmp_path, prefect):
    cells = [(u, i, 1 + (u * i + u) % 5) for u in range(4) for i in range(4) if u != i]
    Shop(tmp_path).write("grid.csv", pl.DataFrame(cells, ["user", "item", "rating"], orient="row"))
    initialise(Shop(tmp_path), tmp_path / "grid.csv", None)
    retrain(tmp_path)
    live = twinbeat.open(tmp_path)
    assert listed(live.recommend(2)) == ["2"]
    assert sorted(listed(live.similar(0))) == ["1", "2", "3"]
    assert 1 <= live.predict(2, 2)["value"] <= 5
