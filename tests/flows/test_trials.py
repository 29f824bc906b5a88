import twinbeat
from tests.support import MARKET, Shop
from twinbeat.flows import retrain
from twinbeat.initialise import initialise
from twinbeat.snapshot import Snapshot
from twinbeat.training import trials
from twinbeat.training.active import read_active
from twinbeat.warehouse.export import take_snapshot
from twinbeat.workspace import Workspace


def test_a_stored_trial_is_reused_unless_it_saw_what_is_now_held_out(trained, monkeypatch):
    fit_trial, refitted = trials.fit_trial, []
    monkeypatch.setattr(trials, "fit_trial", lambda *a: refitted.append(a[0]) or fit_trial(*a))

    def refits():
        lineup = {"c5": read_active(trained).models["c5"]}
        twinbeat.flows.ingest(trained.root)
        trials.Trials.of(trained, Snapshot(take_snapshot(trained))).models(lineup)
        return refitted

    pairs = MARKET.events.select("user", "item")
    trained.add_events("later", pairs.tail(300).rows())
    assert refits() == []
    # Older history moves the cut-off back, over events that the stored trial was fitted on.
    trained.add_events("earlier", pairs.rows(), at="2023-01-01 00:00:00")
    assert refits() == ["c5"]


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
