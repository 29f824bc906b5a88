"""The story of a run, told from what its steps returned. It holds no user ids."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from twinbeat.analysis.findings import Analysis, Comparison
from twinbeat.core.gates import Verdict
from twinbeat.evaluation.results import Evaluation, Replay
from twinbeat.pipeline.problems import Problem, headline
from twinbeat.pipeline.summaries import PlacementSummary, ReleaseSummary, Trained, Training
from twinbeat.reports import backfill_report
from twinbeat.reports.blocks import MAX_ROWS, Block, Heading, Paragraph, Table
from twinbeat.reports.outcome import of_kind
from twinbeat.warehouse.backfill import DayReport, WindowReport
from twinbeat.warehouse.intake import FileReport


def tell(reports: Sequence[BaseModel], outcome: str, problems: list[Problem]) -> Iterator[Block]:
    """The outcome and what needs attention; then a chapter for each kind of report; then gates."""
    sounds_well = problems and not any(problem.reason in outcome for problem in problems)
    yield Paragraph(f"{headline(problems)} This run: {outcome}" if sounds_well else outcome)
    if problems:
        yield Heading("Needs attention")
        # Prefect's page is too narrow for a reason in a table's cell.
        yield from (Paragraph(problem.in_full) for problem in problems[:MAX_ROWS])
        if len(problems) > MAX_ROWS:
            yield Paragraph("`twinbeat status` lists the others.")
    if evaluations := of_kind(reports, Evaluation):
        from twinbeat.reports.quality_report import comparison

        yield from comparison(evaluations[-1])
    if windows := of_kind(reports, WindowReport):
        yield from backfill_report.describe(windows[-1], of_kind(reports, DayReport))
    by_kind = defaultdict(list)
    for report in reports:
        by_kind[type(report)].append(report)
    notable = (r for r in reports if not isinstance(r, DayReport) or r.refused)
    verdicts = [*by_kind.pop(Verdict, []), *(getattr(r, "verdict", None) for r in notable)]
    for kind, alike in by_kind.items():
        yield from CHAPTERS.get(kind, _plain_table)(alike)
    yield from _gates([verdict for verdict in verdicts if isinstance(verdict, Verdict)])


def _plain_table(reports: list[BaseModel]) -> Iterator[Block]:
    kind = type(reports[0])
    if not any(any(dict(report).values()) for report in reports):
        return
    yield Heading(kind.model_config.get("title") or kind.__name__)
    yield Table.of(report.model_dump(exclude={"verdict"}) for report in reports)


def _files(reports: list[FileReport]) -> Iterator[Block]:
    yield Heading("Files")
    yield Table.of(
        {"file": report.path, "refused": True}  # The reason is among the problems.
        if report.refused
        else {"file": report.path, "rows in": report.rows}
        | report.model_dump(include={"stored", "duplicate", "filtered", "quarantined"})
        | {"still being written": report.postponed or None}
        for report in reports
    )


def _models(reports: list[Trained]) -> Iterator[Block]:
    from twinbeat.reports import plots

    yield Heading("Models")
    yield Table.of(
        report.version.model_dump(include={"model", "version", "seconds", "events"})
        for report in reports
    )
    for report in reports:
        name, summary = report.version.model, report.summary
        if any(summary.get("objectives", ())):  # With nothing held out, a run has no losses.
            yield plots.convergence(name, summary["objectives"])
        if summary.get("block_means"):
            yield plots.block_map(name, summary["block_means"])
        if contributions := summary.get("contributions"):
            yield Heading(f"What {name} loses without each feature")
            yield Table.of(
                {"feature": feature, "held-out hit rate lost": loss}
                for feature, loss in contributions.items()
            )


def _evaluation(reports: list[Evaluation]) -> Iterator[Block]:
    from twinbeat.reports.quality_report import describe

    return describe(reports[-1])


def _analysis(reports: list[Analysis]) -> Iterator[Block]:
    from twinbeat.reports.cluster_report import describe

    yield Heading("Clusters")
    yield from describe(reports[-1])


def _left_out(reports: list[Training]) -> Iterator[Block]:
    for training in reports:
        for name, reason in training.left_out.items():
            yield Paragraph(f"Left out {name}: {reason}")


def _arrivals(reports: list[PlacementSummary]) -> Iterator[Block]:
    if not any(report.new_events or report.new_items for report in reports):
        return
    yield Heading("Arrivals since each model was fitted")
    yield Table.of(
        report.model_dump(exclude={"summary"})
        | {k: n for k, n in report.summary.items() if k.endswith(("_placed", "_transitional"))}
        for report in reports
    )


def _release(reports: list[ReleaseSummary]) -> Iterator[Block]:
    summary = reports[-1]
    yield Heading(f"Release {summary.release} {'is' if summary.published else 'stays'} live")
    yield Table.of({"model": name, "version": version} for name, version in summary.models.items())


def _gates(verdicts: list[Verdict]) -> Iterator[Block]:
    if not verdicts:
        return
    yield Heading("Gates")
    yield Table.of(
        {
            "gate": ""
            if place
            else f"{verdict.gate}: {verdict.subject.removeprefix(verdict.gate)}",
            "expectation": check.description,
            "observed": check.observed,
            "result": "passed" if check.passed else "FAILED" if check.critical else "warning",
        }
        for verdict in sorted(verdicts, key=lambda verdict: verdict.passed)
        for place, check in enumerate(verdict.checks)
    )


CHAPTERS: dict[type[BaseModel], Callable[[Any], Iterator[Block]]] = {
    FileReport: _files,
    Trained: _models,
    Evaluation: _evaluation,
    Replay: lambda _: iter(()),  # It is told with its evaluation.
    Analysis: _analysis,
    Comparison: lambda _: iter(()),  # It is told with its analysis.
    WindowReport: lambda _: iter(()),
    DayReport: lambda _: iter(()),  # Both are told first.
    Training: _left_out,
    PlacementSummary: _arrivals,
    ReleaseSummary: _release,
}
