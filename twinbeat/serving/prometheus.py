"""Prometheus metrics. No label comes from a request, so they are bounded."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial
from itertools import accumulate, takewhile
from time import perf_counter
from typing import cast

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.datastructures import State
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twinbeat.core.errors import TwinbeatError
from twinbeat.pipeline.problems import standing_problems
from twinbeat.pipeline.releases.live import last_refreshed
from twinbeat.pipeline.releases.release import Release
from twinbeat.serving.roster import BUCKETS, Histogram, Roster

MOST_PROBLEMS, REASON_LENGTH = 50, 200

router = APIRouter(tags=["read"])


class Meter:
    def __init__(self, app: ASGIApp, roster: Roster) -> None:
        self.app, self._slot = app, roster.own
        self._histogram = cache(self._find_histogram)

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
            seconds = perf_counter() - start
            histogram = self._histogram(getattr(scope.get("route"), "path", "other"), status)
            histogram.counts[bisect_left(BUCKETS, seconds)] += 1
            histogram.seconds += seconds

    def _find_histogram(self, route: str, status: int) -> Histogram:
        """The one that an earlier worker left in this slot, or else the first free one."""
        wanted = route.encode(), status
        for histogram in self._slot.histograms:
            if not histogram.status or (histogram.route, histogram.status) == wanted:
                histogram.route, histogram.status = wanted
                return cast(Histogram, histogram)
        return Histogram()


class WorkersCollector(Collector):
    def __init__(self, roster: Roster) -> None:
        self.slots = roster.slots

    def collect(self) -> Iterator[Metric]:
        yield self._requests()
        families: dict[str, Metric] = {}
        for number, slot in enumerate(self.slots):
            for found in ProcessCollector(pid=partial(int, slot.pid), registry=None).collect():
                empty = Metric(found.name, found.documentation, found.type)
                family = families.setdefault(found.name, empty)
                for sample in found.samples:
                    family.add_sample(sample.name, {"worker": str(number)}, sample.value)
        yield from families.values()

    def _requests(self) -> Metric:
        """Added up over the workers."""
        alike = defaultdict(list)
        for slot in self.slots:
            for histogram in takewhile(lambda each: each.status, slot.histograms):
                alike[histogram.route.decode(), str(histogram.status)].append(histogram)
        family = HistogramMetricFamily(
            "twinbeat_request_seconds", "Time to answer a request.", labels=("route", "status")
        )
        for labels, histograms in alike.items():
            counts = map(sum, zip(*(each.counts for each in histograms), strict=True))
            buckets = zip([*map(str, BUCKETS), "+Inf"], accumulate(counts), strict=True)
            family.add_metric(labels, list(buckets), sum(each.seconds for each in histograms))
        return family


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
    text = b"".join(
        map(generate_latest, (WorkersCollector(state.roster), FreshnessCollector(state)))
    )
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
