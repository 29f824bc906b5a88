"""The release page, which says whether all is well, and the reports that it links."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from twinbeat.core.errors import NotFoundError
from twinbeat.reports.html import POLICY
from twinbeat.serving.explorer import release_records
from twinbeat.serving.explorer.health import ReleaseHealth, health_of, problems_of
from twinbeat.serving.explorer.rendering import UNSTORED, PageRoute, page, problem_page

REPORT_POLICY = f"{POLICY}; frame-ancestors 'none'; sandbox"

router = APIRouter(route_class=PageRoute)


@router.get("/explore/release")
def release_page(request: Request) -> Response:
    workspace = request.app.state.workspace
    reports = release_records.reports(workspace)
    try:
        live = request.app.state.live.current()
    except NotFoundError:
        return page(
            request, "release", 503, health=ReleaseHealth(problems_of(workspace)), reports=reports
        )
    try:
        health = health_of(workspace, live)
    except FileNotFoundError:
        message = f"Release {live.release} has just been replaced. Load this page again."
        return problem_page(request, 503, "One moment", message)
    models = list(live.models)
    return page(request, "release", live=live, health=health, models=models, reports=reports)


@router.get("/explore/report")
def report(request: Request, name: str) -> Response:
    if file := release_records.reports(request.app.state.workspace).get(name):
        headers = UNSTORED | {"Content-Security-Policy": REPORT_POLICY}
        return HTMLResponse(file.read_bytes(), headers=headers)
    return problem_page(request, 404, "No such report", "The release page lists them all.")
