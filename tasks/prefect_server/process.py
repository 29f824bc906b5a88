"""Starting, finding and stopping the workspace's server."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from http.client import HTTPConnection

from twinbeat.core.errors import TwinbeatError
from twinbeat.core.processes import ChildProcess
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server import LOOPBACK, NO_TELEMETRY

START_SECONDS = 180
RUN_DAYS = 35
"""How long runs are kept. The last monthly retrain is always among them."""
EVENT_DAYS = 7
BRIEF = {
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
}

_shared: ContextVar["Server | None"] = ContextVar("server", default=None)


class Server(ChildProcess):
    """Starts at once and boots in the background; `api_url` waits for it."""

    def __init__(
        self, workspace: Workspace, port: int, environment: dict[str, str], *options: str
    ) -> None:
        self.workspace = workspace
        workspace.prefect_home.mkdir(parents=True, exist_ok=True)
        # Two servers that boot at once would both migrate the database.
        self._booting = workspace.lock("prefect-boot")
        with _listen(port) as listener:
            self.port: int = listener.getsockname()[1]
            self._booting.acquire()
            super().__init__(
                "The Prefect server",
                ["twinbeat.tasks.prefect_server", listener.fileno(), *options],
                log=workspace.prefect_home / "server.log",
                env=self._environment() | environment,
                pass_fds=[listener.fileno()],
            )

    @property
    def address(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @cached_property
    def api_url(self) -> str:
        connection = HTTPConnection(LOOPBACK, self.port, timeout=START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse()
        except OSError as error:
            raise TwinbeatError(f"The Prefect server did not start; see {self.log}.") from error
        finally:
            connection.close()
            self._booting.release()
        return api_url_at(self.port)

    def stop(self) -> None:
        super().stop()
        self._booting.release()

    def _environment(self) -> dict[str, str]:
        """None of the user's Prefect settings, which it would read in lower case too."""
        inherited = {key: text for key, text in os.environ.items() if "PREFECT_" not in key.upper()}
        home = self.workspace.prefect_home.resolve()
        return inherited | {
            **NO_TELEMETRY,
            "PREFECT_HOME": str(home),
            "PREFECT_PROFILES_PATH": str(home / "profiles.toml"),
            "PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD": f"P{RUN_DAYS}D",
            "PREFECT_SERVER_EVENTS_RETENTION_PERIOD": f"P{EVENT_DAYS}D",
            # The default lets any web page that the user opens call this server.
            "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": self.address,
        }


def api_url_at(port: int) -> str:
    return f"http://{LOOPBACK}:{port}/api"


@contextmanager
def brief_server(workspace: Workspace) -> Iterator[Server]:
    """A server for one command, without UI or scheduler. Nested uses share it."""
    running = _shared.get()
    if running and running.workspace == workspace:
        yield running
        return
    with Server(workspace, 0, BRIEF, "--brief") as server:
        token = _shared.set(server)
        try:
            yield server
        finally:
            _shared.reset(token)


def _listen(port: int) -> socket.socket:
    """Bound here rather than in the child, so that early requests wait instead of failing."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise TwinbeatError(
            f"Cannot listen on port {port}: {error}. Choose another with --prefect-port."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
