"""How the models age, in words and tables."""

from collections.abc import Iterator
from itertools import takewhile

from twinbeat.evaluation.results import TASK_NAMES, Decay, Estimate, Replay
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table
from twinbeat.reports.scores import interval

TOLERATED_LOSS = 0.05


def describe_replay(replay: Replay, plots: bool) -> Iterator[Block]:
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
            from twinbeat.reports.plots import decay as plot

            yield plot(TASK_NAMES[task], decays)
        yield Table.of(
            {
                "since the retrain": _duration(decay.days),
                "with refresh": interval(decay.refreshed, ".0%"),
                "without": interval(decay.unrefreshed, ".0%"),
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
