"""Templates as responses, and failures as pages."""

import hashlib
import logging
from base64 import b64encode
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

import humanize
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.concurrency import run_in_threadpool

from twinbeat.core.errors import TwinbeatError
from twinbeat.serving.explorer.health import problems_of

logger = logging.getLogger(__name__)

STYLE = files("twinbeat.serving.explorer").joinpath("style.css").read_text("utf-8")
REFUSAL_POLICY = (
    "default-src 'none'; img-src data:; frame-ancestors 'none'; "
    f"style-src 'sha256-{b64encode(hashlib.sha256(STYLE.encode()).digest()).decode()}'"
)
UNSTORED = {"Cache-Control": "no-store"}


def link(path: str, **query: object) -> str:
    """Ids go in the query, because a browser rewrites a path that holds "/" or ".."."""
    return f"{path}?{urlencode(query)}"


TEMPLATES = Environment(
    loader=PackageLoader("twinbeat.serving.explorer"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["link"] = link
TEMPLATES.filters |= {"commas": humanize.intcomma, "ago": humanize.naturaltime}


def page(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    """It carries a banner while a problem stands."""
    problems = problems_of(request.app.state.workspace)
    text = TEMPLATES.get_template(f"{template}.html").render(context, problems=problems)
    return HTMLResponse(text, status, UNSTORED)


def problem_page(request: Request, status: int, heading: str, message: object) -> HTMLResponse:
    return page(request, "problem", status, heading=heading, message=message)


def refusal_page(status: int, message: str) -> HTMLResponse:
    """It says nothing of the workspace, and loads nothing, since that would be refused too."""
    heading = "A password is needed" if status == HTTPStatus.UNAUTHORIZED else "Request refused"
    template = TEMPLATES.get_template("refusal.html")
    text = template.render(heading=heading, message=message, style=STYLE)
    return HTMLResponse(text, status, UNSTORED | {"Content-Security-Policy": REFUSAL_POLICY})


class PageRoute(APIRoute):
    """Fails with a page where the API would fail with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
                failure = 400, "This address is wrong", " ".join(faults)
            except TwinbeatError as error:
                failure = 503, "Nothing to show yet", str(error)
            except OSError as error:
                logger.error("%s", error)
                failure = 503, "Stored files cannot be read", "The server's log has the cause."
            return await run_in_threadpool(problem_page, request, *failure)

        return handle_or_explain
