"""Refusals for a loss. They depend on the source's other files, and can be forced."""

import hashlib
from dataclasses import dataclass

from twinbeat.warehouse.connection import Connection, connect, run
from twinbeat.warehouse.ledger import Ledger, SourceFile, stat_of
from twinbeat.warehouse.losses import siblings


@dataclass(frozen=True)
class LossRefusals:
    ledger: Ledger
    states: dict[SourceFile, str]
    """For each file that is refused for a loss, the `source_state` in which it was."""

    @staticmethod
    def read(ledger: Ledger) -> "LossRefusals":
        entries = ledger.entries.items()
        refused = {e.file: file for file, e in entries if e.refused and file in ledger.present}
        if not refused:
            return LossRefusals(ledger, {})
        with connect(ledger.workspace) as db:
            rows = run(db, "screening/losses").iter_rows()
        return LossRefusals(ledger, {refused[n]: state for n, state in rows if n in refused})

    def is_due(self, file: SourceFile, force: bool) -> bool:
        """Whether to try the file again, though it may not have changed."""
        if file not in self.states:
            return False
        return force or self.states[file] != source_state(self.ledger, file)


def source_state(ledger: Ledger, file: SourceFile) -> str:
    """Changes when another file of the source comes, changes or goes, or a vanished one returns."""
    if not ledger.replaces(file):
        return ""
    others = [(other.path, stat_of(ledger.location(other))) for other in siblings(ledger, file)]
    vanished = [old.file for old in ledger.vanished(file)]
    return hashlib.sha256(repr((others, vanished)).encode()).hexdigest()


def record_loss(db: Connection, file: int, state: str | None) -> None:
    """`state` is None if the file is not refused for a loss."""
    run(db, "screening/clear_loss", file=file)
    if state is not None:
        run(db, "screening/add_loss", file=file, source_state=state)
