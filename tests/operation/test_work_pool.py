import os
import signal
import time
from contextlib import contextmanager, suppress

import twinbeat
from tests.operating import RARELY, Api, descendants, process_template, started
from tests.support import MARKET, command, eventually
from twinbeat.flows.dead_runs import TIME_TO_LOCK
from twinbeat.flows.deployments import register
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.process import Server

ITEM = MARKET.events.row(0)[1]
WORKER = ("prefect", "worker", "start", "--type", "process", "--pool")


def test_runs_that_die_in_a_reboot_are_crashed_and_their_slots_freed(trained, tmp_path):
    trained.configure(RARELY)
    log = tmp_path / "worker.log"

    @contextmanager
    def server():
        with Server(Workspace(tmp_path / "server"), 0, {}) as server:
            yield server.process, Api(server.api_url, trained)

    def worker(api):
        settings = {"PREFECT_HOME": str(tmp_path), "PREFECT_WORKER_QUERY_SECONDS": "1"}
        return started(log, *WORKER, "pool", until="started", PREFECT_API_URL=api.url, **settings)

    with server() as (process, api), trained.lock("refresh"), trained.lock("models"):
        api.post("work_pools/", name="pool", type="process", base_job_template=process_template())
        environment = os.environ | {"PREFECT_API_URL": api.url}
        command("deploy", "-w", trained.root, "--work-pool", "pool", env=environment)
        with worker(api):
            dead = [api.trigger("refresh"), api.trigger("retrain")]
            eventually(lambda: all(api.state(run)["type"] == "RUNNING" for run in dead))
            time.sleep(TIME_TO_LOCK.seconds)
            # A slot that a living run holds is left alone.
            assert "Recovered" not in api.complete(api.trigger("recover"))
            assert [api.state(run)["type"] for run in dead] == ["RUNNING", "RUNNING"]
            process.kill()
            for each in descendants(log):
                with suppress(ProcessLookupError):
                    os.kill(int(each.name), signal.SIGKILL)

    trained.add_events("today", [("newcomer", ITEM)])
    with server() as (_, api), worker(api):
        assert api.slots_taken("refresh") == api.slots_taken("retrain") == 1
        assert api.outcome(api.trigger("refresh"))["type"] == "CANCELLED"
        assert [api.outcome(run)["type"] for run in dead] == ["CRASHED", "CRASHED"]
        eventually(lambda: api.runs("refresh", "COMPLETED"), 180)
        assert twinbeat.open(trained.root).recommend("newcomer")["results"][0]["because"] == [ITEM]
        eventually(lambda: not api.open_runs() + api.open_runs("task_runs"))
        assert api.slots_taken("refresh") == api.slots_taken("retrain") == 0
        assert not api.runs("retrain", "COMPLETED")


def test_a_dead_retrain_is_found_by_the_next_refresh(trained, prefect, prefect_server, tmp_path):
    trained.configure(RARELY)
    api = Api(prefect_server.api_url, trained)
    api.post("work_pools/", name="idle", type="process", base_job_template=process_template())
    register(trained, "idle")
    dead = api.trigger("retrain")
    for state in ("PENDING", "RUNNING"):
        api.post(f"flow_runs/{dead}/set_state", state={"type": state})
    assert api.slots_taken("retrain") == 1
    time.sleep(TIME_TO_LOCK.seconds)

    refresh = api.trigger("refresh")
    with started(
        tmp_path / "log", *WORKER, "idle", "--run-once", until="", PREFECT_HOME=str(tmp_path)
    ):
        api.complete(refresh)
    assert (api.state(dead)["type"], api.slots_taken("retrain")) == ("CRASHED", 0)
