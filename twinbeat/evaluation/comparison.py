"""Some models beside the references and the live default, on one split."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import numpy as np

from twinbeat.core import progress
from twinbeat.data.event_types import EventTypes
from twinbeat.evaluation.bootstrap import estimate
from twinbeat.evaluation.measuring import (
    LENGTHS,
    Measured,
    measure_lists,
    measure_values,
    predictions_of,
)
from twinbeat.evaluation.results import (
    ENOUGH_QUESTIONS,
    HEADLINES,
    AgainstLive,
    Estimate,
    Evaluation,
    RuleCost,
    Scorecard,
    Standing,
    Task,
    TaskResult,
    Winner,
)
from twinbeat.evaluation.split import Split
from twinbeat.models.base import Scorer

BASELINE = "popular"
REFERENCES = (BASELINE, "item-knn")
"""The simple models that any default should keep up with."""
MEAN = "mean"
"""The reference that predicts the mean of the training values for every pair."""


def compare(
    split: Split,
    models: Mapping[str, Scorer],
    own: Collection[str],
    types: EventTypes,
    rules: dict[str, Split] | None = None,
    live: Callable[[Task], Scorer | None] | None = None,
) -> Evaluation:
    """`models` are trials, in order of preference. Those that are not `own` are only references.

    The default is also tried on each of the `rules`, and beside the `live` default of each task.
    """
    tasks, standings, defaults = {}, {}, {}
    for task in HEADLINES:
        if task == "values" and split.data.kind == "clicks":
            continue
        result = tasks[task] = TaskResult(questions=_count_questions(split, task))
        if result.questions < ENOUGH_QUESTIONS:
            continue
        measured = _measure_all(models, split, task)
        result.models = {name: each.quality for name, each in measured.items()}
        default = next((name for name in measured if name in own), None)
        result.winner = _winner(measured, default)
        if default:
            standings[task] = _standing(default, measured, result.questions)
            defaults[task] = default, measured[default]
            if task in LENGTHS and rules:
                result.rules = list(_rule_costs(models[default], rules, task))
    evaluation = Evaluation(
        measured_at=datetime.now(UTC),
        subject="untrained",
        ordered=split.data.standards.ordered,
        target=types.target,
        method=split.method,
        cutoff=split.cutoff,
        training_events=len(split.train.events),
        held_out_events=int(split.held_out.sum()),
        versions={},
        tasks=tasks,
        scorecard=Scorecard(basis=_basis(split, types), standings=standings),
    )
    try:
        for task, (name, new) in defaults.items():
            if live and (old := live(task)):
                evaluation.against_live[task] = _against_live(split, task, old, models[name], new)
    except Exception as error:  # A retrain is how a broken live model is replaced, so it goes on.
        evaluation.live_failure = type(error).__name__
    return evaluation


def _basis(split: Split, types: EventTypes) -> dict[str, Any]:
    return (
        {"method": split.method, "ordered": split.data.standards.ordered}
        | split.lists.model_dump(include={"repeats", "max_age_days", "uncatalogued"})
        | types.model_dump(include={"types", "consumed", "target"})
    )


def _count_questions(split: Split, task: Task) -> int:
    if not len(split.train.events):
        return 0
    if task == "values":
        return len(np.unique(split.values.users))
    return len(getattr(split, task).query)


def _measure_all(models: Mapping[str, Scorer], split: Split, task: Task) -> dict[str, Measured]:
    names = progress.track(list(models), "Models")
    if task in LENGTHS:
        return {name: measure_lists(models[name], split, task) for name in names}
    known = split.train.cells.values
    predictions = {
        name: predictions_of(models[name], split) for name in names if models[name].can_predict
    } | {MEAN: np.full(len(split.values.users), known.mean() if len(known) else 0.0)}
    return {name: measure_values(values, split) for name, values in predictions.items()}


def _winner(measured: dict[str, Measured], default: str | None) -> Winner | None:
    if len(measured) < 2:
        return None
    best, second, *_ = sorted(measured, key=lambda name: -measured[name].merit[0])

    def lead_over(name: str) -> Estimate:
        return estimate(measured[best].merit - measured[name].merit)

    trails = default is not None and lead_over(default).significant
    return Winner(model=best, runner_up=second, lead=lead_over(second), default_trails=trails)


def _against_live(
    split: Split, task: Task, live: Scorer, model: Scorer, new: Measured
) -> AgainstLive:
    if live is model:  # The retrain left it as it was.
        old = new
    elif task in LENGTHS:
        old = measure_lists(live, split, task)
    else:
        old = measure_values(predictions_of(live, split), split)
    gain = estimate(new.merit - old.merit)
    return AgainstLive(
        new_model=model.name,
        live_model=live.name,
        new=new.quality.metrics[HEADLINES[task]],
        live=old.quality.metrics[HEADLINES[task]],
        gain=gain,
        change=gain.value / old.merit[0] if old.merit[0] else None,
    )


def _standing(default: str, measured: dict[str, Measured], questions: int) -> Standing:
    merit = measured[default].merit
    baseline = measured[MEAN if MEAN in measured else BASELINE].merit
    one_hit = 1 / questions  # Given to both, so that two scores near zero come out level.
    return Standing(
        model=default,
        merit=estimate(merit),
        edge=estimate((merit + one_hit) / (merit + baseline + 2 * one_hit)),
        deficits={
            name: estimate(measured[name].merit - merit)
            for name in (*REFERENCES, MEAN)
            if name in measured
        },
    )


def _rule_costs(model: Scorer, rules: dict[str, Split], task: Task) -> Iterable[RuleCost]:
    for rule, split in rules.items():
        if _count_questions(split, task) >= ENOUGH_QUESTIONS:
            quality = measure_lists(model, split, task).quality
            yield RuleCost(
                rule=rule,
                score=quality.metrics[HEADLINES[task]],
                coverage=quality.coverage,
                new_items_shown=quality.new_items_shown,
            )
