"""A sudden large loss is held back until it is mended or accepted."""

import json

import polars as pl
import pytest

import twinbeat
from tests.support import MARKET, command, listed
from tests.turnover import Classifieds
from twinbeat.core.errors import GateError
from twinbeat.flows import forget, ingest, refresh, retrain, rollback

ITEMS = MARKET.items.drop("expires")


def gates(shop):
    return [problem.gate for problem in shop.status().problems]


def edit_settings(shop, old, new):
    assert old in shop.settings_file.read_text()
    shop.settings_file.write_text(shop.settings_file.read_text().replace(old, new, 1))


def test_a_cut_catalogue_is_held_back_while_refreshes_go_on(trained):
    trained.write("items.csv", ITEMS.head(20))
    trained.add_events("today", [("newcomer", "ad-150")])

    assert refresh(trained.root).published

    status = json.loads(command("status", "--json", "-w", trained.root).stdout)
    assert (status["eligible"], [p["subject"] for p in status["problems"]]) == (200, ["items.csv"])
    assert "20 of the 200" in command("status", "--check", "-w", trained.root, fails=True).stderr
    assert "ad-150" not in listed(twinbeat.open(trained.root).recommend("newcomer", 1000))

    trained.write("items.csv", ITEMS)
    refresh(trained.root)
    assert not gates(trained)


def test_force_accepts_one_loss_and_not_the_next(trained):
    trained.write("items.csv", ITEMS.head(80))
    with pytest.raises(GateError, match="--force"):
        ingest(trained.root)
    command("ingest", "--force", "-w", trained.root)
    refresh(trained.root)
    assert (trained.status().eligible, gates(trained)) == (80, [])

    refresh(trained.root, force=True)  # With nothing to accept, it saves nothing for later.
    trained.write("items.csv", ITEMS.head(20))
    refresh(trained.root)
    assert (trained.status().eligible, gates(trained)) == (80, ["items"])
    command("refresh", "--force", "-w", trained.root)
    assert (trained.status().eligible, gates(trained)) == (20, [])


def test_a_rule_that_leaves_few_items_or_none_is_held_back(trained):
    before = trained.settings_file.read_text()
    trained.configure("[lists]\nmax_age_days = 1")
    with pytest.raises(GateError, match="No item can be listed"):
        refresh(trained.root)
    trained.settings_file.write_text(before)
    refresh(trained.root)
    assert not gates(trained)

    trained.configure(f"[lists]\nblock = {json.dumps(ITEMS['item'][30:].to_list())}")
    with pytest.raises(GateError, match="30 items to list, where the live release has 200"):
        refresh(trained.root)
    assert (trained.status().eligible, gates(trained)) == (200, ["release"])
    refresh(trained.root, force=True)
    assert (trained.status().eligible, gates(trained)) == (30, [])


def test_a_filter_that_removes_most_events_is_held_back(trained):
    edit_settings(
        trained, "[[events]]", '[[events]]\nkeep = [{ column = "user", matching = "7$" }]'
    )
    with pytest.raises(GateError, match="events, where the live release has 4,000"):
        refresh(trained.root)


def test_lists_that_collapse_into_fillers_are_held_back(trained):
    trained.write("items.csv", ITEMS.with_columns(item="sku-" + pl.col("item")))
    with pytest.raises(GateError, match="would be 100% fillers"):
        refresh(trained.root)
    assert trained.status().release == "00000001"


def test_lists_that_collapse_onto_a_few_items_need_force_or_a_rollback(trained):
    trained.expect("promotion", "collapse", max_value=1)
    edit_settings(trained, '["item-knn", "c5", "popular"]', '["popular"]')
    with pytest.raises(GateError):
        retrain(trained.root)
    assert list(retrain(trained.root, force=True).models) == ["popular"]
    edit_settings(trained, '["popular"]', '["item-knn"]')
    assert list(retrain(trained.root).models) == ["item-knn"]
    assert list(rollback(trained.root).models) == ["popular"]
    assert not gates(trained)


def test_forgetting_most_of_the_log_is_not_held_back(trained):
    trained.add_events("crawl", [("crawler", f"ad-{n % 200 + 1}") for n in range(6_000)])
    refresh(trained.root)
    assert forget(trained.root, "crawler").release
    assert (trained.status().events, gates(trained)) == (4_000, [])


def test_steady_turnover_trips_nothing(tmp_path, prefect):
    assert Classifieds(tmp_path, days=6).run(days=6) == 6
