"""The steps of docs/operations.md, in Chromium."""

import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.operating import recorder
from tests.serving.explorer.test_browser import QUIET
from tests.support import MARKET, eventually
from twinbeat.flows.forget_request import UsersToForget
from twinbeat.pipeline.registry import PATHS

CHROMIUM = shutil.which("chromium")
ITEM = MARKET.events.row(0)[1]
TRIGGER = {"type": "event", "posture": "Reactive", "expect": ["twinbeat.gate.refused"]}
PAYLOAD = '{"text": {{ event.payload.reason | tojson }} }'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")


@pytest.fixture
def page(running):
    """Prefect's pages show logos from other hosts, which are not fetched."""
    site = running[1].url.removesuffix("api")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(base_url=f"{site}v2/")
        page.route(re.compile(f"^(?!{re.escape(site)})"), lambda route: route.abort())
        page.set_default_timeout(90_000)
        yield page
        browser.close()


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def open_form(page, api, flow):
    page.goto(f"deployments/deployment/{api.deployment(flow)['id']}/run")


def submit(page):
    with page.expect_response(lambda answer: "create_flow_run" in answer.url and answer.ok) as sent:
        # By keyboard, because a notice can cover the button, and stays while the mouse is on it.
        page.get_by_role("button", name="Submit").press("Enter")
    return sent.value.json()["id"]


def save(page, kind):
    with page.expect_response(f"**/api/{kind}/") as saved:
        press(page, "Save")
    assert saved.value.ok


def test_a_retrain_of_chosen_models_is_rolled_back(running, page):
    shop, api = running
    before = shop.status().models
    open_form(page, api, "retrain")
    for name in ("item-knn", "c5"):
        press(page, f"Remove {name} tag")
    page.get_by_text("Select", exact=True).click()
    expect(page.get_by_role("option")).to_have_text(list(PATHS))
    page.keyboard.press("Escape")
    api.complete(submit(page))
    after = shop.status().models
    assert [name for name in after if after[name] != before[name]] == ["popular"]

    open_form(page, api, "rollback")
    api.complete(submit(page))
    assert shop.status().models == before


def test_users_are_forgotten_and_their_ids_never_reach_the_history(running, page):
    shop, api = running
    users = ["zq-first-7731", "zq-second-7731"]
    before = shop.status()
    shop.add_events("leavers", [(user, ITEM) for user in users])
    api.complete(api.trigger("refresh"))
    assert shop.status().users == before.users + 2

    page.goto(f"blocks/catalog/{UsersToForget.get_block_type_slug()}/create")
    page.get_by_role("textbox", name="Name").fill("request-1")
    for place, user in enumerate(users):
        press(page, "Add item")
        page.locator("input[type=password]").nth(place).fill(f"{user} ")
    save(page, "block_documents")

    open_form(page, api, "forget")
    press(page, "Select a block")
    page.get_by_role("option", name="request-1").click()
    expect(page.get_by_role("button", name="Select a block")).to_have_text("request-1")
    run = submit(page)
    api.complete(run)

    assert (shop.status().users, shop.status().events) == (before.users, before.events)
    assert "request-1" not in [block["name"] for block in api.find("block_documents")]
    with closing(sqlite3.connect(shop.prefect_home / "prefect.db")) as db:
        ended = "SELECT 1 FROM events WHERE resource_id = ? AND event LIKE '%.Completed'"
        eventually(lambda: db.execute(ended, [f"prefect.flow-run.{run}"]).fetchone())
        history = "\n".join(db.iterdump())
    assert "forget 2 users in shop" in history
    assert "zq-" not in history
    kept = [shop.prefect_home.glob(pattern) for pattern in ("prefect.db*", "*.log")]
    assert [file for some in kept for file in some if users[0].encode() in file.read_bytes()] == []


def test_a_refused_gate_is_delivered_to_a_webhook(running, page):
    shop, api = running
    with recorder() as (webhook, received):
        page.goto("blocks/catalog/webhook/create")
        page.get_by_role("textbox", name="Name").fill("alerts")
        page.get_by_role("textbox", name="Webhook URL").fill(f"{webhook}/hook")
        page.locator(".cm-content").fill('{"Content-Type": "application/json"}')
        save(page, "block_documents")

        page.goto("automations/create")
        page.get_by_role("combobox", name="Trigger Template").click()
        page.get_by_role("option", name="Custom").click()
        page.get_by_role("tab", name="JSON").click()
        editor = page.get_by_role("tabpanel", name="JSON").get_by_role("textbox")
        editor.click()
        editor.press("ControlOrMeta+a")
        editor.press("Delete")
        page.keyboard.insert_text(json.dumps(TRIGGER))
        page.get_by_role("tab", name="Form").click()
        page.get_by_role("tabpanel", name="Form").get_by_text(TRIGGER["expect"][0]).first.wait_for()
        press(page, "Next")
        page.get_by_role("combobox", name="select action").click()
        page.get_by_role("option", name="Call a webhook").click()
        press(page, "Select webhook block")
        page.get_by_role("option", name="alerts").click()
        page.get_by_role("textbox", name="Payload").fill(PAYLOAD)
        press(page, "Next")
        page.get_by_role("textbox", name="Name").fill(f"Alert {api.key}")
        save(page, "automations")
        assert api.automation("Alert")["trigger"].items() >= TRIGGER.items()

        shop.expect("release", "repeats", min_value=1)
        try:
            shop.add_events("alarm", [("newcomer", ITEM)])
            refused = api.outcome(api.trigger("refresh"))
            path, body = eventually(lambda: received)[0]
        finally:
            (shop.expectations / "release.json").unlink()
            api.send("DELETE", f"automations/{api.automation('Alert')['id']}")
    reason = json.loads(body)["text"]
    assert (refused["type"], path) == ("FAILED", "/hook")
    assert reason and reason in refused["message"]
    api.complete(api.trigger("refresh"))
