"""Listening, and running the application: in this process for `serve`, in a child for `up`."""

import ipaddress
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from twinbeat.core.errors import SettingsError, TwinbeatError
from twinbeat.core.processes import ChildProcess
from twinbeat.core.threads import POOL_VARIABLES
from twinbeat.pipeline.workspace import Workspace

TOKEN_VARIABLE = "TWINBEAT_TOKEN"
SWITCH_SECONDS = 0.0005


def read_token() -> str | None:
    return os.environ.get(TOKEN_VARIABLE, "").strip() or None


def listen(host: str, port: int) -> socket.socket:
    """Bound before the application loads, so that early requests wait instead of failing."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not ipaddress.ip_address(address[0]).is_loopback and not read_token():
            raise SettingsError(
                f"Other machines can reach {host}, so it needs a token. Set {TOKEN_VARIABLE} to a "
                "long random text, such as the output of `openssl rand -hex 32`."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise TwinbeatError(
            f"Cannot listen on {host} port {port}: {error}. Choose another with --port."
        ) from error


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def load_app(workspace: Workspace) -> ASGIApp:
    """Call it before NumPy is imported, which is when the size of its thread pool is fixed."""
    os.environ.update(dict.fromkeys(POOL_VARIABLES, "1"))
    # By default a busy thread makes a quick request wait 5 ms each time that it needs the GIL.
    sys.setswitchinterval(SWITCH_SECONDS)
    from twinbeat.serving.app import create_app

    return create_app(workspace, read_token())


def server_for(app: ASGIApp) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http="twinbeat.serving.protocol:BoundedProtocol",
        ws="none",
        lifespan="on",
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=3,
    )
    return uvicorn.Server(config)


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Until Ctrl-C or SIGTERM."""
    server = server_for(app)
    for number in (signal.SIGINT, signal.SIGTERM):  # Or uvicorn would end by raising them again.
        signal.signal(number, server.handle_exit)
    server.run([listener])


@contextmanager
def child_server(workspace: Workspace, listener: socket.socket) -> Iterator[Callable[[], None]]:
    """It ends with this process, however that ends. Gives a check that it is still running."""
    words = ["twinbeat.serving", workspace.root, listener.fileno()]
    with ChildProcess("The HTTP server", words, pass_fds=[listener.fileno()]) as child:
        yield child.check
