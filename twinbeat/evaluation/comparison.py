"""A line-up beside the references, on one split."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from twinbeat import progress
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
    Evaluation,
    RuleCost,
    Scorecard,
    Standing,
    Task,
    TaskResult,
)
from twinbeat.evaluation.split import Split
from twinbeat.models import REGISTRY
from twinbeat.models.base import Model
from twinbeat.training.active import Lineup, version_names
from twinbeat.training.trials import Models, Trials

REFERENCES = ("popular", "item-knn")
MEAN = "mean"
"""The reference that predicts the mean of the training values for every pair."""


def compare(trials: Trials, lineup: Lineup, rules: dict[str, Split] | None = None) -> Evaluation:
    """Without a line-up, the models in use are tried. The default is also tried on each rule."""
    split = trials.split
    own = trials.models(lineup, () if lineup else trials.settings.use)
    models = own | trials.models({}, [name for name in REFERENCES if name not in own])
    tasks, standings = {}, {}
    for task in HEADLINES:
        if task == "values" and split.data.kind == "clicks":
            continue
        result = tasks[task] = TaskResult(questions=_count_questions(split, task))
        if result.questions < ENOUGH_QUESTIONS:
            continue
        measured = _measure_all(models, split, task)
        result.models = {name: each.quality for name, each in measured.items()}
        if default := default_of(measured.keys() & own):
            standings[task] = _standing(default, measured, result.questions)
            if task in LENGTHS and rules:
                result.rules = list(_rule_costs(own[default], rules, task))
    rules_in_force = split.lists.model_dump(include={"repeats", "max_age_days", "uncatalogued"})
    meanings = trials.settings.model_dump(include={"types", "consumed", "target"})
    basis = (
        {"method": split.method, "ordered": split.data.standards.ordered}
        | rules_in_force
        | meanings
    )
    return Evaluation(
        method=split.method,
        cutoff=split.cutoff,
        training_events=len(split.train.events),
        held_out_events=int(split.held_out.sum()),
        versions=version_names(lineup),
        tasks=tasks,
        scorecard=Scorecard(basis=basis, standings=standings),
    )


def default_of(names: Collection[str]) -> str | None:
    return next((name for name in REGISTRY if name in names), None)


def _count_questions(split: Split, task: Task) -> int:
    if not len(split.train.events):
        return 0
    if task == "values":
        return len(np.unique(split.values.users))
    return len(getattr(split, task).query)


def _measure_all(models: Models, split: Split, task: Task) -> dict[str, Measured]:
    names = progress.track([name for name in REGISTRY if name in models], "Models")
    if task in LENGTHS:
        return {name: measure_lists(models[name], split, task) for name in names}
    known = split.train.cells.values
    predictions = {
        name: predictions_of(models[name], split) for name in names if models[name].can_predict
    } | {MEAN: np.full(len(split.values.users), known.mean() if len(known) else 0.0)}
    return {name: measure_values(values, split) for name, values in predictions.items()}


def _standing(default: str, measured: dict[str, Measured], questions: int) -> Standing:
    merit = measured[default].merit
    baseline = measured[MEAN if MEAN in measured else "popular"].merit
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


def _rule_costs(model: Model[Any], rules: dict[str, Split], task: Task) -> Iterable[RuleCost]:
    for rule, split in rules.items():
        if _count_questions(split, task) >= ENOUGH_QUESTIONS:
            quality = measure_lists(model, split, task).quality
            yield RuleCost(
                rule=rule,
                score=quality.metrics[HEADLINES[task]],
                coverage=quality.coverage,
                new_items_shown=quality.new_items_shown,
            )
