"""A real Dask scheduler and workers, as processes that keep to loopback."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from distributed import Client

from tests.support import eventually

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
DASK = """
import sys
def keep_to_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            sys.exit(f"Refused {event} {arguments[1]}")
sys.addaudithook(keep_to_loopback)
from dask.__main__ import main
main()
"""


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.processes = folder, {}

    def start(self):
        file = self.folder / "scheduler.json"
        self._launch("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        text = eventually(lambda: file.exists() and file.read_text())
        self.address = json.loads(text)["address"]
        self.client = self.enter_context(Client(self.address, set_as_default=False))

    def have_two_workers(self):
        while sum(process.poll() is None for process in self.processes.values()) < 3:
            name = f"worker-{len(self.processes)}"
            options = "--name", name, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"
            self._launch(name, "worker", self.address, *options, "--local-directory", self.folder)
        self.client.wait_for_workers(2, 90)

    @contextmanager
    def losing_the_worker_of(self, task):
        """Kills a worker that holds a `task`."""

        def holder(name):
            held = self.client.processing().items()
            return next((at for at, keys in held if any(key.startswith(name) for key in keys)), "")

        def kill():
            while not over:
                if address := holder(task):
                    process = self.processes[workers[address]["name"]]
                    process.kill()
                    return process.wait()
                time.sleep(0.02)
            return None

        over, workers = False, self.client.scheduler_info()["workers"]
        with ThreadPoolExecutor(1) as pool:
            killed = pool.submit(kill)
            try:
                yield
            finally:
                over = True
        assert killed.result() == -9

    def _launch(self, name, *words):
        log = self.enter_context((self.folder / f"{name}.log").open("w"))
        command = [sys.executable, "-c", DASK, *map(str, words), *LOOPBACK]
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        self.processes[name] = self.enter_context(process)
        self.callback(process.kill)
