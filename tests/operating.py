"""Starting long-lived commands, and driving deployments through a server's API."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import httpx

from tests.support import eventually
from twinbeat.tasks.prefect_server.keys import workspace_key

# No schedule fires during a test.
RARELY = '[cadence]\nrefresh = "900d"\nretrain = "900d"'
ENDED = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}


@contextmanager
def started(log, *words, until, cwd=None, **environment):
    """`python -m WORDS`, once it has printed `until`. All its descendants carry a mark."""
    environment = os.environ | {"STARTED_FOR": str(log)} | environment
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", *map(str, words)],
            stdout=output,
            stderr=output,
            env=environment,
            cwd=cwd,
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


@contextmanager
def recorder():
    """A server on loopback, as a proxy or a webhook. Gives its address and what it was sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def record(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.append((self.path, body.decode()))
            self.send_response(200 if self.path.startswith("/") else 502)
            self.end_headers()

        do_GET = do_POST = do_CONNECT = record  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


def process_template():
    from prefect.workers.process import ProcessWorker

    return ProcessWorker.get_default_base_job_template()


class Api:
    def __init__(self, url, shop):
        self.url, self.key = url, workspace_key(shop)

    def post(self, path, **body):
        return self.send("POST", path, **body).raise_for_status().json()

    def send(self, method, path, **body):
        """Once only, as the UI does."""
        return httpx.request(method, f"{self.url}/{path}", json=body, timeout=60)

    def patch(self, path, **body):
        self.send("PATCH", path, **body).raise_for_status()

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

    def stuck(self, flow):
        """A run that has got as far as a lock that the test holds."""
        run = self.trigger(flow)
        eventually(lambda: self.state(run)["type"] == "RUNNING" and self.open_runs("task_runs"))
        return run

    def runs(self, flow, state):
        deployment = {"any_": [self.deployment(flow)["id"]]}
        which = {"deployment_id": deployment, "state": {"type": {"any_": [state]}}}
        return self.find("flow_runs", flow_runs=which)

    def slots_taken(self, flow):
        return self.deployment(flow)["global_concurrency_limit"]["active_slots"]

    def automation(self, word):
        named = (each for each in self.find("automations") if self.key in each["name"])
        (found,) = (each for each in named if word in each["name"])
        return found

    def create_block(self, kind, name, **fields):
        block_type = self.send("GET", f"block_types/slug/{kind}").json()["id"]
        schema = self.find("block_schemas", block_schemas={"block_type_id": {"any_": [block_type]}})
        ids = {"block_type_id": block_type, "block_schema_id": schema[0]["id"]}
        return self.post("block_documents/", name=name, data=fields, **ids)["id"]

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
