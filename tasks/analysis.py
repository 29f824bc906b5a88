"""Studying the clusters. Only what holds no user ids is returned as a report."""

from dataclasses import replace

from twinbeat.analysis.choice import record_choice
from twinbeat.analysis.findings import Analysis, Comparison, Findings
from twinbeat.analysis.study import compare_counts, study
from twinbeat.pipeline.analysis_settings import AnalysisSettings
from twinbeat.pipeline.workspace import Workspace
from twinbeat.reports.analysis_files import write_findings
from twinbeat.tasks.step import step
from twinbeat.warehouse.snapshot import Snapshot


@step("Describe the clusters")
def describe_clusters(
    workspace: Workspace, snapshot: Snapshot, plan: AnalysisSettings, item: str | None
) -> Findings:
    return study(workspace, snapshot, plan, item)


@step("Sweep the cluster counts")
def sweep_counts(
    workspace: Workspace, snapshot: Snapshot, plan: AnalysisSettings
) -> Comparison | None:
    return compare_counts(snapshot.dataset(), workspace.settings, plan)


@step("Record the chosen counts")
def keep_choice(workspace: Workspace, sweep: Comparison | None) -> str:
    """Returns what came of it, in words."""
    if sweep is None:
        return "The sweep made no choice, so none was recorded."
    record_choice(workspace, sweep.best)
    own = sweep.best.model_dump().keys() & workspace.settings.models.get("c5", {}).keys()
    outcome = (
        f"but [models.c5] overrides it until you remove {' and '.join(sorted(own))} there"
        if own
        else "and the next retrain of c5 uses it"
    )
    return f"The sweep's choice is now in twinbeat.toml as [analysis.chosen], {outcome}."


@step("Write the report and its tables")
def report_findings(
    workspace: Workspace, findings: Findings, sweep: Comparison | None, notes: list[str]
) -> Analysis:
    update = {"sweep": sweep, "notes": findings.analysis.notes + notes}
    analysis = findings.analysis.model_copy(update=update)
    write_findings(workspace, replace(findings, analysis=analysis))
    return analysis
