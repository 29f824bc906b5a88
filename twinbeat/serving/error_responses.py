"""How every failure looks to a client: a status, and JSON with one message, or a page."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import Scope
from typing_extensions import TypedDict

from twinbeat.core.errors import DamagedError, NotFoundError, TwinbeatError
from twinbeat.serving.explorer.rendering import problem_page

logger = logging.getLogger(__name__)

LONGEST_MESSAGE = 2_000
"""Messages quote the request, which may be long."""


class ErrorBody(TypedDict):
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # As ASCII, because a quoted request may hold lone surrogates.
    body = json.dumps(ErrorBody(detail=detail[:LONGEST_MESSAGE]))
    return Response(body, status, headers, "application/json")


def wants_page(scope: Scope) -> bool:
    """Whether a browser is opening the address, as opposed to a program calling it."""
    accepted = dict(scope["headers"]).get(b"accept", b"").lower()
    return scope["method"] == "GET" and b"text/html" in accepted and b"json" not in accepted


def _explain_no_route(request: Request, error: HTTPException) -> Response:
    if not wants_page(request.scope):
        return problem(error.status_code, error.detail, error.headers)
    message = "There is no page at this address. Choose Items, Users or Release above."
    response = problem_page(request, error.status_code, "No such page", message)
    response.headers.update(error.headers or {})
    return response


async def _explain(request: Request, error: TwinbeatError) -> Response:
    state = request.app.state
    message = str(error).replace(str(state.workspace.root), "<workspace>")
    if not isinstance(error, NotFoundError):
        return problem(422, message)
    try:
        state.live.current()
    except TwinbeatError:
        return problem(503, "There is no release yet. Make one with `twinbeat run`.")
    return problem(404, message)


async def _explain_invalid(_: Request, error: RequestValidationError) -> Response:
    faults = (f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}." for each in error.errors())
    return problem(422, " ".join(faults))


async def _explain_storage(_: Request, error: Exception) -> Response:
    logger.error("%s", error)
    return problem(503, "The server cannot use its stored state. Its log has the cause.")


HANDLERS: dict[Any, Any] = {
    404: _explain_no_route,
    405: _explain_no_route,
    TwinbeatError: _explain,
    RequestValidationError: _explain_invalid,
    DamagedError: _explain_storage,
    OSError: _explain_storage,
}
MEANINGS: dict[int | str, str] = {
    401: "The server has a token, and the request lacks it.",
    403: "The request came from another site, or under another host name.",
    404: "The release has no such item or model.",
    422: "A parameter or field is wrong, unknown or past its limit.",
    "4XX": "The URL or the body is too long, or the body is not JSON.",
    503: "There is no release to answer from, or the workspace cannot be used.",
}
DESCRIPTIONS = {
    status: {"model": ErrorBody, "description": MEANINGS[status]} for status in MEANINGS
}
