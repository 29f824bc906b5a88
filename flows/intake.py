"""The flow that takes in files."""

from contextlib import suppress
from typing import Annotated

from prefect.runtime import flow_run
from pydantic import Field

from twinbeat.core.errors import GateError
from twinbeat.flows.flow import Folder, flow
from twinbeat.pipeline.summaries import IngestSummary
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.op3.downloads import Store
from twinbeat.sources.op3_errors import Op3Error
from twinbeat.tasks.intake import find_new_files, take_in_files
from twinbeat.tasks.op3 import poll_op3, warn

AcceptLoss = Annotated[bool, Field(description="Accept, once, a large loss that a gate refused.")]


@flow
def ingest(workspace: Folder, force: AcceptLoss = False) -> IngestSummary:
    """Store every new or changed file. A refused file fails the run, after the others are in."""
    place = Workspace.at(workspace)
    try:
        _poll(place)
    except Op3Error:
        with suppress(GateError):  # The poll is the cause to tell; the status lists the rest.
            take_in_files(place, find_new_files(place, force), force)
        raise
    return take_in_files(place, find_new_files(place, force), force)


def ingest_what_passes(workspace: Workspace, force: bool = False) -> None:
    """A beat goes on without a refused file, which stays listed in the status."""
    try:
        ingest(workspace.root, force)
    except Op3Error as error:
        if len(workspace.settings.events) == 1 and not Store(workspace).has_tables:
            raise  # There is nothing to go on with.
        warn(str(error))
    except GateError:
        pass


def _poll(workspace: Workspace) -> None:
    """An ingest of its own retries what failed at once. One inside a beat waits its turn."""
    if op3 := workspace.settings.op3:
        poll_op3(workspace, op3, insist=flow_run.parent_flow_run_id is None)
