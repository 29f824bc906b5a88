"""What a run came to, in a sentence or two. It opens the artifact, and is the state's message."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from pydantic import BaseModel

from twinbeat.analysis.findings import Analysis
from twinbeat.evaluation.results import Evaluation
from twinbeat.pipeline.forgetting import PurgeReport
from twinbeat.pipeline.summaries import ExportSummary, ReleaseSummary, Trained
from twinbeat.reports.blocks import counted
from twinbeat.warehouse.backfill import DayReport, WindowReport
from twinbeat.warehouse.erasure import ErasureReport
from twinbeat.warehouse.intake import FileReport

Report = TypeVar("Report", bound=BaseModel)


def outcome(reports: Sequence[BaseModel]) -> str:
    return " ".join(_sentences(reports)) or ("Done." if reports else "There was nothing to do.")


def of_kind(reports: Sequence[BaseModel], kind: type[Report]) -> list[Report]:
    return [report for report in reports if isinstance(report, kind)]


def _sentences(reports: Sequence[BaseModel]) -> Iterator[str]:
    files, releases = of_kind(reports, FileReport), of_kind(reports, ReleaseSummary)
    erasures, purges = of_kind(reports, ErasureReport), of_kind(reports, PurgeReport)
    if erasures and purges:
        users, events = counted(erasures[0].users, "user"), counted(erasures[0].events, "event")
        yield f"Erased {users} and {events}, and deleted all that was made from them."
    elif windows := of_kind(reports, WindowReport):
        from twinbeat.reports import backfill_report

        yield backfill_report.verdict(windows[-1], of_kind(reports, DayReport))
    elif analyses := of_kind(reports, Analysis):
        from twinbeat.reports import cluster_report

        yield cluster_report.verdict(analyses[-1])
    elif evaluations := of_kind(reports, Evaluation):
        from twinbeat.reports import quality_report

        yield quality_report.verdict(evaluations[-1])
    elif files:
        stored, aside = (
            sum(getattr(f, count) for f in files) for count in ("stored", "quarantined")
        )
        yield f"Stored {counted(stored, 'new row')}" + (
            f", and quarantined {aside:,}." if aside else "."
        )
    for export in of_kind(reports, ExportSummary):
        yield f"Wrote {counted(export.rows, 'row')} from release {export.release}."
    if releases:
        yield _release(releases[-1], of_kind(reports, Trained))


def _release(summary: ReleaseSummary, trained: list[Trained]) -> str:
    if not summary.published:
        return f"Release {summary.release} stays live."
    new = {r.version.model for r in trained if r.version.version in summary.models.values()}
    fitted = f", with new versions of {', '.join(n for n in summary.models if n in new)}" * bool(
        new
    )
    return f"Release {summary.release} is live{fitted}."
