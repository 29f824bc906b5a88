"""A line-up beside the references and the live line-up, on one split."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from twinbeat.core import progress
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
from twinbeat.models.base import Model
from twinbeat.models.registry import BLEND, REGISTRY, model_class
from twinbeat.pipeline.training.active import Lineup, version_names
from twinbeat.pipeline.training.trials import Models, Trials

REFERENCES = ("popular", "item-knn")
MEAN = "mean"
"""The reference that predicts the mean of the training values for every pair."""


def compare(
    trials: Trials,
    lineup: Lineup,
    rules: dict[str, Split] | None = None,
    live: Lineup | None = None,
) -> Evaluation:
    """Without a line-up, the models in use are tried. The default is also tried on each rule.

    A retrain gives `live`, the line-up that its own would replace, even if that is empty.
    """
    split = trials.split
    own = trials.models(lineup, () if lineup else trials.settings.use)
    models = own | trials.models({}, [name for name in REFERENCES if name not in own])
    tasks, standings, defaults = {}, {}, {}
    for task in HEADLINES:
        if task == "values" and split.data.kind == "clicks":
            continue
        result = tasks[task] = TaskResult(questions=_count_questions(split, task))
        if result.questions < ENOUGH_QUESTIONS:
            continue
        measured = _measure_all(models, split, task)
        result.models = {name: each.quality for name, each in measured.items()}
        default = default_of(measured.keys() & own)
        result.winner = _winner(measured, default)
        if default:
            standings[task] = _standing(default, measured, result.questions)
            defaults[task] = default, measured[default]
            if task in LENGTHS and rules:
                result.rules = list(_rule_costs(own[default], rules, task))
    evaluation = Evaluation(
        measured_at=datetime.now(UTC),
        subject="new" if live is not None else "live" if lineup else "untrained",
        ordered=split.data.standards.ordered,
        target=trials.settings.target,
        method=split.method,
        cutoff=split.cutoff,
        training_events=len(split.train.events),
        held_out_events=int(split.held_out.sum()),
        versions=version_names(lineup),
        live_versions=version_names(live or {}),
        tasks=tasks,
        scorecard=Scorecard(basis=_basis(trials), standings=standings),
    )
    try:
        for task, (name, new) in defaults.items():
            if live and (found := _against_live(trials, task, lineup, live, name, new)):
                evaluation.against_live[task] = found
    except Exception as error:  # A retrain is how a broken live model is replaced, so it goes on.
        evaluation.live_failure = type(error).__name__
    return evaluation


def default_of(names: Collection[str]) -> str | None:
    return next((name for name in REGISTRY if name in names), None)


def _basis(trials: Trials) -> dict[str, Any]:
    split = trials.split
    return (
        {"method": split.method, "ordered": split.data.standards.ordered}
        | split.lists.model_dump(include={"repeats", "max_age_days", "uncatalogued"})
        | trials.settings.model_dump(include={"types", "consumed", "target"})
    )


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


def _winner(measured: dict[str, Measured], default: str | None) -> Winner | None:
    if len(measured) < 2:
        return None
    best, second, *_ = sorted(measured, key=lambda name: -measured[name].merit[0])

    def lead_over(name: str) -> Estimate:
        return estimate(measured[best].merit - measured[name].merit)

    trails = default is not None and lead_over(default).significant
    return Winner(model=best, runner_up=second, lead=lead_over(second), default_trails=trails)


def _against_live(
    trials: Trials, task: Task, lineup: Lineup, live: Lineup, new_model: str, new: Measured
) -> AgainstLive | None:
    """Only the live default is asked, and not even that if the retrain left it as it was."""
    able = [name for name in live if task in LENGTHS or model_class(name).predicts_values]
    if not (name := default_of(able)):
        return None
    needed = live if name == BLEND else {name: live[name]}
    if name == new_model != BLEND and live[name] == lineup.get(name):
        old = new
    elif not (model := trials.models(needed).get(name)):
        return None
    elif task in LENGTHS:
        old = measure_lists(model, trials.split, task)
    elif model.can_predict:
        old = measure_values(predictions_of(model, trials.split), trials.split)
    else:
        return None
    gain = estimate(new.merit - old.merit)
    return AgainstLive(
        new_model=new_model,
        live_model=name,
        new=new.quality.metrics[HEADLINES[task]],
        live=old.quality.metrics[HEADLINES[task]],
        gain=gain,
        change=gain.value / old.merit[0] if old.merit[0] else None,
    )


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
