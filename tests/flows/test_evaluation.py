import json

import polars as pl
import pytest

from tests.support import MARKET, Shop, command
from twinbeat.errors import GateError
from twinbeat.flows import evaluate, forget, refresh, retrain, rollback
from twinbeat.initialise import initialise
from twinbeat.training.active import read_active

USER, ITEM, *_ = MARKET.events.columns


def test_shuffled_items_are_refused_until_forced_and_scores_follow_a_rollback(tmp_path, prefect):
    shop = Shop.create(tmp_path, use=["blend", "item-knn", "c5", "popular"])
    text = shop.settings_file.read_text()
    shop.settings_file.write_text(text.replace("[[events]]", "[[events]]\nsnapshot = true", 1))
    healthy, scores = retrain(shop.root).models, read_active(shop).scorecard
    shop.write("events/history.csv", MARKET.events.with_columns(pl.col(ITEM).shuffle(seed=0)))

    with pytest.raises(GateError, match=r"similar items: blend lost \d+%.*retrain --force"):
        retrain(shop.root)
    served = refresh(shop.root)
    assert (served.published, served.models) == (True, healthy)
    assert "promotion gate" in read_active(shop).left_out["item-knn"]

    forced = retrain(shop.root, force=True)
    assert forced.models != healthy
    assert "blend lost" in " ".join(forced.warnings)
    assert not read_active(shop).left_out
    assert read_active(shop).scorecard not in (None, scores)
    rollback(shop.root)
    assert read_active(shop).scorecard == scores


def test_twenty_healthy_retrains_on_growing_data_all_pass(shop, prefect):
    for night in range(20):
        shop.write("events/history.csv", MARKET.events.head(2_100 + 100 * night))
        assert retrain(shop.root, ["item-knn"]).published
    assert read_active(shop).scorecard.standings.keys() == {"for_you", "similar"}


def test_a_weak_model_can_be_retrained_again_and_again(tmp_path, prefect):
    shop = Shop.create(tmp_path, use=["c5"])
    assert retrain(shop.root).models != retrain(shop.root).models
    deficit = read_active(shop).scorecard.standings["similar"].deficits["item-knn"]
    assert deficit.value > 3 * deficit.error


def test_forgetting_overrides_a_refusal(trained):
    trained.expect("promotion", "collapse", min_value=1)
    assert forget(trained.root, MARKET.events[USER][0]).dropped_models == []


def test_the_command_reports_without_ids_and_leaves_the_release_alone(trained, tmp_path):
    before, out = trained.status(), tmp_path / "quality.html"
    done = command("evaluate", "-w", trained.root, "--replay", "--json", "--out", out)
    found, page = json.loads(done.stdout), out.read_text()
    similar = found["tasks"]["similar"]
    assert list(similar["models"]) == ["item-knn", "c5", "popular"]
    assert similar["rules"][0]["score"] == similar["models"]["item-knn"]["metrics"]["hit_rate"]
    assert found["replay"]["tasks"]["similar"]
    assert page == trained.evaluation_report.read_text()
    assert page.count("<img") >= 3
    assert "://" not in page
    words = " ".join(line for line in page.splitlines() if not line.startswith("<img"))
    assert not [user for user in MARKET.events[USER].unique() if user in words + done.stdout]
    assert (trained.status().release, trained.status().models) == (before.release, before.models)


def test_a_tiny_table_is_too_little_to_measure_even_before_training(tmp_path, prefect):
    shop = Shop(tmp_path)
    cells = [(user, item, 1 + (user + item) % 5) for user in range(4) for item in range(4)]
    shop.write("ratings.csv", pl.DataFrame(cells, ["user", "item", "rating"], orient="row"))
    initialise(shop, tmp_path / "ratings.csv", None)
    shop.configure(top='use = ["c5"]')
    assert evaluate(tmp_path).method == "random"
    assert shop.evaluation_report.read_text().count("too little data to measure") == 3
