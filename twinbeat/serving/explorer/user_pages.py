"""A user's list beside their history."""

from functools import partial

from fastapi import APIRouter, Request, Response

from twinbeat.core.rows import UNKNOWN
from twinbeat.serving.explorer import history
from twinbeat.serving.explorer.cards import CardMaker
from twinbeat.serving.explorer.item_pages import PAGE_SIZE, Start, no_such_model
from twinbeat.serving.explorer.list_views import LENGTH, compare
from twinbeat.serving.explorer.rendering import PageRoute, page

router = APIRouter(route_class=PageRoute)


@router.get("/explore/user")
def user_page(
    request: Request, user: str = "", model: str = "", start: Start = 0, rejected: Start = 0
) -> Response:
    catalogue = CardMaker.of(request)
    live, lookups = catalogue.live, catalogue.live.lookups
    if not user:
        busiest = history.busiest_users(lookups, PAGE_SIZE)
        return page(request, "users", live=live, busiest=busiest)
    if model and model not in live.models:
        return no_such_model(request, catalogue)
    theirs = lookups.history_of(user)
    taken = history.taken(catalogue, theirs, start)
    barred = history.barred(catalogue, theirs, rejected)
    known = taken.total + barred.total > 0 or lookups.users.find(user) != UNKNOWN
    ask = partial(live.recommend, user, LENGTH)
    return page(
        request,
        "user",
        200 if known else 404,
        live=live,
        user=user,
        known=known,
        taken=taken,
        barred=barred,
        timed=bool(theirs.ages.any()),
        ordered=theirs.ordered,
        lists=compare(catalogue, ask, live.list_model(None).name, model),
    )
