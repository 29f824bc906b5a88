import weakref

import pytest

import twinbeat
from tests.support import MARKET, Shop
from twinbeat.demo import podcasts
from twinbeat.flows import beats, retrain
from twinbeat.models.c5.c5 import C5
from twinbeat.models.knn.item_knn import ItemKnn
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.training import trials
from twinbeat.pipeline.training.fit import fit_version
from twinbeat.pipeline.training.lineup_quality import evaluate_new
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot


def trials_of(shop):
    twinbeat.flows.ingest(shop.root)
    return StoredTrials(shop, Snapshot(take_snapshot(shop)))


@pytest.fixture
def refits(trained, monkeypatch):
    """Asks for the trial of the live c5, and gives the events of each fit so far."""
    fit, fitted = C5.fit, []
    monkeypatch.setattr(C5, "fit", lambda data, *a: fitted.append(data.events) or fit(data, *a))

    def ask():
        trials_of(trained).of({"c5": read_active(trained).models["c5"]})
        return fitted

    return ask


def test_a_stored_trial_is_reused_unless_it_saw_what_is_now_held_out(trained, refits):
    pairs = MARKET.events.select("user", "item")
    trained.add_events("later", pairs.tail(300).rows())
    assert refits() == []
    # Older history moves the cut-off back, over events that the stored trial was fitted on.
    trained.add_events("earlier", pairs.rows(), at="2023-01-01 00:00:00")
    (events,) = refits()
    assert events.serial.max() <= read_active(trained).models["c5"].last_serial


def test_a_stored_trial_is_not_reused_once_its_rows_were_stored_anew(trained, refits):
    text = trained.settings_file.read_text()
    assert 'timezone = "UTC"' in text
    trained.settings_file.write_text(text.replace('timezone = "UTC"', 'timezone = "Asia/Tokyo"', 1))
    (events,) = refits()
    assert events.serial.min() > read_active(trained).models["c5"].last_serial


def test_a_live_model_that_fails_does_not_stop_its_replacement(trained, monkeypatch):
    live, current = read_active(trained).models, trials_of(trained)
    unchanged = evaluate_new(current, live, live)
    assert [pair.change for pair in unchanged.against_live.values()] == [0, 0]

    monkeypatch.setattr(C5, "propose", lambda *_: 1 / 0)
    found = evaluate_new(current, {"popular": live["popular"]}, {"c5": live["c5"]})
    assert (found.live_failure, found.against_live) == ("ZeroDivisionError", {})


def test_the_live_values_keep_their_settings_and_a_larger_error_is_a_loss(tmp_path, prefect):
    shop = Shop(tmp_path)
    shop.write(
        "counts.csv", podcasts.generate(shows=300, apps=100).events.rename({"value": "count"})
    )
    initialise(shop, tmp_path / "counts.csv", None)
    shop.configure(top='use = ["c5"]')
    retrain(shop.root)
    live = read_active(shop).models
    shop.configure("[models.c5]\nitem_clusters = 1\nuser_clusters = 1")
    current = trials_of(shop)
    pair = evaluate_new(current, {"c5": fit_version(current, "c5", {})}, live).against_live[
        "values"
    ]
    assert pair.new.value > pair.live.value
    assert pair.change == pytest.approx(pair.live.value / pair.new.value - 1)


def test_the_blend_is_the_default_and_can_be_asked_for_first(tmp_path, prefect, monkeypatch):
    shop = Shop.create(tmp_path, use=("blend", "ease", "popular"))
    before = retrain(shop.root, ["blend"]).models
    assert list(before) == ["ease", "popular", "blend"]
    # The gate must judge the rankers that stay live, not ones that would never be served.
    monkeypatch.delattr(trials.Trials, "learn_blend")
    after = retrain(shop.root, ["ease"]).models
    assert [name for name in after if after[name] != before[name]] == ["ease"]
    answer = twinbeat.open(shop.root).recommend("user-1")
    assert (answer["model"], answer["results"][0]["source"][:6]) == ("blend", "blend:")


def test_a_log_too_small_to_hold_pairs_out_still_gets_its_artifact(tmp_path, prefect):
    (tmp_path / "log.csv").write_text("user,item\na,x\na,y\nb,y\n")
    (tmp_path / "items.csv").write_text("item,title\nx,red chair\ny,blue table\n")
    initialise(Workspace(tmp_path), tmp_path / "log.csv", tmp_path / "items.csv")
    assert retrain(tmp_path, ["siamese"]).fitted == ["siamese"]


def test_a_retrain_frees_its_trials_before_it_drafts_the_release(trained, monkeypatch):
    made, alive = [], []
    init, draft = StoredTrials.__init__, beats._bring_up_to_date
    monkeypatch.setattr(
        StoredTrials, "__init__", lambda self, *a: made.append(weakref.ref(self)) or init(self, *a)
    )
    monkeypatch.setattr(
        beats,
        "_bring_up_to_date",
        lambda *a, **k: alive.extend(r() for r in made) or draft(*a, **k),
    )
    retrain(trained.root)
    assert alive == [None]


def test_a_reference_that_cannot_be_fitted_does_not_end_a_retrain(tmp_path, prefect, monkeypatch):
    shop = Shop.create(tmp_path, use=("ease", "popular"))
    monkeypatch.setattr(ItemKnn, "fit", lambda *_: 1 / 0)
    assert retrain(shop.root).fitted == ["ease", "popular"]
