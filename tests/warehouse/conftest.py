import pytest

from twinbeat.core.gates import Verdict
from twinbeat.warehouse import backfill, intake


@pytest.fixture
def open_gate(monkeypatch):
    """For tests of matching, which take in many files. test_screening.py runs the real suites."""
    verdict = Verdict(gate="events", subject="file", checks=[])
    monkeypatch.setattr(intake, "screen", lambda *_: verdict)


@pytest.fixture
def open_gates(open_gate, monkeypatch):
    """A backfill's too."""
    monkeypatch.setattr(backfill, "screen", intake.screen)
