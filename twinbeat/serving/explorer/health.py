"""Whether all is well with the live release. None of it needs the warehouse or a lock."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import ValidationError

from twinbeat.core.errors import TwinbeatError
from twinbeat.core.gates import Verdict
from twinbeat.pipeline.problems import Problem, standing_problems
from twinbeat.pipeline.releases.active import ActiveModels, read_active
from twinbeat.pipeline.releases.live import Freshness, freshness
from twinbeat.pipeline.releases.release import Manifest, Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.recommender import Recommender
from twinbeat.serving.explorer import release_records

UNREADABLE = (TwinbeatError, OSError, ValidationError)
State = Literal["problems", "no release", "empty", "stale", "warnings", "well"]


@dataclass(frozen=True)
class ReleaseHealth:
    problems: list[Problem]
    manifest: Manifest | None = None
    freshness: Freshness | None = None
    eligible: int = 0
    active: ActiveModels = field(default_factory=ActiveModels)
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def warnings(self) -> list[str]:
        """The release's own, and the checks that it went live without meeting."""
        unmet = [
            f"The {verdict.gate} gate let {verdict.subject} through with a check unmet: "
            f"{check.cause or f'“{check.description}” observed {check.observed}'}."
            for verdict in self.verdicts
            for check in verdict.checks
            if not check.passed
        ]
        return [*(self.manifest.warnings if self.manifest else ()), *unmet]

    @property
    def state(self) -> State:
        """The worst that applies."""
        if self.problems:
            return "problems"
        if not self.freshness:
            return "no release"
        if not self.eligible:
            return "empty"
        if self.freshness.stale:
            return "stale"
        return "warnings" if self.warnings else "well"


def problems_of(workspace: Workspace) -> list[Problem]:
    """A record that cannot be read is a problem too, and must not take every page with it."""
    try:
        return standing_problems(workspace)
    except UNREADABLE as error:
        return [_unreadable(workspace, "the record of problems", error)]


def health_of(workspace: Workspace, live: Recommender) -> ReleaseHealth:
    release = Release(workspace.releases / live.release)
    manifest, problems = release.manifest, problems_of(workspace)
    try:
        fresh = freshness(workspace.reopened(), manifest)
    except UNREADABLE as error:
        fresh = Freshness(manifest.drafted_at, stale=False)
        problems.append(_unreadable(workspace, "the schedule", error))
    try:
        active = read_active(workspace)
    except UNREADABLE as error:
        active = ActiveModels()
        problems.append(_unreadable(workspace, "the record of models", error))
    eligible, verdicts = (
        len(live.lookups.inventory.fillers),
        release_records.verdicts(workspace, release),
    )
    return ReleaseHealth(problems, manifest, fresh, eligible, active, verdicts)


def _unreadable(workspace: Workspace, subject: str, error: Exception) -> Problem:
    cause = str(error).replace(str(workspace.root), "<workspace>")
    return Problem(gate="workspace", subject=subject, reason=f"Cannot read {subject}. {cause}")
