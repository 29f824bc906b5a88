"""Lists and values over HTTP. Each request is answered from one release.

The routes parse and serialise for themselves, because FastAPI's way costs more than a look-up.
"""

from asyncio import get_running_loop
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NotRequired

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from pydantic_core import to_json
from typing_extensions import TypedDict

from twinbeat.core.schema import validate
from twinbeat.pipeline.problems import standing_problems
from twinbeat.ranking.answers import ListAnswer, ValueAnswer
from twinbeat.ranking.options import Options
from twinbeat.ranking.recommender import Recommender
from twinbeat.serving.parameters import FOR_YOU, SIMILAR, VALUE, ValueOptions

LONG_LIST = 200
LONG_HISTORY = 2_000


class BareRoute(APIRoute):
    """Its endpoint takes the request and gives the response, with nothing in between."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


router = APIRouter(tags=["read"], route_class=BareRoute)
# Long answers wait for each other, and so leave the other threads to the rest.
_usual = ThreadPoolExecutor(4, "answer")
_long = ThreadPoolExecutor(1, "long-answer")


class Health(TypedDict):
    status: Literal["ok", "needs attention"]
    release: str
    problems: NotRequired[list[str]]


@router.get("/similar", response_model=ListAnswer, openapi_extra=SIMILAR.description())
async def similar(request: Request) -> Response:
    """What is taken next after an item, or its alternatives."""
    given, recommender = SIMILAR.parse(request.scope["query_string"]), _current(request)
    if stored := recommender.stored_similar(**given):  # Quicker than handing over to a thread.
        return _json(stored)
    return await _in_thread(recommender, given, lambda: recommender.similar(**given))


@router.get("/recommend", response_model=ListAnswer, openapi_extra=FOR_YOU.description())
async def recommend(request: Request) -> Response:
    """Items for a user or a visitor; popular ones if nothing is known of them."""
    given, recommender = FOR_YOU.parse(request.scope["query_string"]), _current(request)
    return await _in_thread(recommender, given, lambda: recommender.recommend(**given))


@router.get("/predict", response_model=ValueAnswer, openapi_extra=VALUE.description())
async def predict(request: Request) -> Response:
    """The value that a user would give an item, in the data's own units."""
    given, recommender = VALUE.parse(request.scope["query_string"]), _current(request)
    given["explain"] = validate(ValueOptions, {"explain": given.get("explain", False)}).explain
    return await _in_thread(recommender, given, lambda: recommender.predict(**given))


@router.head("/health", include_in_schema=False)  # As uptime monitors ask.
@router.get("/health", response_model=Health)
async def health(request: Request) -> Response:
    """Succeeds when there is a release to answer from, and says whether any problem stands."""
    health = Health(status="ok", release=_current(request).release)
    if problems := standing_problems(request.app.state.workspace):
        health |= {"status": "needs attention", "problems": [each.in_full for each in problems]}
    return _json(health)


def _current(request: Request) -> Recommender:
    recommender: Recommender = request.app.state.live.current()
    return recommender


async def _in_thread(
    recommender: Recommender, given: dict[str, Any], answer: Callable[[], object]
) -> Response:
    def if_short() -> Response | None:
        return None if _is_long(recommender, given) else _json(answer())

    run = get_running_loop().run_in_executor
    return await run(_usual, if_short) or await run(_long, lambda: _json(answer()))


def _is_long(recommender: Recommender, given: dict[str, Any]) -> bool:
    asked = validate(Options, {n: given[n] for n in ("k", "offset") if n in given})
    history = recommender.lookups.history_of(given.get("user"))
    return asked.offset + asked.k > LONG_LIST or len(history.cells.columns) > LONG_HISTORY


def _json(answer: object) -> Response:
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")
