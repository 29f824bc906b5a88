import pytest

from tests.serving.explorer.reading import address_of, ids, region, words
from tests.serving.explorer.small_shop import REJECTED, TAKEN


def all_pages(client, label):
    address, found = "/explore/user?user=busy", []
    while address:
        panel = region(client.get(address), label)
        found.append(ids(panel))
        address = address_of(panel, "Next")
    assert len(found) > 1
    return [item for page in found for item in page]


def test_the_pages_hold_all_of_a_history_newest_first(small_site):
    assert all_pages(small_site, "History") == TAKEN[::-1]


def test_the_pages_hold_all_that_was_rejected(small_site):
    assert sorted(all_pages(small_site, "Rejected")) == REJECTED
    assert "Rejected" in words(region(small_site.get("/explore/user?user=busy"), "Rejected"))


@pytest.mark.parametrize("name", ["start", "rejected"])
def test_a_page_past_the_end_leads_back(small_site, name):
    response = small_site.get(f"/explore/user?user=busy&{name}={10**30}")
    assert small_site.get(address_of(response.text, "Previous")).is_success


def test_every_result_has_its_reason_in_the_api_and_on_the_page(small_site):
    results = small_site.get("/recommend?user=one&k=100").json()["results"]
    assert [(r["item"], r["reason"], r.get("because")) for r in results[:2]] == [
        ("large", "goes with items of the history", ["small"]),
        ("push", "popular", None),
    ]
    assert (results[-1]["item"] in REJECTED, results[-1]["reason"]) == (True, "fills the list")
    panel = region(small_site.get("/explore/user?user=one"), "List")
    chosen, fillers = panel.split("the most popular items fill the list")
    assert (ids(chosen), words(fillers).count("Popular")) == (["large"], 9)
    assert "Because of Blue chair small" in words(chosen)
