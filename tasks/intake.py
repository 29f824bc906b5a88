"""From source files to a snapshot."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from twinbeat.core import progress
from twinbeat.core.errors import GateError
from twinbeat.core.gates import Verdict
from twinbeat.core.storage import pinned
from twinbeat.pipeline.overview import overview
from twinbeat.pipeline.problems import record, update_input
from twinbeat.pipeline.releases.changes import accept_changes
from twinbeat.pipeline.releases.draft import extensible
from twinbeat.pipeline.status import inspect_input
from twinbeat.pipeline.summaries import IngestSummary
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.pretrained import columns
from twinbeat.sources.pretrained.columns import EncodedColumn
from twinbeat.tasks.journal import note
from twinbeat.tasks.step import step
from twinbeat.warehouse import intake, posts, snapshot_gate, snapshotting
from twinbeat.warehouse.intake import FileReport, SiblingCache, SourceFile
from twinbeat.warehouse.snapshot import Snapshot


@step("Find new files")
def find_new_files(workspace: Workspace, force: bool) -> list[SourceFile]:
    return intake.pending_files(workspace, force)


@step("Take in {file.path}")
def take_in_file(
    workspace: Workspace, file: SourceFile, force: bool, cache: SiblingCache
) -> FileReport:
    report = intake.take_in(workspace, file, force, cache)
    if report.forced:
        accept_changes(workspace)
    if report.refused:
        raise GateError(
            f"{file.path}: {report.refused}" if file.missing else report.refused, report
        )
    return report


@step("Take in posts")
def take_in_posts(workspace: Workspace) -> FileReport:
    return posts.take_in_posts(workspace)


def take_in_files(workspace: Workspace, files: list[SourceFile], force: bool) -> IngestSummary:
    """A refused file fails the run, but only after the others are in."""
    reports, refusals, cache = [], [], SiblingCache()
    if posts.seal_posts(workspace):  # First, so that a file's changes can be weighed against them.
        reports.append(take_in_posts(workspace))
    for file in progress.track(files, "Files"):
        try:
            reports.append(take_in_file(workspace, file, force, cache))
        except GateError as refusal:
            refusals.append(str(refusal))
    update_input(workspace, inspect_input(workspace, overview(workspace))[0])
    if refusals:
        raise GateError(" ".join(refusals))
    return IngestSummary(files=reports)


@step("Encode {name}")
def encode_column(workspace: Workspace, name: str) -> EncodedColumn:
    encoded = columns.encode_column(workspace, snapshotting.read_attribute(workspace, name))
    note(encoded.report)
    return encoded


@step("Take a snapshot")
def take_snapshot(workspace: Workspace, encoded: Sequence[EncodedColumn], whole: bool) -> Snapshot:
    after = None if whole else extensible(workspace)
    return Snapshot(snapshotting.take_snapshot(workspace, encoded, after))


@step("Snapshot gate")
def check_snapshot(workspace: Workspace, snapshot: Snapshot) -> Verdict:
    return record(workspace, snapshot_gate.check_snapshot(workspace, snapshot.folder)).enforce()


@contextmanager
def held_snapshot(workspace: Workspace, whole: bool = True) -> Iterator[Snapshot]:
    """A snapshot that no other run prunes while the block lasts.

    Unless it must be `whole`, it may have only what came after the live release.
    """
    encoded = [encode_column(workspace, name) for name in workspace.settings.pretrained]
    with ExitStack() as held:
        with pinned(workspace.snapshots):
            snapshot = take_snapshot(workspace, encoded, whole)
            held.enter_context(pinned(snapshot.folder))
        yield snapshot
