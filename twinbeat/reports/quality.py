"""An evaluation in words and tables, for the page, the artifact and the terminal alike."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import takewhile

from twinbeat.evaluation.results import (
    ENOUGH_QUESTIONS,
    HEADLINES,
    TASK_NAMES,
    Decay,
    Estimate,
    Evaluation,
    Replay,
    Task,
    TaskResult,
)
from twinbeat.reports import pictures
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table

METHODS = {
    "time": "Split at one time: the events after {cutoff:%Y-%m-%d %H:%M} UTC are held out.",
    "newest": "Split by user: too few users return after any one time, so each user's newest "
    "events are held out.",
    "random": "Split at random: the events have no times, so a fifth of the cells are held out.",
}
QUESTIONS = {
    "for_you": "Lists of 10 for {:,} users, against what they went on to take.",
    "similar": "Lists of 20 for {:,} items, against each step to a next item in a visit.",
    "values": "The held-out values of {:,} users; counts are in log space. Lower is better.",
}
LABELS = {"ndcg": "nDCG", "mae": "MAE", "rmse": "RMSE"}
TOLERATED_LOSS = 0.05


def describe(evaluation: Evaluation, plots: bool = True) -> Iterator[Block]:
    cutoff = datetime.fromtimestamp(evaluation.cutoff or 0, UTC)
    yield Heading("Evaluation")
    yield Paragraph(
        f"{METHODS[evaluation.method].format(cutoff=cutoff)} The models measured learnt from "
        f"{evaluation.training_events:,} events and have not seen the other "
        f"{evaluation.held_out_events:,}. ± is half of a 95% bootstrap interval."
    )
    for task, result in evaluation.tasks.items():
        yield Heading(TASK_NAMES[task])
        if not result.models:
            yield Paragraph(
                f"There is too little data to measure: {result.questions} held-out "
                f"{'items' if task == 'similar' else 'users'}, and it takes {ENOUGH_QUESTIONS}."
            )
            continue
        standing = evaluation.scorecard.standings.get(task)
        yield from _task(task, result, standing.model if standing else None, plots)
    if evaluation.replay:
        yield from _replay(evaluation.replay, plots)


def _task(task: Task, result: TaskResult, default: str | None, plots: bool) -> Iterator[Block]:
    models, metric = result.models, HEADLINES[task]
    served = f" The default model is {default}." if default else ""
    yield Paragraph(QUESTIONS[task].format(result.questions) + served)
    if plots:
        scores = {name: quality.metrics[metric] for name, quality in models.items()}
        yield pictures.model_scores(TASK_NAMES[task], _label(metric), scores, default)
    yield Table.of(
        {"model": name, _label(metric): _interval(quality.metrics[metric])}
        | {_label(key): _interval(each) for key, each in quality.metrics.items()}
        | _reach(quality.coverage, quality.new_items_shown)
        for name, quality in models.items()
    )
    if any(quality.slices for quality in models.values()):
        yield Paragraph(f"The {_label(metric)} of each slice that has enough data:")
        yield Table.of(
            {"model": name} | {key: _interval(each) for key, each in quality.slices.items()}
            for name, quality in models.items()
        )
    if result.rules:
        free = result.rules[0].score.value
        yield Paragraph(
            f"What each list rule costs {default}. Where repeats are allowed, "
            "they also count as hits."
        )
        yield Table.of(
            {"rule": cost.rule, _label(metric): _interval(cost.score)}
            | {"change": f"{cost.score.value / free - 1:+.1%}" if free else None}
            | _reach(cost.coverage, cost.new_items_shown)
            for cost in result.rules
        )


def _replay(replay: Replay, plots: bool) -> Iterator[Block]:
    yield Heading("Replay")
    if not replay.tasks:
        yield Paragraph("There is too little data to measure how the models age.")
        return
    yield Paragraph(
        f"The share of its score that {replay.model} keeps as it ages, against a model trained "
        f"that moment, on the events of the next {_duration(replay.step_days)}."
    )
    for task, decays in replay.tasks.items():
        yield Heading(f"Replay: {TASK_NAMES[task].lower()}")
        if plots:
            yield pictures.decay(TASK_NAMES[task], decays)
        yield Table.of(
            {
                "since the retrain": _duration(decay.days),
                "with refresh": _interval(decay.refreshed, ".0%"),
                "without": _interval(decay.unrefreshed, ".0%"),
            }
            for decay in decays
        )
        yield Paragraph(advice(decays))


def advice(decays: list[Decay]) -> str:
    """A loss counts when its whole interval is below 100% and it is more than is tolerated."""

    def holds(kept: Estimate) -> bool:
        return kept.value >= 1 - TOLERATED_LOSS or kept.high >= 1

    sentences = []
    for beat, condition in (("Retrain", "refreshed"), ("Refresh", "unrefreshed")):
        ages = [(decay.days, getattr(decay, condition)) for decay in decays]
        safe = list(takewhile(lambda age: holds(age[1]), ages))
        if len(safe) == len(ages):
            sentences.append(f"{beat}: waiting {_duration(safe[-1][0])} shows no clear loss.")
        else:
            days, kept = ages[len(safe)]
            sentences.append(
                f"{beat} more often than every {_duration(days)}: "
                f"by then {1 - kept.value:.0%} is lost."
            )
    return " ".join(sentences)


def _duration(days: float) -> str:
    units = (("day", days), ("hour", 24 * days), ("minute", 1440 * days))
    unit, count = next((pair for pair in units if pair[1] >= 1), units[-1])
    return f"{count:g} {unit}{'' if count == 1 else 's'}"


def _reach(coverage: float | None, new_items: float | None) -> dict[str, str]:
    shares = {"coverage": coverage, "new items shown": new_items}
    return {name: f"{share:.1%}" for name, share in shares.items() if share is not None}


def _interval(estimate: Estimate, form: str = ".3f") -> str:
    return f"{estimate.value:{form}} ±{(estimate.high - estimate.low) / 2:{form}}"


def _label(metric: str) -> str:
    return LABELS.get(metric, metric.replace("_", " "))
