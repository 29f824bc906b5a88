"""The shared cases, with nothing but guessed settings."""

import pytest

import twinbeat
from tests.support import Shop, command, listed
from twinbeat.flows import retrain
from twinbeat.pipeline.initialise import initialise


@pytest.fixture
def run(shared, tmp_path, prefect):
    def run(case, events="events.csv", items=None, edit=lambda text: text, **choices):
        shop, folder = Shop(tmp_path / events), shared / "cases" / case
        initialise(shop, folder / events, items and folder / items, **choices)
        shop.settings_file.write_text(edit(shop.settings_file.read_text()))
        retrain(shop.root)
        assert not shop.status().problems
        return twinbeat.open(shop.root)

    return run


def test_variant_rows(run):
    results = run("variant-rows", items="products.csv").similar("lamp", where=["Type=Kitchen"])
    assert [(r["item"], r["title"]) for r in results["results"]] == [("mug", "Stone mug")]


def test_thumbs_down(run):
    assert listed(run("thumbs-down").recommend("nobody"))[-1] == "awful"


def test_dislike_type(run):
    results = run("dislike-type").recommend("me")["results"]
    assert listed({"results": results}) == ["comedy2", "horror2"]
    assert {cause for result in results for cause in result.get("because", [])} == {"comedy1"}


@pytest.mark.parametrize("file", ["clean.csv", "one-zero.csv"])
def test_zero_time(run, file):
    assert listed(run("zero-time", file).recommend("me", 2, "ease")) == ["new", "old"]


def test_consumed_typo(run):
    live = run("consumed-typo", edit=lambda text: text.replace('["Purchase"]', '["purchase"]'))
    assert sorted(listed(live.recommend("u1"))) == ["lamp", "mug"]


def test_future_item(run):
    assert listed(run("future-item", items="items.csv").recommend("u2")) == ["b"]


def test_nested_json(run):
    live = run("nested-json", "sessions.jsonl", item="events")
    assert sorted(listed(live.recommend("nobody"))) == ["1", "2", "3", "4"]


def test_zero_expiry(run):
    assert sorted(listed(run("zero-expiry", items="items.csv").recommend("nobody"))) == list("abc")


def test_transaction_id(run):
    assert listed(run("transaction-id").similar("stove", model="next-item"))[0] == "pegs"


def test_init_shows_and_writes_what_each_type_means(tmp_path):
    names = ["View", "view", "add_to_cart", "purchase", 'odd "one"', "refund", "impression"]
    rows = (f"u{n},i{n},{name}\n" for n, name in enumerate(names))
    (tmp_path / "log.csv").write_text("user,item,event_type\n" + "".join(rows))
    shown = command("init", "--events", tmp_path / "log.csv", "-w", tmp_path).stdout
    settings = Shop(tmp_path).settings
    assert {name.lower(): weight for name, weight in settings.types.items()} == {
        "view": 0.2,
        "add_to_cart": 0.5,
        "purchase": 1,
        'odd "one"': 1,
        "refund": -1,
        "impression": 0,
    }
    assert sorted(settings.consumed) == ['odd "one"', "purchase"]
    assert "types.refund" in shown and "consumed" in shown
