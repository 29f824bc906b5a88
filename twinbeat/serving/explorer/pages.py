"""The explorer's routes. Each takes the live release once, and answers from it alone."""

from http import HTTPStatus
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from twinbeat.models import REGISTRY
from twinbeat.ranking.options import Mode
from twinbeat.recommender import Recommender
from twinbeat.releases.live import freshness
from twinbeat.releases.release import Release
from twinbeat.reports.html import POLICY
from twinbeat.rows import UNKNOWN
from twinbeat.serving.explorer import facts, records
from twinbeat.serving.explorer.rendering import PageRoute, page, problem
from twinbeat.serving.explorer.search import search
from twinbeat.training.active import read_active
from twinbeat.workspace import Workspace

PAGE_SIZE = 24
NEIGHBOURS = 8
LIST_LENGTH = 10
HISTORY_LENGTH = 30
REPORT_POLICY = f"{POLICY}; frame-ancestors 'none'; sandbox"

router = APIRouter(route_class=PageRoute, include_in_schema=False)


def _live(request: Request) -> Recommender:
    live: Recommender = request.app.state.live.current()
    return live


def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


Live = Annotated[Recommender, Depends(_live)]
Folder = Annotated[Workspace, Depends(_workspace)]


@router.get("/")
def catalogue(live: Live, q: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Response:
    found = search(live.directory, q)
    cards = [facts.card(live.directory, item) for item in found[start:][:PAGE_SIZE].tolist()]
    paging = {"start": start, "size": PAGE_SIZE, "total": len(found)}
    return page("catalogue", live=live, query=q, cards=cards, **paging)


@router.get("/explore/item")
def item_page(live: Live, item: str, mode: Mode = "next") -> Response:
    position = live.directory.items.find(item)
    if position == UNKNOWN:
        return page("no_item", HTTPStatus.NOT_FOUND, live=live, item=item)
    default = live.list_model(None, mode).name
    models = sorted(_models(live), key=lambda name: name != default)
    return page(
        "item",
        live=live,
        mode=mode,
        card=facts.card(live.directory, position),
        columns=live.directory.facets.of_item(position),
        described=live.describe(item),
        lists={name: live.similar(item, NEIGHBOURS, name, mode=mode)["results"] for name in models},
    )


@router.get("/explore/user")
def user_page(live: Live, user: str = "", model: str | None = None) -> Response:
    directory = live.directory
    if not user:
        return page("users", live=live, busiest=facts.busiest_users(directory, PAGE_SIZE))
    if model and model not in live.models:
        message = f"Release {live.release} has only {', '.join(_models(live))}."
        return problem(HTTPStatus.NOT_FOUND, "No such model", message)
    history, total = facts.history_of(live, user, HISTORY_LENGTH)
    known = total > 0 or directory.users.find(user) != UNKNOWN
    return page(
        "user",
        HTTPStatus.OK if known else HTTPStatus.NOT_FOUND,
        live=live,
        user=user,
        known=known,
        history=history,
        total=total,
        models=_models(live),
        answer=live.recommend(user, LIST_LENGTH, model),
        title_of=lambda item: directory.titles[directory.items.find(item)],
    )


@router.get("/explore/release")
def release_page(live: Live, workspace: Folder) -> Response:
    release = Release(workspace.releases / live.release)
    try:
        manifest = release.manifest
    except FileNotFoundError:
        message = f"Release {live.release} has just been replaced. Load this page again."
        return problem(HTTPStatus.SERVICE_UNAVAILABLE, "One moment", message)
    return page(
        "release",
        live=live,
        manifest=manifest,
        models=_models(live),
        freshness=freshness(workspace, manifest),
        active=read_active(workspace),
        verdicts=records.verdicts(workspace, release),
        reports=records.reports(workspace),
    )


@router.get("/explore/report")
def report(workspace: Folder, name: str) -> Response:
    if file := records.reports(workspace).get(name):
        headers = {"Content-Security-Policy": REPORT_POLICY, "Cache-Control": "no-store"}
        return HTMLResponse(file.read_bytes(), headers=headers)
    return problem(HTTPStatus.NOT_FOUND, "No such report", "The release page lists them all.")


@router.get("/explore/style.css")
def stylesheet() -> Response:
    return Response(files(__package__).joinpath("style.css").read_bytes(), media_type="text/css")


@router.get("/explore/icon.svg")
def icon() -> Response:
    picture = files(__package__).joinpath("icon.svg").read_bytes()
    return Response(picture, media_type="image/svg+xml")


def _models(live: Recommender) -> list[str]:
    return [name for name in REGISTRY if name in live.models]
