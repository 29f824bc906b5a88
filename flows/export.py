"""The flow that exports from the live release, in blocks that a cluster can share."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from twinbeat.flows.flow import Folder, flow
from twinbeat.pipeline.exports import Order, What
from twinbeat.pipeline.summaries import ExportSummary
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.options import Mode
from twinbeat.tasks.cluster import cluster
from twinbeat.tasks.exporting import write_export

Out = Annotated[Path, Field(description="A .parquet or .csv file.")]
Pairs = Annotated[Path | None, Field(description="For values: a file of users and items.")]


@flow
def export(
    workspace: Folder,
    what: What,
    out: Out,
    k: int = 10,
    model: str | None = None,
    mode: Mode = "next",
    pairs: Pairs = None,
) -> ExportSummary:
    """Write everyone's lists, values, or item vectors."""
    place, order = Workspace.at(workspace), Order(what, out, k, model, mode, pairs)
    with cluster(place):
        return write_export(place, order)
