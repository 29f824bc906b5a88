"""The search page, and an item with its neighbours."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from twinbeat.core.rows import UNKNOWN
from twinbeat.ranking.answers import ListAnswer
from twinbeat.ranking.options import Mode
from twinbeat.serving.explorer.cards import CardMaker, figure
from twinbeat.serving.explorer.list_views import LENGTH, compare
from twinbeat.serving.explorer.rendering import PageRoute, page, problem_page
from twinbeat.serving.explorer.search import search

PAGE_SIZE = 24
Start = Annotated[int, Query(ge=0)]

router = APIRouter(route_class=PageRoute)


@router.get("/")
def search_page(request: Request, q: str = "", start: Start = 0) -> Response:
    catalogue = CardMaker.of(request)
    found, whole = search(catalogue.live.lookups, q)
    cards = catalogue.cards(found[start:][:PAGE_SIZE].tolist())
    paging = {"start": start, "size": PAGE_SIZE, "total": len(found), "whole": whole}
    return page(request, "catalogue", 200, live=catalogue.live, query=q, cards=cards, **paging)


@router.get("/explore/item")
def item_page(request: Request, item: str, mode: Mode = "next", model: str = "") -> Response:
    catalogue = CardMaker.of(request)
    live = catalogue.live
    position = live.lookups.items.find(item)
    if position == UNKNOWN:
        return page(request, "no_item", 404, live=live, item=item)
    if model and model not in live.models:
        return no_such_model(request, catalogue)

    def ask(name: str) -> ListAnswer:
        return live.similar(item, LENGTH, name, mode=mode)

    of_models = {
        f"{name} {label}": figure(fact)
        for name in live.models
        for label, fact in live.models[name].describe_item(position).items()
    }
    return page(
        request,
        "item",
        live=live,
        mode=mode,
        card=catalogue.card(position),
        further=catalogue.dates(position) | of_models,
        lists=compare(catalogue, ask, live.list_model(None, mode).name, model, item),
    )


def no_such_model(request: Request, catalogue: CardMaker) -> Response:
    live = catalogue.live
    message = f"Release {live.release} has only {', '.join(live.models)}."
    return problem_page(request, 404, "No such model", message)
