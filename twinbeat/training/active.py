"""The record of the model versions in use. Retrain and rollback change it; refresh publishes."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from twinbeat.errors import NotFoundError
from twinbeat.evaluation.results import Scorecard
from twinbeat.storage import FORMAT, read_record, write_json
from twinbeat.training.versions import ModelVersion
from twinbeat.workspace import Workspace

Lineup = dict[str, ModelVersion]


class ActiveModels(BaseModel):
    format: int = FORMAT
    models: Lineup = {}
    earlier: list[Lineup] = []
    """The line-ups before this one, oldest first."""
    left_out: dict[str, str] = {}
    """Why the last attempt at a model gave no new version."""
    rolled_back: bool = False
    forced: bool = False
    """The last retrain was told to publish whatever the gates thought of its lists."""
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
    file = workspace.models / "active.json"
    return ActiveModels.model_validate(read_record(file)) if file.exists() else ActiveModels()


@contextmanager
def editing_active(workspace: Workspace) -> Iterator[ActiveModels]:
    with workspace.lock("models"):
        active = read_active(workspace)
        yield active
        kept = set(map(_key, (active.models, *active.earlier)))
        active.scorecards = {key: card for key, card in active.scorecards.items() if key in kept}
        write_json(workspace.models / "active.json", active.model_dump(mode="json"))


def activate(
    workspace: Workspace,
    versions: list[ModelVersion],
    left_out: dict[str, str],
    scorecard: Scorecard | None = None,
    force: bool = False,
    unsuited: Collection[str] = (),
) -> None:
    """A model with no new version keeps its last, if it is in use and not `unsuited`."""
    settings = workspace.settings()
    fitted = {version.model for version in versions}
    wanted = {*settings.use, *fitted, *left_out}
    with editing_active(workspace) as active:
        reasons = (active.left_out | left_out).items()
        active.left_out = {name: why for name, why in reasons if name in wanted - fitted}
        if not versions:
            return
        lineup = joined(active.models, versions, wanted - {*unsuited})
        if active.models and lineup != active.models:
            earlier = (*active.earlier, active.models)
            usable = [old for old in earlier if all(map(versions[0].suits, old.values()))]
            active.earlier = usable[-settings.keep.retrains :]
        active.models, active.rolled_back, active.forced = lineup, False, force
        if scorecard:
            active.scorecards[_key(lineup)] = scorecard


def joined(lineup: Lineup, versions: list[ModelVersion], wanted: Collection[str]) -> Lineup:
    """The line-up that these new versions would make."""
    lineup = {
        name: version
        for name, version in lineup.items()
        if name in wanted and all(map(version.suits, versions))
    }
    for version in versions:
        # A slow retrain may finish after one that started later, on newer data.
        if version.revision >= lineup.get(version.model, version).revision:
            lineup[version.model] = version
    return lineup


def withdraw(workspace: Workspace, versions: list[ModelVersion], reason: str) -> None:
    """Undo the activation of versions that turned out to be unfit for a release."""
    with editing_active(workspace) as active:
        if any(version in active.models.values() for version in versions):
            active.models = active.earlier.pop() if active.earlier else {}
            active.left_out |= {version.model: reason for version in versions}


def roll_back(workspace: Workspace) -> None:
    with editing_active(workspace) as active:
        if not active.earlier:
            raise NotFoundError("There are no earlier models to return to.")
        lineup = active.earlier.pop()
        for name, version in lineup.items():
            if version != active.models.get(name):
                version.fitted(workspace)  # Damaged files must stop this before anything changes.
        active.models, active.rolled_back = lineup, True
