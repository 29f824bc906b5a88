"""From a snapshot and the active models to the live release."""

from twinbeat.core.gates import Verdict
from twinbeat.pipeline.problems import clear, record, resolve_models
from twinbeat.pipeline.releases import draft as drafts
from twinbeat.pipeline.releases.active import Promotion, activate, version_names
from twinbeat.pipeline.releases.draft import Draft
from twinbeat.pipeline.releases.live import confirm_live, live_release, published
from twinbeat.pipeline.releases.neighbours import store_neighbours
from twinbeat.pipeline.releases.pruning import prune
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.releases.release_gate import judge_release
from twinbeat.pipeline.summaries import PlacementSummary, ReleaseSummary
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.step import step
from twinbeat.tasks.training import keep_verdict
from twinbeat.warehouse.snapshot import Snapshot


@step("Index users and items")
def start_draft(workspace: Workspace, snapshot: Snapshot, promotion: Promotion | None) -> Draft:
    return drafts.start_draft(workspace, snapshot, promotion)


@step("Place new arrivals with {name}")
def place_new_arrivals(
    workspace: Workspace, snapshot: Snapshot, draft: Draft, name: str
) -> PlacementSummary:
    version = draft.manifest.models[name]
    return PlacementSummary(
        model=name,
        new_events=max(snapshot.info.last_serial - version.last_serial, 0),
        new_users=snapshot.info.users - version.users,
        new_items=snapshot.info.items - version.items,
        summary=drafts.place_arrivals(workspace, snapshot, draft, name),
    )


@step("Work out neighbours")
def rebuild_neighbours(workspace: Workspace, draft: Draft, thorough: bool) -> int:
    return store_neighbours(draft, live_release(workspace), thorough)


@step("Release gate")
def check_release(
    workspace: Workspace,
    snapshot: Snapshot,
    draft: Release,
    force: bool,
    promotion: Promotion | None,
) -> Verdict:
    verdict = judge_release(workspace, snapshot, draft, force, promotion)
    fitted = [version.model for version in promotion.versions] if promotion else []
    record(workspace, verdict, fitted)
    if promotion and not verdict.passed:
        activate(workspace, [], promotion.left_out | dict.fromkeys(fitted, verdict.reason))
    return keep_verdict(verdict.enforce(), draft.folder)


@step("Publish release {draft.manifest.name}")
def publish(workspace: Workspace, draft: Release, promotion: Promotion | None) -> ReleaseSummary:
    is_live = drafts.publish(workspace, draft, promotion)
    if is_live and promotion:
        resolve_models(workspace, [version.model for version in promotion.versions])
    return _summary(workspace, is_live)


@step("Delete what is no longer needed")
def tidy(workspace: Workspace) -> None:
    with workspace.lock("refresh"):
        if live := live_release(workspace):
            prune(workspace, live.manifest.snapshot, workspace.settings.keep.releases)


@step("Keep the live release")
def keep_live_release(workspace: Workspace) -> ReleaseSummary:
    confirm_live(workspace)
    clear(workspace, "release")
    return _summary(workspace, is_new=False)


def _summary(workspace: Workspace, is_new: bool) -> ReleaseSummary:
    live = next((release.manifest for release in published(workspace)), None)
    versions = version_names(live.models) if live else {}
    return ReleaseSummary(release=live.name if live else None, published=is_new, models=versions)
