import re
import shutil

import polars as pl
import pytest

from tests.serving.explorer.reading import ids, words
from twinbeat.pipeline.releases.live import open_live
from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.explorer.search import search


def found(client, query):
    return ids(client.get("/", params={"q": query}).text)


@pytest.mark.parametrize(
    ("query", "item"),
    [
        ("STRASSENLAMPE cafe", "50% off?x=1&y=2#top+"),
        ("СТУЛ синий", "ΟΔΟΣ"),
        ("οδος", "ΟΔΟΣ"),
        ("い椅", "椅子/一"),
        ("أزرق", "كرسي"),
        ("..", "../.."),
        ("ＱＵＯＴＥＤ", "../.."),
    ],
)
def test_search_ignores_case_accents_and_width(site, query, item):
    assert found(site, query) == [item]


def test_search_agrees_with_a_plain_scan(odd):
    lookups = open_live(odd).lookups
    rows = pl.read_csv(odd.root / "items.csv").select("item", "title", "category", "city").rows()
    texts = {row[0]: " ".join(row).lower() for row in rows}
    for query in ("blue", "CHAIR red", "chair paris", "ad-1", "music ly", "nothing like it"):
        asked = query.lower().split()
        holders = {item for item in texts if all(word in texts[item] for word in asked)}
        whole = {i for i in holders if all(re.search(rf"\b{word}\b", texts[i]) for word in asked)}
        positions, count = search(lookups, query)
        items = [lookups.items[at] for at in positions.tolist()]
        assert (sorted(items), set(items[:count])) == (sorted(holders), whole)


def test_words_may_be_in_different_columns(small_site):
    assert found(small_site, "blue chair paris") == ["small", "large"]
    assert found(small_site, "folding, Lyon") == ["red"]


def test_whole_words_come_first_and_titles_before_columns(small_site):
    assert found(small_site, "")[0] == "push"
    whole, partial = small_site.get("/?q=red+chair").text.split("only part of a word")
    assert (ids(whole), ids(partial)) == (["red", "cushion"], ["pair", "push"])


def test_an_exact_id_is_first_and_unlisted_items_are_last(small_site):
    assert found(small_site, "vase-69")[0] == "vase-69"
    assert found(small_site, "red")[0] == "red"
    assert set(found(small_site, "lamp")[-4:]) == {"coming", "expired", "old", "blocked"}


def test_a_posted_item_is_found_by_its_posted_columns_alone(small, served, tmp_path):
    copy = shutil.copytree(small.root, tmp_path / "shop", ignore=shutil.ignore_patterns("pipe.png"))
    client = served(Workspace(copy))
    assert found(client, "brest") == []
    rows = [{"item": item, "title": "Zither", "city": "Brest"} for item in ("new", "south")]
    rows[0]["photo"] = "items/unnamed.png"
    assert client.post("/items", json=rows).is_success
    assert client.delete("/items?item=south").is_success
    assert (found(client, "zither brest"), found(client, "nice")) == (["new", "south"], [])
    assert "south city Brest Withdrawn" in words(client.get("/?q=zither").text)
    assert client.get("/explore/picture?item=new&column=photo").is_success
