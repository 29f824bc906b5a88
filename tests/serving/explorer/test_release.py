import json
import shutil

import pytest

from tests.serving.conftest import running
from tests.serving.explorer.reading import region, words
from tests.support import listed
from twinbeat.pipeline import problems

RELEASE = "/explore/release"
MANIFEST = ".twinbeat/releases/00000001/manifest.json"
BROWSER = {"Accept": "text/html"}
OTHER_PAGES = ["/", "/explore/user", "/explore/item?item=../..", "/explore/item", "/nowhere"]


@pytest.fixture(scope="module")
def editable(odd, tmp_path_factory):
    with running(odd.copy(tmp_path_factory.mktemp("editable") / "shop")) as client:
        yield client


@pytest.fixture
def page_with(editable):
    """The release page while a file of the workspace has other contents."""

    def page(name, edit):
        file = editable.app.state.workspace.root / name
        before = file.read_text() if file.exists() else None
        file.write_text(edit(before))
        try:
            return editable.get(RELEASE)
        finally:
            file.unlink() if before is None else file.write_text(before)

    return page


def changing(**fields):
    return lambda text: json.dumps(json.loads(text) | fields)


def verdict(response):
    return words(region(response, "Verdict"))


def test_a_healthy_release_says_so_and_no_page_has_a_banner(site):
    assert verdict(site.get(RELEASE)).startswith("All is well")
    assert not any("banner" in site.get(page, headers=BROWSER).text for page in OTHER_PAGES)


def test_refused_models_ask_for_a_retrain(page_with):
    problem = problems.Problem(gate="model", subject="c5", reason="It failed.", models=["c5"])
    page = page_with(".twinbeat/problems.json", lambda _: f"[{problem.model_dump_json()}]")
    assert "mend the cause, then run twinbeat retrain." in words(region(page, "Problem"))


def test_a_refusal_leads_the_page_with_its_gate_time_and_reason(refused, refused_site):
    [problem], page = problems.standing_problems(refused), refused_site.get(RELEASE)
    assert verdict(page).startswith("1 problem needs attention Shoppers still get the lists")
    shown = words(region(page, "Problem"))
    assert "Gaterelease" in shown
    assert f"{problem.since:%Y-%m-%d %H:%M}" in shown
    assert problem.reason.replace("`", "") in shown
    assert "good" not in page.text


def test_every_other_page_links_to_a_refusal(refused_site):
    for page in OTHER_PAGES:
        text = refused_site.get(page, headers=BROWSER).text
        assert f'<a href="{RELEASE}">See what is wrong</a>' in text


def test_a_refusal_shows_before_there_is_a_release(refused, shop, served):
    client = served(shop)
    assert verdict(client.get(RELEASE)).startswith("No release yet")
    shop.state.mkdir(exist_ok=True)
    shutil.copy(refused.state / "problems.json", shop.state)
    page = client.get(RELEASE)
    assert verdict(page).startswith("1 problem needs attention There is no release yet")
    assert "Gaterelease" in words(region(page, "Problem"))
    assert "See what is wrong" in client.get("/").text


def test_a_stranger_learns_nothing_of_a_refusal(refused, served):
    client = served(refused, "sesame")
    response = client.get(RELEASE, headers=BROWSER | {"Authorization": ""})
    assert (response.status_code, "attention" in response.text) == (401, False)


def test_warnings_are_shown_as_text(page_with):
    page = page_with(MANIFEST, changing(warnings=["Only <b>2%</b> are catalogued."]))
    assert verdict(page).startswith("The lists are up to date, with 1 warning")
    assert "Only <b>2%</b> are catalogued." in words(region(page, "Warnings"))


def test_an_overdue_refresh_is_not_green(page_with):
    page = page_with(MANIFEST, changing(drafted_at="2020-01-01T00:00:00Z"))
    assert verdict(page).startswith("The lists are out of date")
    assert "good" not in page.text


def test_a_model_that_does_not_suit_the_data_is_no_problem(page_with):
    unsuited = {"svd": "It cannot be fitted: clicks have no values."}
    page = page_with(".twinbeat/models/active.json", changing(left_out=unsuited))
    assert verdict(page).startswith("All is well")
    assert "No new svd. It cannot be fitted" in words(region(page, "Models"))
    assert "warning" not in region(page, "Models")


@pytest.mark.parametrize(
    "name", [".twinbeat/problems.json", ".twinbeat/models/active.json", "twinbeat.toml"]
)
def test_a_record_that_cannot_be_read_is_a_problem(page_with, name):
    page = page_with(name, lambda _: "{")
    assert "attention" in verdict(page)
    assert name.rpartition("/")[2] in page.text


def test_a_release_with_nothing_left_to_list_is_not_green(odd, served, tmp_path):
    client = served(odd.copy(tmp_path / "shop"))
    everything = listed(client.get("/recommend?k=1000").json())
    assert client.delete("/items", params={"item": everything}).is_success
    page = client.get(RELEASE)
    assert verdict(page).startswith("No item can be listed")
    assert "good" not in page.text
