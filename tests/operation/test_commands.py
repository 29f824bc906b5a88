import os
import re
import signal
import socket

import httpx
import pytest

import twinbeat
from tests.operating import RARELY, Api, descendants, process_template, started, up
from tests.support import MARKET, command, eventually, listed
from twinbeat.flows import ingest
from twinbeat.tasks.prefect_server.persistent import standing_api_url

USER, ITEM = MARKET.events.row(0)[:2]


def test_up_runs_every_flow_through_its_api_and_retrains_early(shop, tmp_path):
    shop.configure(RARELY)
    home = tmp_path / "home"
    home.mkdir()
    with up(shop, tmp_path / "log", HOME=str(home)) as (process, api):
        assert "4,000" in api.complete(api.trigger("retrain"))
        first = shop.status()
        assert set(first.models) == {"item-knn", "c5", "popular"}

        shop.add_events("today", [(f"newcomer-{number}", ITEM) for number in range(300)])
        assert "300" in api.complete(api.trigger("refresh"))
        assert listed(twinbeat.open(shop.root).recommend("newcomer-0"))
        address = re.search(r"HTTP API +(\S+)", (tmp_path / "log").read_text())[1]
        eventually(lambda: httpx.get(f"{address}/similar?item={ITEM}", timeout=60).is_success)
        eventually(lambda: len(api.runs("retrain", "COMPLETED")) == 2)
        assert shop.status().models["c5"] != first.models["c5"]

        shop.add_events("today", [("newcomer-0", ITEM)])
        api.complete(api.trigger("backfill", start="2024-06-30", end="2024-06-30"))
        assert shop.status().events == first.events + 1

        before = api.post("flow_runs/count")
        ingest(shop.root)
        command("ingest", "-w", shop.root, env=os.environ | {"HOME": str(home)})
        assert api.post("flow_runs/count") >= before + 2
        assert standing_api_url(shop.copy(tmp_path / "copy")) is None
        assert "already running" in command("up", "-w", shop.root, fails=True).stderr

        assert "<html" in httpx.get(api.url.removesuffix("api") + "v2/").text
        assert httpx.get(f"{api.url}/health", headers={"Host": "shop.example"}).status_code == 400
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert not (home / ".prefect").exists()
    assert standing_api_url(shop) is None


def test_up_leaves_no_process_or_open_run_however_it_ends(shop, tmp_path):
    shop.configure(RARELY)
    log = tmp_path / "log"

    with shop.lock("models"):
        with up(shop, log) as (process, api):
            killed, port = api.stuck("retrain"), httpx.URL(api.url).port
            assert api.outcome(api.trigger("retrain"))["type"] == "CANCELLED"
            process.kill()
        with up(shop, log, port) as (process, api):
            assert api.state(killed)["type"] == "CRASHED"
            assert not api.open_runs()
            stopped = api.stuck("retrain")
            process.terminate()
            assert process.wait(60) == 0
            assert not descendants(log)
    assert "Traceback" not in log.read_text()

    moved = type(shop)(shop.root.rename(tmp_path / "moved"))
    with up(moved, log) as (_, api):
        assert api.state(stopped)["type"] == "CANCELLED"
        assert not api.open_runs() + api.open_runs("task_runs")
        assert len(api.find("deployments")) == len(api.deployments()) == 7


def test_deploy_runs_the_flows_itself_and_then_leaves_them_to_a_worker(
    trained, prefect_server, tmp_path
):
    trained.configure(RARELY)
    api = Api(prefect_server.api_url, trained)
    with started(tmp_path / "log", "twinbeat", "deploy", "-w", trained.root, until="Running."):
        api.complete(api.trigger("refresh"))
    assert api.deployment("refresh")["paused"]

    api.post("work_pools/", name="pool", type="process", base_job_template=process_template())
    command("deploy", "-w", trained.root, "--work-pool", "pool")
    assert api.deployment("refresh")["job_variables"]["env"]["DO_NOT_TRACK"] == "1"
    trained.add_events("today", [("newcomer", ITEM)])
    run = api.trigger("refresh")
    worker = ("prefect", "worker", "start", "--pool", "pool", "--type", "process", "--run-once")
    with started(tmp_path / "log", *worker, until="", PREFECT_HOME=str(tmp_path)):
        api.complete(run)
    assert twinbeat.open(trained.root).recommend("newcomer")["results"][0]["because"] == [ITEM]


@pytest.mark.parametrize(
    ("configured", "message"), [(False, "Set PREFECT"), (True, "No Prefect API")]
)
def test_deploy_without_a_server_says_so(shop, tmp_path, configured, message):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/api" if configured else ""
        environment = os.environ | {"PREFECT_API_URL": url, "PREFECT_HOME": str(tmp_path)}
        assert message in command("deploy", "-w", shop.root, fails=True, env=environment).stderr


def test_a_port_in_use_is_named(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = command("up", "-w", shop.root, "--prefect-port", taken.getsockname()[1], fails=True)
    assert "Choose another with --prefect-port" in done.stderr
