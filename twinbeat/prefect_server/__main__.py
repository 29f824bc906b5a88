"""The child: serves Prefect on an inherited socket until its standard input closes.

The pipe closes however the parent ends, so not even `kill -9` leaves a server behind.
"""

import os
import socket
import sys
import threading
import time
from pkgutil import resolve_name

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from twinbeat.prefect_server import GRACE_SECONDS, LOOPBACK


def app() -> ASGIApp:
    """Under any other name, a request comes from a web page that pointed its own name here."""
    create_app = resolve_name("prefect.server.api.server:create_app")
    return TrustedHostMiddleware(create_app(), [LOOPBACK, "localhost"])


def main() -> None:
    server = uvicorn.Server(
        uvicorn.Config(app, factory=True, log_level="warning", timeout_graceful_shutdown=3)
    )

    def stop_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([socket.socket(fileno=int(sys.argv[1]))])
    os._exit(0)  # All is flushed; tearing the interpreter down would take another second.


main()
