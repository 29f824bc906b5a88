"""Templates as responses, and failures as pages."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

import humanize
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from twinbeat.errors import TwinbeatError


def link(path: str, **query: object) -> str:
    """Ids go in the query, because a browser rewrites a path that holds "/" or ".."."""
    return f"{path}?{urlencode(query)}"


def figure(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


TEMPLATES = Environment(
    loader=PackageLoader("twinbeat.serving.explorer"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["link"] = link
TEMPLATES.filters |= {"figure": figure, "commas": humanize.intcomma, "ago": humanize.naturaltime}


def page(template: str, status: int = HTTPStatus.OK, **context: object) -> HTMLResponse:
    text = TEMPLATES.get_template(f"{template}.html").render(context)
    return HTMLResponse(text, status, {"Cache-Control": "no-store"})


def problem(status: int, heading: str, message: object) -> HTMLResponse:
    return page("problem", status, heading=heading, message=message)


class PageRoute(APIRoute):
    """Fails with a page where the API would fail with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            try:
                return await handle(request)
            except RequestValidationError as error:
                faults = (f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
                return problem(HTTPStatus.BAD_REQUEST, "This address is wrong", " ".join(faults))
            except TwinbeatError as error:
                return problem(HTTPStatus.SERVICE_UNAVAILABLE, "Nothing to show yet", error)

        return handle_or_explain
