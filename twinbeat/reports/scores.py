"""The scores of every model at one task, and what they mean."""

from collections.abc import Iterator

from twinbeat.evaluation.results import (
    ENOUGH_QUESTIONS,
    HEADLINES,
    LABELS,
    TASK_NAMES,
    Estimate,
    Evaluation,
    Task,
    TaskResult,
)
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table

MEANINGS = {
    "for_you": {
        "nDCG": "How near the top of their list a user's next items are: 0 if none is listed, "
        "1 if they come first.",
        "precision": "The share of a list that its user went on to take.",
        "recall": "The share of what a user went on to take that their list held.",
        "hit rate": "The share of users who took anything in their list.",
    },
    "similar": {
        "hit rate": "How often an item's list holds the item that was taken with it.",
        "precision": "The share of a list that was taken with its item.",
        "recall": "The share of the items taken with an item that its list holds.",
        "nDCG": "How near the top of the list those items are: 0 if none is listed, "
        "1 if they come first.",
    },
    "values": {
        "RMSE": "The usual distance of a prediction from the true value, with large misses "
        "counting more. Lower is better.",
        "MAE": "The mean distance of a prediction from the true value. Lower is better.",
    },
}
OF_ALL_LISTS = {
    "popularity bias": "How popular the listed items are against those taken. Above 1, lists lean "
    "to best-sellers.",
    "coverage": "The share of the items that some list holds.",
    "new items shown": "The same share, among items that had no events yet.",
}


def describe_task(evaluation: Evaluation, task: Task, plots: bool) -> Iterator[Block]:
    result, metric = evaluation.tasks[task], HEADLINES[task]
    yield Heading(TASK_NAMES[task])
    if not result.models:
        yield Paragraph(
            f"There is too little data to measure: {result.questions} held-out "
            f"{'items' if task == 'similar' else 'users'}, and it takes {ENOUGH_QUESTIONS}."
        )
        return
    standing = evaluation.scorecard.standings.get(task)
    default = standing.model if standing else None
    yield Paragraph(" ".join([*_winner(task, result), *_default(evaluation, task)]))
    yield Paragraph(_questions(evaluation, task))
    if plots:
        from twinbeat.reports.plots import model_scores

        scores = {name: quality.metrics[metric] for name, quality in result.models.items()}
        best = result.winner.model if result.winner else None
        yield model_scores(TASK_NAMES[task], _label(metric), scores, best)
    table = Table.of(
        {"model": name, _label(metric): interval(quality.metrics[metric])}
        | {_label(key): interval(each) for key, each in quality.metrics.items()}
        | _reach(quality.coverage, quality.new_items_shown)
        for name, quality in result.models.items()
    )
    yield table
    meanings = MEANINGS[task] | OF_ALL_LISTS
    yield Table(("metric", "meaning"), [(name, meanings[name]) for name in table.columns[1:]])
    yield from _slices(task, result)
    if result.rules:
        yield from _rule_costs(task, result, default)


def interval(estimate: Estimate, form: str = ".3f") -> str:
    return f"{estimate.value:{form}} ±{(estimate.high - estimate.low) / 2:{form}}"


def _winner(task: Task, result: TaskResult) -> Iterator[str]:
    if winner := result.winner:
        metric = HEADLINES[task]
        best, second = (result.models[n].metrics[metric] for n in (winner.model, winner.runner_up))
        yield (
            f"The best is {winner.model}: {_label(metric)} {best.value:.3f}, against "
            f"{second.value:.3f} for {winner.runner_up}. "
            f"That lead is {'more than' if winner.lead.significant else 'within'} noise."
        )


def _default(evaluation: Evaluation, task: Task) -> Iterator[str]:
    if not (standing := evaluation.scorecard.standings.get(task)):
        return
    if evaluation.subject in ("refused", "unpublished"):
        pair = evaluation.against_live.get(task)
        stays = f", and the live {pair.live_model} stays the default" if pair else ""
        fate = "was refused" if evaluation.subject == "refused" else "did not go live"
        yield f"The new {standing.model} {fate}{stays}."
    elif evaluation.subject in ("untrained", "new"):
        yield f"The default model would be {standing.model}."
    else:
        yield f"The default model is {standing.model}."


def _questions(evaluation: Evaluation, task: Task) -> str:
    count = f"{evaluation.tasks[task].questions:,}"
    if task == "values":
        return f"The held-out values of {count} users. Counts are in log space."
    if task == "for_you":
        target = evaluation.target
        types = f"the target types: {', '.join(target)}" if target else "any type"
        return (
            f"Lists of 10 for {count} users, against what they went on to take in events of "
            f"{types}."
        )
    if evaluation.ordered:
        return f"Lists of 20 for {count} items, against each step to a next item in a visit."
    return (
        f"Lists of 20 for {count} items. The events have no order, so they were measured against "
        "other items that the same user took, and not against what came next."
    )


def _slices(task: Task, result: TaskResult) -> Iterator[Block]:
    if any(quality.slices for quality in result.models.values()):
        yield Paragraph(
            f"The {_label(HEADLINES[task])} of each slice that has enough data. New items had no "
            "events yet, and busy ones are the top fifth of the others."
            + " Heavy users have a longer history than the median."
            * (task != "similar")
        )
        yield Table.of(
            {"model": name} | {key: interval(each) for key, each in quality.slices.items()}
            for name, quality in result.models.items()
        )


def _rule_costs(task: Task, result: TaskResult, default: str | None) -> Iterator[Block]:
    free = result.rules[0].score.value
    yield Paragraph(
        f"What each list rule costs {default}. Where repeats are allowed, they also count as hits."
    )
    yield Table.of(
        {"rule": cost.rule, _label(HEADLINES[task]): interval(cost.score)}
        | {"change": f"{cost.score.value / free - 1:+.1%}" if free else None}
        | _reach(cost.coverage, cost.new_items_shown)
        for cost in result.rules
    )


def _reach(coverage: float | None, new_items: float | None) -> dict[str, str]:
    shares = {"coverage": coverage, "new items shown": new_items}
    return {name: f"{share:.1%}" for name, share in shares.items() if share is not None}


def _label(metric: str) -> str:
    return LABELS.get(metric, metric.replace("_", " "))
