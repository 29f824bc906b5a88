"""The child: serves Prefect on an inherited socket until its standard input closes.

The pipe closes however the parent ends, so not even `kill -9` leaves a server behind.
"""

import asyncio
import os
import socket
import sys
import threading
import time
from pkgutil import resolve_name

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from twinbeat.tasks.prefect_server import GRACE_SECONDS, LOOPBACK


def app() -> ASGIApp:
    """Under any other name, a request comes from a web page that pointed its own name here."""
    resolve_name("twinbeat.tasks.prefect_server.database:configure")()
    create_app = resolve_name("prefect.server.api.server:create_app")
    return TrustedHostMiddleware(create_app(), [LOOPBACK, "localhost"])


class PruningServer(uvicorn.Server):
    async def main_loop(self) -> None:
        """It begins once the database is migrated, and ends when the server is to stop."""
        prune_history = resolve_name("twinbeat.tasks.prefect_server.database:prune_history")
        pruning = asyncio.create_task(prune_history())
        await super().main_loop()
        pruning.cancel()


def main() -> None:
    # Prefect reads .env, prefect.toml and pyproject.toml from the current folder as it is imported.
    os.chdir(os.environ["PREFECT_HOME"])
    server = PruningServer(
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
