import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import twinbeat
from tests.operating import up
from tests.support import MARKET, command, eventually

ITEM = MARKET.events.row(0)[1]


def test_up_and_its_runs_use_neither_the_teams_proxy_nor_its_database(running, team):
    shop, api = running
    run = api.trigger("refresh")
    api.complete(run)
    # Task runs reach the server only through a websocket.
    eventually(lambda: api.find("task_runs", flow_runs={"id": {"any_": [run]}}))
    assert (team.proxied, team.databases()) == ([], [])
    with closing(sqlite3.connect(shop.prefect_home / "prefect.db")) as db:
        assert db.execute("SELECT count(*) FROM flow_run WHERE id = ?", [run]).fetchone() == (1,)


def test_runs_submitted_together_are_all_accepted(running):
    _, api = running
    path = f"deployments/{api.deployment('evaluate')['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda _: api.send("POST", path, state=later).status_code, range(60))
        assert Counter(answers) == {201: 60}


def test_a_cancelled_run_leaves_the_live_release_and_frees_its_slot(running):
    shop, api = running
    before = shop.status()
    with shop.lock("models"):
        run = api.stuck("retrain")
        assert api.slots_taken("retrain") == 1
        api.post(f"flow_runs/{run}/set_state", state={"type": "CANCELLING"})
        assert api.outcome(run)["type"] == "CANCELLED"
    assert api.slots_taken("retrain") == 0
    assert (shop.status().release, shop.status().models) == (before.release, before.models)

    api.complete(api.trigger("retrain", models=["popular"]))
    after = shop.status().models
    assert [name for name in after if after[name] != before.models[name]] == ["popular"]


def test_a_schedule_fires_before_and_after_a_restart_which_leaves_an_automation_off(
    trained, tmp_path
):
    trained.configure('[cadence]\nrefresh = "20s"\nretrain = "900d"')

    def published_by_schedule(api, user):
        release = trained.status().release
        trained.add_events(user, [(user, ITEM)])
        eventually(lambda: trained.status().release != release, 180)
        assert twinbeat.open(trained.root).recommend(user)["results"][0]["because"] == [ITEM]
        assert all(
            run["auto_scheduled"] for run in eventually(lambda: api.runs("refresh", "COMPLETED"))
        )

    with up(trained, tmp_path / "log") as (_, api):
        published_by_schedule(api, "ann")
        api.patch(f"automations/{api.automation('early')['id']}", enabled=False)
    with up(trained, tmp_path / "log") as (_, api):
        assert not api.automation("early")["enabled"]
        published_by_schedule(api, "bob")


def test_up_names_a_cron_line_that_prefect_refuses(shop):
    shop.configure('[cadence]\nretrain = "0 3 * * 5L"')
    done = command("up", "-w", shop.root, "--port", 0, "--prefect-port", 0, fails=True)
    assert "cannot schedule the cron line '0 3 * * 5L'" in done.stderr


def test_a_retrain_that_is_cancelled_just_after_it_published_is_undone(running):
    shop, api = running
    before = shop.status().models
    with ExitStack() as last_step:
        with shop.lock("models"):
            run = api.trigger("retrain", models=["popular"])
            eventually(lambda: any("Publish" in t["name"] for t in api.open_runs("task_runs")))
            last_step.enter_context(shop.lock("problems"))
        eventually(lambda: shop.status().models != before)
        api.post(f"flow_runs/{run}/set_state", state={"type": "CANCELLING"})
        assert api.outcome(run)["type"] == "CANCELLED"
    assert shop.status().models == before
    api.complete(api.trigger("refresh"))
    assert shop.status().models == before


def test_a_deployed_beat_is_red_while_a_problem_stands(running):
    shop, api = running
    shop.add_events("bad", [("user-1", ITEM)] * 30, at="never")
    try:
        state = api.outcome(api.trigger("refresh"))
    finally:
        (shop.root / "events/bad.csv").unlink()
    assert (state["type"], state["name"]) == ("FAILED", "NeedsAttention")
    assert "30 of 30 rows" in state["message"]
    api.complete(api.trigger("refresh"))
