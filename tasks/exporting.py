"""Writing everyone's lists, or predicted values, to a file."""

from twinbeat import exports
from twinbeat.exports import Order
from twinbeat.summaries import ExportSummary
from twinbeat.tasks.step import step
from twinbeat.workspace import Workspace


@step("Export {order.what}")
def write_export(workspace: Workspace, order: Order) -> ExportSummary:
    release, rows = exports.export(workspace, order)
    return ExportSummary(release=release, rows=rows)
