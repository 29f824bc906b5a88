"""Writing everyone's lists, or predicted values, to a file."""

from twinbeat.pipeline import exports
from twinbeat.pipeline.exports import Order
from twinbeat.pipeline.summaries import ExportSummary
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.step import step


@step("Export {order.what}")
def write_export(workspace: Workspace, order: Order) -> ExportSummary:
    release, rows = exports.export(workspace, order)
    return ExportSummary(release=release, rows=rows)
