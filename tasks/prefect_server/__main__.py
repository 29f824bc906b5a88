"""The child: serves Prefect on the inherited socket whose number is its first argument."""

import os
import signal
import socket
import sys

import uvicorn
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.types import ASGIApp

from twinbeat.core.processes import end_with_parent
from twinbeat.tasks.prefect_server import LOOPBACK


def app() -> ASGIApp:
    # Prefect reads .env, prefect.toml and pyproject.toml from the current folder as it is imported.
    os.chdir(os.environ["PREFECT_HOME"])
    from fastapi import APIRouter
    from prefect.server.api.server import create_app

    from twinbeat.tasks.prefect_server import database

    database.configure()
    api = create_app(ephemeral="--brief" in sys.argv, final=True)
    # This lifespan runs inside Prefect's own, so it begins once the database is migrated.
    api.include_router(APIRouter(lifespan=database.pruning))
    # Under any other name, a request comes from a web page that pointed its own name here.
    return TrustedHostMiddleware(api, [LOOPBACK, "localhost"])


end_with_parent()
config = uvicorn.Config(app, factory=True, log_level="warning", timeout_graceful_shutdown=3)
server = uvicorn.Server(config)
signal.signal(signal.SIGTERM, server.handle_exit)  # Or uvicorn would end by raising it again.
server.run([socket.socket(fileno=int(sys.argv[1]))])
os._exit(0)  # All is flushed; tearing the interpreter down would take another second.
