"""The promotion gate: whether a new line-up may take the place of the live one.

A loss that noise could explain is measured as none, so the suite's bounds say only what is large.
"""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from twinbeat.core.gates import Verdict, judge
from twinbeat.evaluation.results import (
    HEADLINES,
    LABELS,
    SIGNIFICANT,
    TASK_NAMES,
    AgainstLive,
    Estimate,
    Scorecard,
    Standing,
    Task,
)
from twinbeat.pipeline.workspace import Workspace

MEASURES = ("collapse", "behind_references", "still_behind_references", "score_drop")


class Shortfall(NamedTuple):
    measure: str
    share: float
    finding: str


def judge_promotion(
    workspace: Workspace,
    new: Scorecard,
    recorded: Scorecard | None,
    against_live: Mapping[Task, AgainstLive],
) -> Verdict:
    """`recorded` holds the scores that the live models had when they went live."""
    found = losses(new, recorded, against_live)
    worst = {loss.measure: loss for loss in sorted(found, key=lambda loss: loss.share)}
    measures = dict.fromkeys(MEASURES, 0.0) | {name: loss.share for name, loss in worst.items()}
    verdict = judge(workspace.expectations, "promotion", "the new models", measures)
    return verdict.explained({name: loss.finding for name, loss in worst.items()})


def losses(
    new: Scorecard, recorded: Scorecard | None, against_live: Mapping[Task, AgainstLive]
) -> Iterator[Shortfall]:
    for task, now in new.standings.items():
        before = recorded.standings.get(task) if recorded else None
        subject = f'At "{TASK_NAMES[task]}", the new {now.model}'
        yield from _behind_references(subject, before, now)
        pair = against_live.get(task)
        if pair and (share := _paired_loss(pair)):
            finding = (
                f"{subject} is {share:.0%} worse than the live {pair.live_model} on the "
                f"same questions ({LABELS[HEADLINES[task]]} {pair.new.value:.3f} against "
                f"{pair.live.value:.3f})"
            )
            yield Shortfall("collapse", share, finding)
        if before and recorded and recorded.basis == new.basis:
            yield from _below_record(subject, before, now, pair)


def _behind_references(subject: str, before: Standing | None, now: Standing) -> Iterator[Shortfall]:
    kept_up = before and all(deficit.value <= 0 for deficit in before.deficits.values())
    measure = "behind_references" if kept_up else "still_behind_references"
    for reference, deficit in now.deficits.items():
        if deficit.value > 0 and deficit.significant:
            share = deficit.value / (deficit.value + now.merit.value)
            yield Shortfall(
                measure, share, f"{subject} is {share:.0%} behind the simple {reference}"
            )


def _below_record(
    subject: str, before: Standing, now: Standing, pair: AgainstLive | None
) -> Iterator[Shortfall]:
    """Junk among the held-out events fails the live models too, so only their record shows it."""
    score = _score_lost(before, now)
    # If the live models have not fallen much themselves, the fault is not in the questions.
    if not score or _paired_loss(pair) > score / 2:
        return
    fall = f"{subject} scores {score:.0%} less than the live {before.model} did when it was new"
    advice = "Check the newest events for bots or wrong ids"
    if lift := _lift_lost(before, now):
        finding = f"{fall}, and has lost {lift:.0%} of its lift over the baseline. {advice}"
        yield Shortfall("collapse", min(score, lift), finding)
    else:
        yield Shortfall("score_drop", score, f"{fall}. {advice}")


def _paired_loss(pair: AgainstLive | None) -> float:
    return max(-pair.change, 0.0) if pair and pair.change and pair.gain.significant else 0.0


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
