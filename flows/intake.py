"""The flow that takes in files."""

from contextlib import suppress

from twinbeat.errors import GateError
from twinbeat.flows.flow import Folder, flow
from twinbeat.summaries import IngestSummary
from twinbeat.tasks.intake import find_new_files, take_in_files
from twinbeat.workspace import Workspace


@flow
def ingest(workspace: Folder) -> IngestSummary:
    """Store every new or changed file. A refused file fails the run, after the others are in."""
    place = Workspace.at(workspace)
    return take_in_files(place, find_new_files(place))


def ingest_what_passes(workspace: Workspace) -> None:
    """A beat goes on without a refused file, which stays listed in the status."""
    with suppress(GateError):
        ingest(workspace.root)
