"""Prometheus metrics. No label comes from a request, so they are bounded."""

from collections.abc import Awaitable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from time import perf_counter

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.datastructures import State
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinbeat.core.errors import TwinbeatError
from twinbeat.pipeline.problems import standing_problems
from twinbeat.pipeline.releases.live import last_refreshed
from twinbeat.pipeline.releases.release import Release

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
MOST_PROBLEMS, REASON_LENGTH = 50, 200

router = APIRouter(tags=["read"])


class Traffic:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        seconds = Histogram(
            "twinbeat_request_seconds",
            "Time to answer a request.",
            ("route", "status"),
            registry=self.registry,
            buckets=BUCKETS,
        )
        self.seconds = cache(seconds.labels)


class Meter:
    def __init__(self, app: ASGIApp, traffic: Traffic) -> None:
        self.app, self.traffic = app, traffic

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = perf_counter(), 500

        def send_noting(message: Message) -> Awaitable[None]:
            nonlocal status
            status = message.get("status", status)
            return send(message)

        try:
            return await self.app(scope, receive, send_noting)
        finally:
            route = getattr(scope.get("route"), "path", "other")
            self.traffic.seconds(route, status).observe(perf_counter() - start)


class FreshnessCollector(Collector):
    def __init__(self, state: State) -> None:
        self.state = state

    def collect(self) -> Iterator[Metric]:
        for name, meaning, value in self._figures():
            yield GaugeMetricFamily(f"twinbeat_{name}", meaning, value)
        problems = standing_problems(self.state.workspace)
        yield GaugeMetricFamily("twinbeat_problems", "How many problems stand.", len(problems))
        each = GaugeMetricFamily(
            "twinbeat_problem_since_seconds",
            "When a standing problem began, since 1970.",
            labels=("gate", "subject", "reason"),
        )
        for problem in problems[:MOST_PROBLEMS]:
            labels = problem.gate, problem.subject, problem.reason[:REASON_LENGTH]
            each.add_metric(labels, problem.since.timestamp())
        yield each

    def _figures(self) -> Iterator[tuple[str, str, float]]:
        workspace, now = self.state.workspace, datetime.now(UTC)
        try:
            name = self.state.live.current().release
        except TwinbeatError:
            yield "release", "The number of the release that answers, or 0.", 0
            return
        yield "release", "The number of the release that answers, or 0.", int(name)
        with suppress(FileNotFoundError, TwinbeatError):  # Pruned, but still mapped.
            manifest = Release(workspace.releases / name).manifest
            drafted, refreshed = manifest.drafted_at, last_refreshed(workspace, manifest)
            yield "release_age_seconds", "Since it was made.", (now - drafted).total_seconds()
            meaning = "Since a refresh made it, or found nothing to add."
            yield "refresh_age_seconds", meaning, (now - refreshed).total_seconds()


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """Traffic and freshness, in Prometheus's text format."""
    state = request.app.state
    text = generate_latest(state.traffic.registry) + generate_latest(FreshnessCollector(state))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
