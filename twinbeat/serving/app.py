"""The HTTP application: reads, writes and the explorer, behind one guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI

from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving import error_responses, explorer, prometheus, reads, writes
from twinbeat.serving.guard import Guard, refuse_large_body
from twinbeat.serving.lanes import Lanes
from twinbeat.serving.live_state import Live, UpToDate
from twinbeat.serving.roster import Roster


def create_app(
    workspace: Workspace, token: str | None = None, roster: Roster | None = None
) -> FastAPI:
    app = FastAPI(
        title="Twinbeat",
        summary="Similar items and for-you lists from the live release.",
        version=version("twinbeat"),
        lifespan=_following_releases,
        responses=error_responses.DESCRIPTIONS,
        docs_url=None,  # Both documentation pages load scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=error_responses.HANDLERS,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.workspace = workspace
    app.state.roster = roster = roster or Roster.alone()
    app.state.live = Live(workspace, roster)
    app.state.lanes = Lanes()
    app.include_router(reads.router)
    app.include_router(writes.router)
    app.include_router(prometheus.router)
    app.include_router(explorer.router)
    app.add_exception_handler(413, refuse_large_body)
    app.add_middleware(UpToDate, live=app.state.live)
    app.add_middleware(Guard, token=token)
    app.add_middleware(prometheus.Meter, roster=roster)
    return app


@asynccontextmanager
async def _following_releases(app: FastAPI) -> AsyncIterator[None]:
    with app.state.live:
        yield
