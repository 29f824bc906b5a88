"""The one record of standing problems. Reading it needs neither the warehouse nor a lock."""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from twinbeat.core.gates import Verdict
from twinbeat.core.storage import read_expendable, write_json
from twinbeat.pipeline.workspace import Workspace

OF_INPUT = ("events", "items", "sources", "inbox", "op3", "settings")
"""The gates whose problems are found by looking at the files, rather than met by a run."""
FILE = "problems.json"
PROBLEMS_TOLD = 3
_SUBJECTS = {"snapshot": "the stored data", "release": "the next release"}
_VERBS = {"events": "Refused", "items": "Refused", "sources": "Skipped", "inbox": "Damaged"}


class Problem(BaseModel):
    gate: str
    subject: str
    reason: str
    since: datetime = Field(default_factory=lambda: datetime.now(UTC))
    models: list[str] = []
    """If any, it stands until each of these has gone live anew or is no longer in use."""

    @property
    def key(self) -> tuple[str, str]:
        return self.gate, self.subject

    @property
    def last_step(self) -> str:
        """What is left to do once the cause is mended, if the next refresh will not do it."""
        if not self.models:
            return ""
        return (
            f"This stands until a retrain of {', '.join(self.models)} goes live: "
            "mend the cause, then run `twinbeat retrain`."
        )

    @property
    def in_full(self) -> str:
        return f"[{self.gate}, since {self.since:%Y-%m-%d %H:%M:%S} UTC] {self}"

    def __str__(self) -> str:
        verb = _VERBS.get(self.gate)
        told = f"{verb} {self.subject}: {self.reason}" if verb else self.reason
        return f"{told.rstrip('.')}. {self.last_step}" if self.last_step else told


_RECORD = TypeAdapter(list[Problem])


def standing_problems(workspace: Workspace) -> list[Problem]:
    """Oldest first. Damage to this record, or to that of the models, is one too."""
    problems = _recorded(workspace)
    if problems is None:
        problems = [_damage(workspace.state / FILE, "The next refresh writes it anew.")]
    active = workspace.models / "active.json"
    if active.exists() and not read_expendable(active, None):
        remedy = "The live models stay in use, and the next release writes it anew."
        problems.append(_damage(active, remedy))
    return problems


def headline(problems: list[Problem]) -> str:
    count = "1 problem needs" if len(problems) == 1 else f"{len(problems)} problems need"
    return f"{count} attention."


def trouble(problems: list[Problem]) -> str:
    told = (problem.in_full for problem in problems[:PROBLEMS_TOLD])
    rest = ["`twinbeat status` lists the others."] * (len(problems) > PROBLEMS_TOLD)
    return " ".join([headline(problems), *told, *rest])


def record(workspace: Workspace, verdict: Verdict, models: Collection[str] = ()) -> Verdict:
    """A refusal of `models` stands for as long as they are not live; any other, until a pass."""
    subject = ", ".join(models) or _SUBJECTS.get(verdict.gate, verdict.subject)
    if not verdict.passed:
        report(
            workspace,
            Problem(gate=verdict.gate, subject=subject, reason=verdict.reason, models=list(models)),
        )
    elif verdict.gate in _SUBJECTS:
        clear(workspace, verdict.gate)
    return verdict


def report(workspace: Workspace, problem: Problem) -> None:
    _edit(workspace, lambda known: replaced(known, [problem], gates=()))


def clear(workspace: Workspace, gate: str, subject: str | None = None) -> None:
    key = gate, subject or _SUBJECTS[gate]
    _edit(workspace, lambda known: [problem for problem in known if problem.key != key])


def resolve_models(workspace: Workspace, live: Collection[str]) -> None:
    """These models have new versions live."""
    waiting = set(workspace.settings.registry.use) - set(live)

    def remaining(known: list[Problem]) -> Iterable[Problem]:
        for problem in known:
            models = [name for name in problem.models if name in waiting]
            if models or not problem.models:
                yield problem.model_copy(update={"models": models})

    _edit(workspace, remaining)


def update_input(workspace: Workspace, found: list[Problem]) -> None:
    _edit(workspace, lambda known: replaced(known, found, OF_INPUT))


def replaced(known: list[Problem], found: list[Problem], gates: Collection[str]) -> list[Problem]:
    """`found` takes the place of all that is known of these gates. Each keeps its first time."""
    firsts = {problem.key: problem.since for problem in known}
    problems = {problem.key: problem for problem in known if problem.gate not in gates}
    for problem in found:
        problems[problem.key] = problem.model_copy(
            update={"since": firsts.get(problem.key, problem.since)}
        )
    return sorted(problems.values(), key=lambda problem: problem.since)


def _recorded(workspace: Workspace) -> list[Problem] | None:
    """None if the record is damaged."""
    try:
        return _RECORD.validate_json((workspace.state / FILE).read_bytes())
    except FileNotFoundError:
        return []
    except ValidationError:
        return None


def _damage(file: Path, remedy: str) -> Problem:
    since = datetime.fromtimestamp(file.stat().st_mtime, UTC)
    reason = f"{file.name} is damaged. {remedy}"
    return Problem(gate="state", subject=file.name, reason=reason, since=since)


def _edit(workspace: Workspace, change: Callable[[list[Problem]], Iterable[Problem]]) -> None:
    with workspace.lock("problems"):
        known = _recorded(workspace)
        if (problems := list(change(known or []))) != known:
            write_json(workspace.state / FILE, _RECORD.dump_python(problems, mode="json"))
