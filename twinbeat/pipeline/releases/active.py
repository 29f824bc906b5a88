"""The record of the model versions in use. Retrain and rollback change it."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import BaseModel, ValidationError

from twinbeat.core.errors import DamagedError, NotFoundError
from twinbeat.core.storage import FORMAT, read_record, write_json
from twinbeat.evaluation.results import Scorecard
from twinbeat.pipeline.releases.live import live_release
from twinbeat.pipeline.settings import Settings
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace

logger = logging.getLogger(__name__)

Lineup = dict[str, ModelVersion]


class ActiveModels(BaseModel):
    format: int = FORMAT
    models: Lineup = {}
    earlier: list[Lineup] = []
    """The line-ups before this one, oldest first."""
    left_out: dict[str, str] = {}
    """Why the last attempt at a model gave no new version."""
    rolled_back: bool = False
    promoted_by: str | None = None
    """The flow run that replaced the last of the earlier line-ups with this one."""
    scorecards: dict[str, Scorecard] = {}
    """By line-up, so that the scores follow a rollback."""

    @property
    def scorecard(self) -> Scorecard | None:
        return self.scorecards.get(_key(self.models))


def _key(lineup: Lineup) -> str:
    return " ".join(sorted(version.version for version in lineup.values()))


def version_names(lineup: Lineup) -> dict[str, str]:
    return {name: version.version for name, version in lineup.items()}


def read_active(workspace: Workspace) -> ActiveModels:
    """If the record is damaged, the live release still says which models are in use."""
    try:
        return ActiveModels.model_validate(read_record(workspace.models / "active.json"))
    except FileNotFoundError:
        return ActiveModels()
    except (DamagedError, ValidationError):
        logger.warning(
            "%s is damaged. The live release's models stay in use, and earlier ones are lost to "
            "rollback. The next retrain mends it.",
            workspace.models / "active.json",
        )
        live = live_release(workspace)
        return ActiveModels(models=live.manifest.models if live else {})


@contextmanager
def editing_active(workspace: Workspace) -> Iterator[ActiveModels]:
    with workspace.lock("models"):
        active = read_active(workspace)
        yield active
        kept = set(map(_key, (active.models, *active.earlier)))
        active.scorecards = {key: card for key, card in active.scorecards.items() if key in kept}
        write_json(workspace.models / "active.json", active.model_dump(mode="json"))


@dataclass(frozen=True)
class Promotion:
    """New versions. They become active only as their release goes live."""

    versions: list[ModelVersion]
    left_out: dict[str, str] = field(default_factory=dict)
    unsuited: Collection[str] = ()
    scorecard: Scorecard | None = None
    forced: bool = False
    run: str | None = None

    def lineup(self, before: Lineup, settings: Settings) -> Lineup:
        """A model with no new version keeps its last, if it is in use and not `unsuited`."""
        fitted = [version.model for version in self.versions]
        wanted = {*settings.registry.use, *fitted, *self.left_out} - {*self.unsuited}
        lineup = {
            name: version
            for name, version in before.items()
            if name in wanted and all(map(version.suits, self.versions))
        }
        for version in self.versions:
            # A slow retrain may finish after one that started later, on newer data.
            if version.revision >= lineup.get(version.model, version).revision:
                lineup[version.model] = version
        return lineup

    def apply(self, active: ActiveModels, settings: Settings) -> ActiveModels:
        fitted = {version.model for version in self.versions}
        wanted = {*settings.registry.use, *fitted, *self.left_out}
        reasons = (active.left_out | self.left_out).items()
        active.left_out = {name: why for name, why in reasons if name in wanted - fitted}
        if not self.versions:
            return active
        lineup = self.lineup(active.models, settings)
        if active.models and lineup != active.models:
            earlier = (*active.earlier, active.models)
            usable = [old for old in earlier if all(map(self.versions[0].suits, old.values()))]
            active.earlier, active.promoted_by = usable[-settings.keep.retrains :], self.run
        active.models, active.rolled_back = lineup, False
        if self.scorecard:
            active.scorecards[_key(lineup)] = self.scorecard
        return active


def activate(workspace: Workspace, versions: list[ModelVersion], left_out: dict[str, str]) -> None:
    """At once, for the next refresh to publish. With no versions, only the reasons are recorded."""
    with editing_active(workspace) as active:
        Promotion(versions, left_out).apply(active, workspace.settings)


def roll_back(workspace: Workspace) -> None:
    with editing_active(workspace) as active:
        if not active.earlier:
            raise NotFoundError("There are no earlier models to return to.")
        lineup = active.earlier.pop()
        for name, version in lineup.items():
            if version != active.models.get(name):
                version.fitted(workspace)  # Damaged files must stop this before anything changes.
        active.models, active.rolled_back, active.promoted_by = lineup, True, None
