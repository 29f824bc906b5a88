import json

import numpy as np
import polars as pl
import pytest
from prefect.client.schemas.filters import ArtifactFilter

from tests.support import END, MARKET, Shop, command
from twinbeat.core.errors import GateError
from twinbeat.demo.marketplace import generate
from twinbeat.flows import evaluate, forget, refresh, retrain, rollback
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.releases.active import read_active
from twinbeat.tasks.prefect_server.keys import workspace_key

USER, ITEM, *_ = MARKET.events.columns


def test_shuffled_items_are_refused_until_forced_and_scores_follow_a_rollback(tmp_path, prefect):
    shop = Shop.create(tmp_path, use=["blend", "item-knn", "c5", "popular"])
    text = shop.settings_file.read_text()
    shop.settings_file.write_text(text.replace("[[events]]", "[[events]]\nsnapshot = true", 1))
    healthy, scores = retrain(shop.root).models, read_active(shop).scorecard
    shop.write("events/history.csv", MARKET.events.with_columns(pl.col(ITEM).shuffle(seed=0)))

    with pytest.raises(GateError, match=r"the new blend scores \d+% less.*retrain --force"):
        retrain(shop.root)
    served = refresh(shop.root)
    assert (served.published, served.models) == (True, healthy)
    assert "promotion gate" in read_active(shop).left_out["item-knn"]

    forced = retrain(shop.root, force=True)
    assert forced.models != healthy
    assert "the new blend scores" in " ".join(forced.warnings)
    assert "were forced through" in shop.evaluation_report.read_text()
    assert not read_active(shop).left_out
    assert read_active(shop).scorecard not in (None, scores)
    rollback(shop.root)
    assert read_active(shop).scorecard == scores


def test_a_weaker_model_is_refused_though_the_list_rules_changed_with_it(trained, prefect):
    text = trained.settings_file.read_text().replace('"item-knn", "c5", "popular"', '"popular"', 1)
    trained.settings_file.write_text(f"{text}\n[lists]\nmax_age_days = 3650\n")
    trained.expect("promotion", "behind_references", max_value=1)
    with pytest.raises(GateError, match=r"popular is \d+% worse than the live item-knn"):
        retrain(trained.root)

    key = f"retrain-{workspace_key(trained)}"
    (artifact,) = (
        each.data
        for each in prefect.read_artifacts(artifact_filter=ArtifactFilter(key={"any_": [key]}))
    )
    page = trained.evaluation_report.read_text()
    assert page.partition("</h1>\n")[2].startswith("<p>The new models were refused")
    assert page.index("New against live") < page.index("<img")
    for told in (page, artifact):
        assert "The new popular was refused, and the live item-knn stays the default." in told
        assert "The default model is popular" not in told

    live = evaluate(trained.root)
    assert (live.subject, live.scorecard.standings["similar"].model) == ("live", "item-knn")


def test_a_flood_of_junk_in_what_is_learned_from_is_refused(trained):
    rng = np.random.default_rng(0)
    junk = zip(*(rng.choice(MARKET.events[name], 4_000) for name in (USER, ITEM)), strict=True)
    trained.add_events("junk", junk, at="2024-04-01 00:00:00")
    with pytest.raises(GateError, match=r"new item-knn scores \d+% less than the live item-knn"):
        retrain(trained.root)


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
    more = generate(events=6_000, users=150, items=200, end=END).events  # A replay needs them.
    trained.write("events/more.csv", more.with_columns(session="more-" + pl.col("session")))
    before, out = trained.status(), tmp_path / "quality.html"
    done = command("evaluate", "-w", trained.root, "--replay", "--json", "--out", out)
    found, page = json.loads(done.stdout), out.read_text()
    similar = found["tasks"]["similar"]
    assert list(similar["models"]) == ["item-knn", "c5", "popular"]
    assert similar["rules"][0]["score"] == similar["models"]["item-knn"]["metrics"]["hit_rate"]
    assert found["replay"]["tasks"]["similar"]
    assert page == trained.evaluation_report.read_text()
    assert page.count("<img") >= 3
    assert similar["winner"]["model"] == "item-knn"
    assert "item-knn at &#34;Similar items&#34;" in page.partition("</h1>")[2].split("</p>")[0]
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
