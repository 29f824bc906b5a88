"""The refusals that still stand, until their gate next passes."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from pydantic import BaseModel

from twinbeat.gates import Verdict
from twinbeat.storage import read_json, write_json
from twinbeat.workspace import Workspace


class Problem(BaseModel):
    gate: str
    subject: str
    reason: str
    since: datetime | None = None

    def __str__(self) -> str:
        verb = {"files": "Refused", "sources": "Skipped"}.get(self.gate)
        return f"{verb} {self.subject}: {self.reason}" if verb else self.reason


def standing_problems(workspace: Workspace) -> list[Problem]:
    file = workspace.state / "problems.json"
    return list(map(Problem.model_validate, read_json(file))) if file.exists() else []


def record(workspace: Workspace, verdict: Verdict) -> Verdict:
    with _editing(workspace) as problems:
        earlier = problems.pop(verdict.gate, None)
        if not verdict.passed:
            since = earlier.since if earlier else datetime.now(UTC)
            problems[verdict.gate] = Problem(
                gate=verdict.gate, subject=verdict.subject, reason=verdict.reason, since=since
            )
    return verdict


def clear(workspace: Workspace, *gates: str) -> None:
    with _editing(workspace) as problems:
        for gate in gates:
            problems.pop(gate, None)


@contextmanager
def _editing(workspace: Workspace) -> Iterator[dict[str, Problem]]:
    with workspace.lock("problems"):
        before = {problem.gate: problem for problem in standing_problems(workspace)}
        yield (problems := dict(before))
        if problems != before:
            listed = [problem.model_dump(mode="json") for problem in problems.values()]
            write_json(workspace.state / "problems.json", listed)
