"""Reading a window of days again. The caller holds the intake lock from reading to mending."""

from collections.abc import Collection
from datetime import date

import polars as pl
from pydantic import BaseModel

from twinbeat.core.errors import GateError, SettingsError
from twinbeat.core.gates import Verdict
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.event_files import EVENTS
from twinbeat.sources.settling import wait_until_quiet
from twinbeat.warehouse.connection import (
    Connection,
    advance_revision,
    connect,
    run,
    scalar,
    transaction,
)
from twinbeat.warehouse.corrections import DAY, find_corrections, spans_of
from twinbeat.warehouse.event_rows import CONTENT, EventWriter, events_of, remove_events
from twinbeat.warehouse.intake import read_and_screen, read_ledger
from twinbeat.warehouse.ledger import (
    Entry,
    Ledger,
    Reading,
    SourceFile,
    digest_of,
    size_in,
    stat_of,
)
from twinbeat.warehouse.lineage import Lineage, trace
from twinbeat.warehouse.matching import Matcher, locate
from twinbeat.warehouse.overlaps import Overlaps
from twinbeat.warehouse.screening import FAULTY, screen


class WindowReport(BaseModel, title="Window"):
    start: date
    end: date
    dry_run: bool = False
    files: int
    days: int
    untimed_sources: list[str]
    """They have no days, so a backfill leaves them alone."""
    refused_files: list[str]
    """Why each file that may have rows in the window was left out."""


class DayReport(BaseModel, title="Days"):
    day: date
    rows: int = 0
    """The day's rows in the files."""
    filtered: int = 0
    faulty: int = 0
    added: int = 0
    removed: int = 0
    refused: str | None = None
    verdict: Verdict | None = None


