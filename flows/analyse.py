"""The flow that studies the clusters. It changes neither the models nor the live release."""

from typing import Annotated

from pydantic import Field

from twinbeat.analysis.findings import Analysis
from twinbeat.core.storage import pinned
from twinbeat.flows.flow import Folder, flow
from twinbeat.flows.intake import ingest_what_passes
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.analysis import describe_clusters, keep_choice, report_findings, sweep_counts
from twinbeat.tasks.cluster import cluster
from twinbeat.tasks.intake import check_snapshot, held_snapshot

Item = Annotated[str | None, Field(description="Also show this item's cohort.")]
UseChoice = Annotated[bool, Field(description="Have retrain use the counts that the sweep chose.")]
Tried = Annotated[list[int] | None, Field(description="The counts to try in the sweep.")]
Seeds = Annotated[int | None, Field(description="Random starts for each pair of counts.")]
Users = Annotated[str | None, Field(description="The path of a table of user attributes.")]


@flow
def analyse(
    workspace: Folder,
    item: Item = None,
    use_choice: UseChoice = False,
    item_clusters: Tried = None,
    user_clusters: Tried = None,
    seeds: Seeds = None,
    users: Users = None,
) -> Analysis:
    """Study c5's clusters, and write a report and its tables to reports/analysis/."""
    place = Workspace.at(workspace)
    plan = place.settings.analysis_with(
        users, item_clusters=item_clusters, user_clusters=user_clusters, seeds=seeds
    )
    ingest_what_passes(place)
    # Written while the snapshot is held: `forget` waits for that, and then deletes the files.
    with held_snapshot(place) as snapshot, pinned(place.models):
        check_snapshot(place, snapshot)
        with cluster(place):
            findings = describe_clusters(place, snapshot, plan, item)
            sweep = sweep_counts(place, snapshot, plan)
        notes = [keep_choice(place, sweep)] if use_choice else []
        return report_findings(place, findings, sweep, notes)
