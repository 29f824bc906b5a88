"""Lists and values over HTTP. Each request is answered from one release.

The routes parse and serialise for themselves, because FastAPI's way costs more than a look-up.
"""

from collections.abc import Callable, Coroutine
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
from twinbeat.serving.lanes import Lanes
from twinbeat.serving.parameters import FOR_YOU, SIMILAR, VALUE, ValueOptions

LONG_LIST = 200
LONG_HISTORY = 2_000
FEW_CONDITIONS = 8
"""Each may read a whole column, so more are not for the event loop."""


class BareRoute(APIRoute):
    """Its endpoint takes the request and gives the response, with nothing in between."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return self.endpoint


router = APIRouter(tags=["read"], route_class=BareRoute)


class Health(TypedDict):
    status: Literal["ok", "needs attention"]
    release: str
    problems: NotRequired[list[str]]


@router.get("/similar", response_model=ListAnswer, openapi_extra=SIMILAR.description())
async def similar(request: Request) -> Response:
    """What is taken next after an item, or its alternatives."""
    given, recommender = SIMILAR.parse(request.scope["query_string"]), _current(request)
    simple = len(given.get("where", ())) <= FEW_CONDITIONS
    if simple and (stored := recommender.stored_similar(**given)):
        return _json(stored)
    return await _answer(request, recommender, recommender.similar, given)


@router.get("/recommend", response_model=ListAnswer, openapi_extra=FOR_YOU.description())
async def recommend(request: Request) -> Response:
    """Items for a user or a visitor; popular ones if nothing is known of them."""
    given, recommender = FOR_YOU.parse(request.scope["query_string"]), _current(request)
    return await _answer(request, recommender, recommender.recommend, given)


@router.get("/predict", response_model=ValueAnswer, openapi_extra=VALUE.description())
async def predict(request: Request) -> Response:
    """The value that a user would give an item, in the data's own units."""
    given, recommender = VALUE.parse(request.scope["query_string"]), _current(request)
    given["explain"] = validate(ValueOptions, {"explain": given.get("explain", False)}).explain
    return await _answer(request, recommender, recommender.predict, given)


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


async def _answer(
    request: Request, recommender: Recommender, ask: Callable[..., object], given: dict[str, Any]
) -> Response:
    lanes: Lanes = request.app.state.lanes
    asked = validate(Options, {n: given[n] for n in ("k", "offset") if n in given})
    length, history = asked.offset + asked.k, recommender.history_length(given.get("user"))
    if length > LONG_LIST or history > LONG_HISTORY:
        return await lanes.run_long(lambda: _json(ask(**given)))
    sizes = length, history, *(len(given.get(name, ())) for name in ("where", "exclude", "viewed"))
    names = request.scope["path"], given.get("model"), given.get("mode"), "liked" in given
    kind = *names, *map(int.bit_length, sizes)
    return await lanes.run(kind, lambda: _json(ask(**given)))


def _json(answer: object) -> Response:
    return Response(to_json(answer, inf_nan_mode="null"), media_type="application/json")
