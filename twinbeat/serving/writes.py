"""Events and items over HTTP. An answer means that they are on disk, and in the next list."""

import logging
from asyncio import get_running_loop
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import TypeAdapter
from starlette.requests import ClientDisconnect
from typing_extensions import TypedDict

from twinbeat.core.errors import SettingsError
from twinbeat.pipeline.settings import Settings
from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.error_responses import ErrorBody, problem
from twinbeat.warehouse.inbox.batches import event_batch, item_batch
from twinbeat.warehouse.inbox.bodies import (
    EVENT_ROW,
    ITEM_ROW,
    MAX_ROWS,
    BatchError,
    BatchTooLargeError,
    Fault,
)
from twinbeat.warehouse.inbox.segments import Batch
from twinbeat.warehouse.ledger import stat_of

logger = logging.getLogger(__name__)

router = APIRouter(tags=["write"])
_writers = ThreadPoolExecutor(2, "write")


class Receipt(TypedDict):
    accepted: int
    """Rows that were added. Repeats of recent events, and a forgotten user's, are not."""
    filtered: NotRequired[int]
    """Rows that `keep` left out, and page views with no item. Absent if there are none."""


class Refusal(ErrorBody, total=False):
    rows: list[Fault]


def _array_of(row: TypeAdapter[Any]) -> dict[str, Any]:
    """For a route that reads its own body, so that the event loop need not."""
    schema = {"type": "array", "maxItems": MAX_ROWS, "items": row.json_schema()}
    body = {"required": True, "content": {"application/json": {"schema": schema}}}
    return {
        "response_model": Receipt,
        "openapi_extra": {"requestBody": body},
        "responses": {422: {"model": Refusal, "description": "Nothing of the batch was stored."}},
    }


@router.post("/events", **_array_of(EVENT_ROW))
async def post_events(
    request: Request, idempotency_key: Annotated[str | None, Header()] = None
) -> Response:
    """Record what users did. A batch is taken whole or refused whole, and is safe to retry."""
    return await _post(request, lambda body, settings: event_batch(body, settings, idempotency_key))


@router.post("/items", **_array_of(ITEM_ROW))
async def post_items(request: Request) -> Response:
    """List items, or replace their descriptions."""
    root = request.app.state.workspace.root
    return await _post(request, lambda body, settings: item_batch(body, settings, root))


@router.delete("/items", response_model=Receipt)
async def withdraw_item(request: Request, item: Annotated[list[str], Query()]) -> Response:
    """Take items out of every list, until they are posted again, or leave the files and return."""
    return await _answer(lambda: Receipt(accepted=request.app.state.live.withdraw(item)))


async def _post(request: Request, read: Callable[[bytes, Settings], Batch]) -> Response:
    state = request.app.state
    try:
        body = await request.body()
    except ClientDisconnect:
        return problem(400, "The body was cut off, and nothing was stored.")

    def write() -> Receipt:
        batch = read(body, _settings(state.workspace))
        receipt = Receipt(accepted=state.live.post(batch) - batch.filtered_items)
        if filtered := batch.filtered_events + batch.filtered_items:
            receipt["filtered"] = filtered
        return receipt

    return await _answer(write)


async def _answer(write: Callable[[], Receipt]) -> Response:
    try:
        receipt = await get_running_loop().run_in_executor(_writers, write)
    except BatchTooLargeError as error:
        return problem(413, str(error))
    except BatchError as error:
        return JSONResponse(Refusal(detail=str(error), rows=error.faults), 422)
    except (OSError, SettingsError) as error:
        logger.error("Cannot store a write: %s", error)
        return problem(503, "The write was not confirmed; retry it. The server's log says why.")
    return JSONResponse(receipt)


def _settings(workspace: Workspace) -> Settings:
    return _settings_when(workspace, stat_of(workspace.settings_file))


@lru_cache(1)
def _settings_when(workspace: Workspace, _stat: str) -> Settings:
    return workspace.reopened().settings
