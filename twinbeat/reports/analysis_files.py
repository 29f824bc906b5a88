"""The report and its tables on disk. They name users, so `forget` deletes the folder."""

import polars as pl

from twinbeat.analysis.clustered import OTHER
from twinbeat.analysis.findings import Analysis, Findings
from twinbeat.core.storage import replacing
from twinbeat.pipeline import exports
from twinbeat.pipeline.workspace import Workspace
from twinbeat.reports.cluster_report import report
from twinbeat.reports.html import to_html

OPTIONAL = {"sweep", "tracks", "release-days", "cohort", "mix", "mix-by-user", "week", "crowding"}
OPTIONAL |= {"item-traits", "user-traits"}


def write_findings(workspace: Workspace, findings: Findings) -> None:
    """They replace the last analysis, so that no table of another item is left beside them."""
    page = to_html(f"Clusters of {workspace.root.name}", report(findings.analysis, findings))
    tables = _tables(findings.analysis) | findings.tables
    folder = workspace.analysis_report.parent
    with workspace.lock("analysis"):
        for name, table in tables.items():
            exports.write([table], folder / f"{name}.csv")
        with replacing(workspace.analysis_report) as scratch:
            scratch.write_text(page, encoding="utf-8")
        for name in OPTIONAL - tables.keys():
            (folder / f"{name}.csv").unlink(missing_ok=True)


def _tables(analysis: Analysis) -> dict[str, pl.DataFrame]:
    records = {
        "item-clusters": analysis.item_clusters,
        "user-clusters": analysis.user_clusters,
        "block-means": [
            {"user_cluster": row, "item_cluster": column, "mean": mean}
            for row, means in enumerate(analysis.block_means)
            for column, mean in enumerate(means)
        ],
        "tracks": analysis.tracks,
        "release-days": analysis.release_days,
    }
    for role in OTHER:
        traits = analysis.traits.get(f"{role}s", [])
        records[f"{role}-traits"] = [trait.model_dump(exclude={"form"}) for trait in traits]
    if sweep := analysis.sweep:
        records["sweep"] = [
            *({"model": "c5"} | cell for cell in sweep.cells),
            *({"model": name, "mae": mae} for name, mae in sweep.yardsticks.items()),
        ]
    if cohort := analysis.cohort:
        records |= {"cohort": cohort.neighbours, "mix": cohort.mix}
        records |= {"week": cohort.week, "crowding": cohort.crowding}
    return {
        name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in records.items() if rows
    }
