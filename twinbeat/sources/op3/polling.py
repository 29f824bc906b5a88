"""Reading the shows that are due. Each is saved as it arrives, so a stopped poll resumes."""

import hashlib
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

from filelock import Timeout
from pydantic import BaseModel

from twinbeat.core import progress
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.op3.client import Client
from twinbeat.sources.op3.downloads import RETRY_AFTER, Record, Setback, Store
from twinbeat.sources.op3_errors import Op3Error, ShowError, UnknownShowError
from twinbeat.sources.op3_settings import Op3

FAILURES_IN_A_ROW = 5
"""After so many, the fault is the service's or the network's."""


class PollReport(BaseModel, title="OP3"):
    read: int = 0
    unknown: list[str] = []
    failed: list[str] = []
    """Each show with its problem. It keeps its last reading."""
    waiting: str | None = None
    """Why shows that are due were not asked for."""

    @property
    def notes(self) -> list[str]:
        return [
            *(f"OP3 does not know the show {show}." for show in self.unknown),
            *(f"OP3 gave no new reading of {problem}." for problem in self.failed),
            *([self.waiting] if self.waiting else []),
        ]


def poll(
    workspace: BaseWorkspace, op3: Op3, find_token: Callable[[], str], insist: bool = False
) -> PollReport:
    """With `insist`, what failed is tried again without the usual wait."""
    with ExitStack() as held:
        try:
            held.enter_context(workspace.lock("op3").acquire(blocking=False))
        except Timeout:
            return PollReport(waiting="Another run is polling.")
        run = _Poll(Store(workspace), op3, op3.listed_shows(workspace.root))
        try:
            run.catch_up(find_token, insist)
        except Op3Error as error:
            error.report = run.report
            raise
        finally:
            run.store.write_tables(run.records)
        return run.report


class _Poll:
    def __init__(self, store: Store, op3: Op3, shows: list[str]) -> None:
        self.store = store
        self.op3 = op3
        self.shows = shows
        self.records = store.records(shows)
        self.report = PollReport()

    def catch_up(self, find_token: Callable[[], str], insist: bool) -> None:
        setback = self.store.setback()
        if not (setback or self._due(insist)):
            return
        token = find_token().strip()
        access = hashlib.sha256(f"{self.op3.url} {token}".encode(errors="replace")).hexdigest()[:6]
        if setback and setback.access == access and not insist and _within(setback.at, RETRY_AFTER):
            self.report.waiting = f"{setback.reason} `twinbeat ingest` tries again at once."
            if not self.store.has_tables:
                raise Op3Error(self.report.waiting)
            return
        with closing(Client(self.op3.url, token)) as client:
            try:
                self._read_all(client, self._due(insist or setback is not None))
            except Op3Error as error:
                self.store.mark(Setback(at=datetime.now(UTC), reason=str(error), access=access))
                raise
        self.store.mark(None)

    def _due(self, insist: bool) -> list[str]:
        """New shows, then the longest untried, so that a few bad ones cannot hold up the rest."""
        stale = [
            (record.tried_at, show)
            for show, record in self.records.items()
            if (insist and record.problem)
            or not _within(record.tried_at, record.lasts(self.op3.every))
        ]
        new = [show for show in self.shows if show not in self.records]
        return new + [show for _, show in sorted(stale)]

    def _read_all(self, client: Client, due: list[str]) -> None:
        failures = 0
        for show in progress.track(due, "Shows"):
            record = self.records[show] = self._read(client, show)
            self.store.save(show, record)
            failures = failures + 1 if record.problem and not record.unknown else 0
            if failures == FAILURES_IN_A_ROW:
                break
        problems = [record.problem for record in self.records.values()]
        if due and (failures == FAILURES_IN_A_ROW or all(problems)):
            raise Op3Error(
                f"Cannot read shows from {self.op3.url}; the last was {show}: {record.problem}. "
                "Check the network, `op3.url` and the list of shows."
            )

    def _read(self, client: Client, show: str) -> Record:
        now = datetime.now(UTC)
        try:
            record = Record(tried_at=now, show=client.read(show))
        except ShowError as error:
            if unknown := isinstance(error, UnknownShowError):
                self.report.unknown.append(show)
            else:
                self.report.failed.append(f"{show}: {error}")
            last = self.records[show].show if show in self.records else None
            return Record(tried_at=now, problem=str(error), unknown=unknown, show=last)
        self.report.read += 1
        return record


def _within(start: datetime, span: timedelta) -> bool:
    """A start in the future comes from a wrong clock, and must not stop polling."""
    return timedelta() <= datetime.now(UTC) - start < span
