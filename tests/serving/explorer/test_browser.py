import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving.explorer.odd_shop import TITLES, USER
from tests.support import listed
from twinbeat.pipeline.releases.live import open_live
from twinbeat.serving.explorer.rendering import link

CHROMIUM = shutil.which("chromium")
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
]
PIXEL = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
GREEN_ELEMENTS = """[...document.querySelectorAll("body *")].filter(element => {
    const [red, green, blue] = getComputedStyle(element).color.match(/\\d+/g).map(Number);
    return green > red + 30 && green > blue + 30;
}).length"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture(scope="module")
def browser(site, refused_site, small_site):
    """After the sites, because flows cannot run while Playwright holds the event loop."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def page(browser, site):
    """Fails its test if anything is asked of another host, or breaks the content policy."""
    faults = []

    def keep_local(route):
        if route.request.url.startswith("http://127.0.0.1:"):
            return route.continue_()
        faults.append(route.request.url)
        return route.abort()

    with browser.new_context(base_url=site.address) as context:
        context.route("**/*", keep_local)
        page = context.new_page()
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def ids_in(page, region):
    return page.locator(f"section[aria-label='{region}'] .id").all_text_contents()


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            return expect(target).to_have_css("outline-style", "solid")
    return pytest.fail(f"Tab never reaches {target}")


def test_odd_ids_and_titles_stay_text_from_search_to_neighbours(page, odd):
    live = open_live(odd)
    for item, title in TITLES.items():
        page.goto("/")
        page.get_by_label("Title, id").fill(item)
        page.get_by_role("button", name="Search").click()
        expect(page.get_by_role("heading", level=2)).to_contain_text(item)
        page.locator(".cards a").first.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(page.locator("dd").first).to_have_text(item)
        assert page.title() == f"{title} · Twinbeat"
        assert page.locator("script, main img, main bdi *").count() == 0
        assert ids_in(page, "List") == listed(live.similar(item))
        for model in ("c5", "popular"):
            results = live.similar(item, model=model)["results"]
            assert ids_in(page, model) == [r["item"] for r in results if r["source"] == model]


def test_the_keyboard_alone_reaches_an_items_alternatives(page, odd):
    page.goto("/")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_label("Title, id")).to_be_focused()
    page.keyboard.type("青い")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    for name in ("青い椅子", "Alternatives"):
        tab_to(page, page.get_by_role("link", name=name))
        with page.expect_navigation():
            page.keyboard.press("Enter")
    wanted = open_live(odd).similar("椅子/一", mode="alternatives")
    assert ids_in(page, "List") == listed(wanted)


def test_a_user_has_a_history_a_list_and_reasons_by_title(page, odd):
    live = open_live(odd)
    page.goto("/explore/user")
    page.get_by_label("User id").fill(USER)
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(USER)
    answer, newest = live.recommend(USER), live.lookups.history_of(USER).cells.columns[-1]
    assert ids_in(page, "List") == listed(answer)
    reasons = [live.describe(item)["title"] for item in answer["results"][0]["because"]]
    shown = page.locator(".reason").first.get_by_role("link")
    expect(shown).to_contain_text([title[:100] for title in reasons])
    expect(page.locator("#history li a").first).to_contain_text(
        live.lookups.facets.title(newest)[:100]
    )
    page.get_by_text("Compare with 2 other models").click()
    with page.expect_navigation():
        page.get_by_role("link", name="popular").click()
    assert ids_in(page, "List") == listed(live.recommend(USER, model="popular"))


def test_the_shoppers_list_is_large_and_the_others_are_behind_it(page):
    page.goto("/explore/item?item=../..")
    main, other = (page.locator(f"[aria-label='{name}'] li a").first for name in ("List", "c5"))
    expect(main).to_be_in_viewport()
    expect(other).to_be_hidden()
    page.get_by_text("Compare with 2 other models").click()
    assert other.bounding_box()["y"] > main.bounding_box()["y"]
    assert other.bounding_box()["height"] < main.bounding_box()["height"]


def test_pictures_load_beside_their_items(page, small_site):
    page.goto(f"{small_site.address}/?q=chair")
    pictures = page.locator(".cards img")
    expect(pictures).to_have_count(2)
    expect(pictures.first).to_have_js_property("naturalWidth", 30)
    expect(pictures.last).to_have_js_property("naturalWidth", 480)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_release_is_green_only_while_no_problem_stands(page, refused_site, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto("/explore/release")
    expect(page.get_by_role("heading", level=1)).to_have_text("All is well")
    page.get_by_text("Checks on the live release").click()
    page.get_by_text("Release gate").click()
    expect(page.get_by_role("cell", name="Yes").first).to_be_visible()
    assert page.evaluate(GREEN_ELEMENTS) > 0

    page.goto(refused_site.address)
    page.get_by_role("link", name="See what is wrong").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("1 problem needs attention")
    expect(page.get_by_role("region", name="Problem")).to_be_in_viewport()
    expect(page.get_by_text("Passed then").first).to_be_hidden()
    assert page.evaluate(GREEN_ELEMENTS) == 0


def test_a_cancelled_password_prompt_leaves_a_page_with_its_style(browser, shop, served):
    """Playwright cancels the prompt once its password has been refused."""
    with browser.new_context(http_credentials={"username": "a", "password": "wrong"}) as context:
        page = context.new_page()
        assert page.goto(served(shop, "sesame").address).status == 401
        expect(page.get_by_role("heading")).to_have_text("A password is needed")
        expect(page.locator("body")).to_have_css("margin", "0px")


def test_a_report_keeps_its_style_and_pictures_and_runs_no_script(page, odd):
    page.goto("/explore/release")
    page.get_by_role("link", name="evaluation.html").click()
    expect(page.locator("body")).to_have_css("max-width", "992px")
    (odd.reports / "own.html").write_text(f'<img src="{PIXEL}"><noscript>No script</noscript>')
    page.goto("/explore/report?name=own.html")
    expect(page.locator("img")).to_have_js_property("naturalWidth", 1)
    assert page.locator("noscript").inner_text() == "No script"


def test_no_page_is_wider_than_a_phone(page, refused_site, small_site):
    page.set_viewport_size({"width": 390, "height": 844})
    for address in (
        "/",
        link("/", q="long" * 30),
        link("/explore/item", item="long" * 30),
        link("/explore/item", item="none" * 30),
        "/explore/user",
        link("/explore/user", user=USER),
        "/explore/release",
        "/nowhere",
        f"{refused_site.address}/explore/release",
        f"{small_site.address}/explore/item?item=red",
        f"{small_site.address}/explore/user?user=busy",
    ):
        page.goto(address)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        expect(page.get_by_role("banner")).to_have_css("display", "flex")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
