"""The promotion gate: whether a new line-up may take the place of the live one.

A loss that noise could explain is measured as none, so the suite's bounds say only what is large.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from twinbeat.evaluation.results import TASK_NAMES, Estimate, Scorecard, Standing
from twinbeat.gates import Verdict, judge
from twinbeat.workspace import Workspace

SIGNIFICANT = 3.0
"""Standard errors. Several tests run every night, so the usual two would raise false alarms."""
MEASURES = ("behind_references", "still_behind_references", "collapse")


class Loss(NamedTuple):
    measure: str
    share: float
    finding: str


def judge_promotion(workspace: Workspace, new: Scorecard, live: Scorecard | None) -> Verdict:
    found = list(losses(new, live))
    measures = {
        measure: max((loss.share for loss in found if loss.measure == measure), default=0.0)
        for measure in MEASURES
    }
    verdict = judge(workspace, "promotion", "the new models", measures)
    for check in verdict.checks:
        findings = [loss.finding for loss in found if loss.measure == check.measure]
        if findings:
            check.observed += f" ({'; '.join(findings)})"
    return verdict


def losses(new: Scorecard, live: Scorecard | None) -> Iterator[Loss]:
    for task, now in new.standings.items():
        before = live.standings.get(task) if live else None
        subject = f"{TASK_NAMES[task].lower()}: {now.model}"
        kept_up = before and all(deficit.value <= 0 for deficit in before.deficits.values())
        for reference, deficit in now.deficits.items():
            if deficit.value > SIGNIFICANT * deficit.error:
                share = deficit.value / (deficit.value + now.merit.value)
                measure = "behind_references" if kept_up else "still_behind_references"
                yield Loss(measure, share, f"{subject} is {share:.0%} behind {reference}")
        if before and live and live.basis == new.basis:
            score, lift = _score_lost(before, now), _lift_lost(before, now)
            if score and lift:
                finding = f"{subject} lost {score:.0%} of the live score and {lift:.0%} of its lift"
                yield Loss("collapse", min(score, lift), finding)


def _score_lost(before: Standing, now: Standing) -> float:
    return 1 - now.merit.value / before.merit.value if _fell(before.merit, now.merit) else 0.0


def _lift_lost(before: Standing, now: Standing) -> float:
    """A hard season lowers the baseline's score too, and leaves the lift over it standing."""
    # With hardly a hit left, the lift is too uncertain to have fallen, but the lead is gone.
    lead_gone = _leads(before.edge) and not _leads(now.edge)
    if not (lead_gone or _fell(before.edge, now.edge)):
        return 0.0
    was, is_now = (edge.value / (1 - edge.value) for edge in (before.edge, now.edge))
    return max(1 - is_now / was, 0.0)


def _fell(before: Estimate, now: Estimate) -> bool:
    """The questions differ between retrains, so this test is not paired."""
    return before.value - now.value > SIGNIFICANT * math.hypot(before.error, now.error)


def _leads(edge: Estimate) -> bool:
    return edge.value - 0.5 > SIGNIFICANT * edge.error