class Window:
    """The files' rows from `start` to `end`, and how the warehouse differs from them."""

    def __init__(self, workspace: BaseWorkspace, start: date, end: date) -> None:
        self.workspace, self.start, self.end = workspace, start, end
        self.days: list[date] = []

    def read(self) -> WindowReport:
        """Parse each file once, and work out every day's changes."""
        sources = self.workspace.settings.events
        untimed = [source.name for source in sources if source.time is None]
        if len(untimed) == len(sources):
            raise SettingsError(
                "No source has a `time`, so there are no days to backfill. "
                "`twinbeat refresh` takes in an untimed file whenever it changes."
            )
        self._ledger = ledger = read_ledger(self.workspace)
        self._entries: dict[int, Entry] = {}
        self._lineages: dict[int, int | None] = {}
        self._overlaps = Overlaps()
        self._refused: list[str] = []
        timed = [f for f in ledger.present if f.role == "events" and f.source not in untimed]
        tables = [self._read_file(ledger, file) for file in timed]
        rows, held = (pl.concat(parts) for parts in zip(*tables, strict=True))
        inside = DAY.is_between(self.start, self.end)
        offered = held.filter(inside).select("event_id").drop_nulls()
        with connect(self.workspace) as db:
            stored = run(db, "backfill/stored", start=self.start, end=self.end, offered=offered)
            stored = self._follow_rotation(db, stored)
        self._corrections = find_corrections(stored, held, rows, self.start, self.end)
        self._spans = spans_of(rows)
        self._rows = rows.filter(inside).with_columns(day=DAY).sort("day", maintain_order=True)
        days = pl.concat([self._rows["day"], stored.filter(inside).select(DAY).to_series()])
        self.days = days.unique().sort().to_list()
        return WindowReport(
            start=self.start,
            end=self.end,
            files=len(timed),
            days=len(self.days),
            untimed_sources=untimed,
            refused_files=self._refused,
        )

    def mend(self, day: date, refused_days: Collection[date], dry_run: bool) -> DayReport:
        """Gate one day, and make its changes in one transaction."""
        rows = self._rows.filter(day=day).select(EVENTS.names())
        verdict = screen(self.workspace, "events", str(day), rows) if rows.height else None
        report = DayReport(
            day=day,
            rows=rows.height,
            filtered=int(rows["filtered"].sum()),
            faulty=rows.filter(FAULTY).height,
            verdict=verdict,
        )
        if verdict and not verdict.passed:
            report.refused = f"{verdict.reason} Correct that day's rows, and backfill it again."
            raise GateError(report.refused, report)
        due = (pl.col("day") == day) & ~pl.col("other_day").is_in(refused_days).fill_null(False)
        removed, added = self._corrections.removed.filter(due), self._corrections.added.filter(due)
        if not dry_run and (removed.height or added.height):
            with connect(self.workspace) as db, transaction(db):
                remove_events(db, removed, "backfilled", None)
                for events in added.partition_by("file"):
                    self._add(db, day, events)
                if not added.height:
                    advance_revision(db)
        report.added, report.removed = added.height, removed.height
        return report

    def _read_file(self, ledger: Ledger, file: SourceFile) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Its rows and its events. A refused file gives nothing, but what it holds stays."""
        rows, refused, number = EVENTS.to_frame(), None, -1
        if not file.missing:
            location = ledger.location(file)
            stat = stat_of(location)
            size = size_in(stat)
            entry = ledger.claim(file, digest_of(location, size))
            number, self._entries[entry.file] = entry.file, entry
            read, _, refused = read_and_screen(ledger, file, size)
            rows = read if read.width else rows
            wait_until_quiet(location, ledger.source(file), only_whole=True)
            if stat_of(location) != stat:
                refused = "It changed while it was being read. Backfill again."
        times = rows.select(DAY).to_series().drop_nulls()
        if refused and (times.is_empty() or times.is_between(self.start, self.end).any()):
            self._refused.append(f"{file.path}: {refused}")
        if refused and rows.is_empty():
            rows = rows.clear(1)  # A row of nulls, on no day, to say that the file is refused.
        origin = {
            "file": pl.lit(number, pl.Int32),
            "source": pl.lit(file.source),
            "accepted": pl.lit(not refused),
        }
        events, timezone = events_of(rows), ledger.source(file).timezone
        lineage = Lineage(None) if file.missing else trace(ledger, self._entries[number], events)
        self._lineages[number] = lineage.number
        with connect(self.workspace) as db:
            matcher = Matcher(db, file.source, lineage.number, timezone, lineage.adjoining)
            events = _matched(matcher, events)
        events = self._overlaps.without_repeats(events.with_columns(**origin), timezone)
        return rows.with_columns(**origin), events

    def _follow_rotation(self, db: Connection, stored: pl.DataFrame) -> pl.DataFrame:
        """An event's `file` becomes the one that its log has moved to, if it has."""
        heirs = run(db, "backfill/heirs", wanted=stored.select("reading").unique())
        now = pl.col("file").replace_strict(self._lineages, default=None, return_dtype=pl.Int32)
        heir = pl.when(now.ne_missing(pl.col("lineage"))).then("heir")
        return stored.join(heirs, on="reading", how="left").with_columns(
            file=pl.coalesce(heir, "file")
        )

    def _add(self, db: Connection, day: date, events: pl.DataFrame) -> None:
        entry = self._entries[events["file"][0]]
        run(db, "files/save", **entry.model_dump())  # If it is new, ingest still reads it whole.
        number, lineage = scalar(db, "files/next_reading"), self._lineages[entry.file]
        reading = Reading(
            reading=number,
            lineage=number if lineage is None else lineage,
            settings=self._ledger.settings(entry.place),
            day=day,
            size=0,
            digest="",
            stored=events.height,
            filtered=0,
            quarantined=0,
            **self._spans.filter(file=entry.file).row(0, named=True),
        )
        writer = EventWriter(db, entry.source, entry.file, reading.reading)
        writer.add(events.select("record", *CONTENT, "occurrence"))
        run(db, "files/add_reading", **reading.model_dump())
        advance_revision(db, serials_used=events.height)


def _matched(matcher: Matcher, events: pl.DataFrame) -> pl.DataFrame:
    """A file's events, matched as ingest would match them, less those that were posted first."""
    located = locate(matcher.db, events)
    matched = matcher.with_resaved(located, matcher.exact(located))
    resent = matcher.resent(located, matched).select("record", resends="serial")
    return (
        events.filter(~pl.col("record").is_in(matcher.twins(located, matched).implode()))
        .join(matched, on="record", how="left", maintain_order="left")
        .join(resent, on="record", how="left", maintain_order="left")
    )
