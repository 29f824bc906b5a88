"""The server of `twinbeat up`, which stays, and how other commands find it.

Its address is in a file that `up` keeps locked. A lock is neither copied with the workspace nor
left behind by a killed process, so an address without one counts for nothing.
"""

import fcntl
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import Timeout

from twinbeat.core.errors import TwinbeatError
from twinbeat.core.processes import GRACE_SECONDS
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server import LOOPBACK
from twinbeat.tasks.prefect_server.keys import workspace_key
from twinbeat.tasks.prefect_server.process import Server, api_url_at


@contextmanager
def sole_operator(workspace: Workspace) -> Iterator[None]:
    """One process runs a workspace's deployments, so it may end the runs that it finds open."""
    try:
        held = workspace.lock("operator").acquire(blocking=False)
    except Timeout:
        raise TwinbeatError(
            f"`twinbeat up` or `twinbeat deploy` is already running in {workspace.root}. "
            "Stop that one first."
        ) from None
    with held:
        yield


@contextmanager
def standing_server(workspace: Workspace, port: int) -> Iterator[Server]:
    """With UI and scheduler. The workspace's other commands use it while the block lasts."""
    notice = _notice(workspace)
    if notice.exists() and notice.read_text() == str(port):
        _outwait_orphan(port)
    environment = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # The default is inside Prefect's package, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(workspace.prefect_home / "ui"),
    }
    with Server(workspace, port, environment) as server, notice.open("w") as file:
        print(server.port, end="", file=file, flush=True)
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield server
        finally:
            file.truncate(0)


def standing_api_url(workspace: Workspace) -> str | None:
    try:
        with _notice(workspace).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        if port := _notice(workspace).read_text():
            return api_url_at(int(port))
    except FileNotFoundError:
        pass
    return None


def former_keys(workspace: Workspace) -> list[str]:
    """What the workspace was called on its own server before it was moved or copied."""
    notices = workspace.prefect_home.glob("*.port")
    return [notice.stem for notice in notices if notice != _notice(workspace)]


def _notice(workspace: Workspace) -> Path:
    return workspace.prefect_home / f"{workspace_key(workspace)}.port"


def _outwait_orphan(port: int) -> None:
    """The server of a killed `up` takes a moment to notice, and holds the port until then."""
    deadline = time.monotonic() + GRACE_SECONDS
    while time.monotonic() < deadline:
        try:
            return socket.create_server((LOOPBACK, port)).close()
        except OSError:
            time.sleep(0.1)
    return None
