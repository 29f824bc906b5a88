"""An evaluation with figures that a test can state."""

from datetime import UTC, datetime

from tests.pipeline.test_promotion import card, estimated, paired
from twinbeat.evaluation.results import Evaluation, Quality, TaskResult, Winner


def evaluation(subject="live", lead_error=0.005, **changes):
    def quality(score):
        names = ("precision", "recall", "ndcg", "hit_rate", "popularity_bias")
        metrics = dict.fromkeys(names, estimated(score, 0.005))
        return Quality(metrics=metrics, slices={}, coverage=0.5, new_items_shown=0.1)

    clear = lead_error < 0.03
    lead = estimated(0.1, lead_error)
    result = TaskResult(
        questions=500,
        models={"blend": quality(0.3), "ease": quality(0.4), "popular": quality(0.1)},
        winner=Winner(model="ease", runner_up="blend", lead=lead, default_trails=clear),
    )
    facts = {
        "measured_at": datetime(2024, 7, 1, 3, 5, tzinfo=UTC),
        "ordered": True,
        "target": None,
        "method": "random",
        "cutoff": None,
        "training_events": 800,
        "held_out_events": 200,
        "versions": {"blend": "20240701-030000-abcd"},
        "tasks": {"for_you": result, "similar": result},
        "scorecard": card(0.3),
        "against_live": {} if subject == "live" else paired(0.3, 0.2),
    }
    return Evaluation(subject=subject, **facts | changes)
