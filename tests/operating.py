"""Starting long-lived commands, and driving deployments through a server's API."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support import eventually
from twinbeat.cadence import workspace_key

# No schedule fires during a test.
RARELY = '[cadence]\nrefresh = "900d"\nretrain = "900d"'
ENDED = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}


@contextmanager
def started(log, *words, until, **environment):
    """`python -m WORDS`, once it has printed `until`. All its descendants carry a mark."""
    environment = os.environ | {"STARTED_FOR": str(log)} | environment
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, words)], stdout=output, stderr=output, env=environment
        )
    try:
        eventually(lambda: until in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.terminate()
        process.wait(60)


@contextmanager
def up(shop, log, port=0, **environment):
    words = ("twinbeat", "up", "-w", shop.root, "--port", 0, "--prefect-port", port)
    with started(log, *words, until="Running.", **environment) as process:
        yield process, Api(re.search(r"http://\S+/api", log.read_text())[0], shop)


def descendants(log):
    def marked(process):
        try:
            return f"STARTED_FOR={log}\0".encode() in (process / "environ").read_bytes()
        except OSError:
            return False

    return list(filter(marked, Path("/proc").glob("[0-9]*")))


class Api:
    def __init__(self, url, shop):
        self.url, self.key = url, workspace_key(shop)

    def post(self, path, **body):
        def answer():  # With 503, Prefect asks to be tried again, as its own clients do.
            response = httpx.post(f"{self.url}/{path}", json=body, timeout=60)
            return response.status_code != 503 and response

        return eventually(answer).raise_for_status().json()

    def find(self, kind, **filters):
        return self.post(f"{kind}/filter", **filters)

    def deployments(self):
        return self.find("deployments", deployments={"name": {"like_": self.key}})

    def deployment(self, flow):
        (found,) = (each for each in self.deployments() if each["entrypoint"].endswith(flow))
        return found

    def trigger(self, flow, **parameters):
        path = f"deployments/{self.deployment(flow)['id']}/create_flow_run"
        return self.post(path, parameters=parameters)["id"]

    def state(self, run):
        return self.find("flow_runs", flow_runs={"id": {"any_": [run]}})[0]["state"]

    def outcome(self, run):
        eventually(lambda: self.state(run)["type"] in ENDED, 180)
        return self.state(run)

    def complete(self, run):
        """The text of the run's one artifact."""
        state = self.outcome(run)
        assert state["type"] == "COMPLETED", state["message"]
        (artifact,) = self.find("artifacts", artifacts={"flow_run_id": {"any_": [run]}})
        assert artifact["type"] == "markdown"
        return artifact["data"]

    def open_runs(self, kind="flow_runs"):
        return self.find(kind, **{kind: {"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}}}})
