"""An evaluation in words and tables, for the page, the artifact and the terminal alike."""

from collections.abc import Iterator
from datetime import UTC, datetime

from twinbeat.evaluation.results import HEADLINES, LABELS, TASK_NAMES, AgainstLive, Evaluation, Task
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table, listing
from twinbeat.reports.replay_report import describe_replay
from twinbeat.reports.scores import MEANINGS, describe_task, interval

METHODS = {
    "time": "Split at one time: the events after {cutoff:%Y-%m-%d %H:%M} UTC are held out.",
    "newest": "Split by user: too few users return after any one time, so each user's newest "
    "events are held out.",
    "random": "Split at random: the events have no times, so a fifth of the cells are held out.",
}
SUBJECTS = {
    "live": "the live models",
    "untrained": "the models in twinbeat.toml, fitted for this report since none is live",
    "new": "the new models of a retrain, before the promotion gate judged them",
    "accepted": "the new models of a retrain, which the promotion gate accepted",
    "forced": "the new models of a retrain, which were forced past the promotion gate",
    "refused": "the new models of a retrain, which the promotion gate refused; they are not live",
    "unpublished": "the new models of a retrain, which got past the promotion gate but were not "
    "published; they are not live",
}
OUTCOMES = {
    "accepted": "The new models were accepted.",
    "forced": "The new models were forced through, though the promotion gate would refuse them.",
    "refused": "The new models were refused, and the live ones stay.",
    "unpublished": "The new models did not go live, and the lists stay as they were.",
    "untrained": "No model is live yet.",
}


def report(evaluation: Evaluation, plots: bool = True) -> Iterator[Block]:
    """The whole, for a page or a terminal. An artifact arranges the parts itself."""
    yield from (Paragraph(verdict(evaluation)), Paragraph(_dateline(evaluation)))
    yield from comparison(evaluation)
    yield from _detail(evaluation, plots)


def verdict(evaluation: Evaluation) -> str:
    """What the gate decided, if it was asked, and the finding that matters most."""
    sentences = [OUTCOMES.get(evaluation.subject)]
    if evaluation.subject not in ("refused", "forced", "unpublished"):
        sentences.append(_changes(evaluation) or _winners(evaluation))
    if evaluation.findings:
        warning = "Warning: " * (evaluation.subject == "accepted")
        sentences.append(f"{warning}{evaluation.findings[0].rstrip('.')}.")
    return " ".join(filter(None, sentences))


def comparison(evaluation: Evaluation) -> Iterator[Block]:
    """New against live. It is empty unless a retrain had live models to replace."""
    pairs = evaluation.against_live
    if pairs or evaluation.live_failure:
        yield Heading("New against live")
    if evaluation.live_failure:
        yield Paragraph(
            f"Measuring the live models failed ({evaluation.live_failure}), so the gate went by "
            "their recorded scores and the references."
        )
    if not pairs:
        return
    yield Table.of(
        {
            "task": f"{TASK_NAMES[task]} ({LABELS[HEADLINES[task]]})",
            "live": f"{pair.live_model}: {interval(pair.live)}",
            "new": f"{pair.new_model}: {interval(pair.new)}",
            "the new one is": _change(pair),
        }
        for task, pair in pairs.items()
    )
    yield Paragraph("Both answered the same questions, about events that neither had seen.")
    for task in pairs:
        label = LABELS[HEADLINES[task]]
        meaning = MEANINGS[task][label]
        yield Paragraph(f"{TASK_NAMES[task]}, {label}: {meaning[0].lower()}{meaning[1:]}")


def describe(evaluation: Evaluation, plots: bool = True) -> Iterator[Block]:
    yield from (Heading("Evaluation"), Paragraph(_dateline(evaluation)))
    yield from _detail(evaluation, plots)


def _dateline(evaluation: Evaluation) -> str:
    return (
        f"Measured on {evaluation.measured_at:%Y-%m-%d %H:%M} UTC. "
        f"This describes {SUBJECTS[evaluation.subject]}."
    )


def _detail(evaluation: Evaluation, plots: bool) -> Iterator[Block]:
    for task in evaluation.tasks:
        yield from describe_task(evaluation, task, plots)
    if evaluation.replay:
        yield from describe_replay(evaluation.replay, plots)
    cutoff = datetime.fromtimestamp(evaluation.cutoff or 0, UTC)
    yield Heading("What was measured")
    yield Paragraph(
        f"{METHODS[evaluation.method].format(cutoff=cutoff)} The models measured learnt from "
        f"{evaluation.training_events:,} events and have not seen the other "
        f"{evaluation.held_out_events:,}. ± is half of a 95% bootstrap interval. A difference is "
        "within noise if it is under three standard errors."
    )
    own, live = evaluation.versions, evaluation.live_versions
    if own:
        yield Table.of(
            {"model": name, "version": own.get(name), "compared with": live.get(name)}
            for name in own | live
        )


def _change(pair: AgainstLive) -> str:
    if not pair.gain.value:
        return "the same"
    size = "" if pair.change is None else f"{abs(pair.change):.{int(abs(pair.change) < 0.1)}%} "
    noise = "" if pair.gain.significant else ", within noise"
    return f"{size}{'better' if pair.gain.value > 0 else 'worse'}{noise}"


def _changes(evaluation: Evaluation) -> str | None:
    pairs = evaluation.against_live
    if not pairs:
        return None
    if not any(pair.gain.significant for pair in pairs.values()):
        return "On the same questions they differ from the live ones by no more than noise."
    changes = [
        f"{_change(pair) if pair.gain.significant else 'within noise'} at {_quoted(task)}"
        for task, pair in pairs.items()
    ]
    return f"Against the live ones on the same questions, they are {listing(changes)}."


def _winners(evaluation: Evaluation) -> str:
    tasks_won: dict[str, list[str]] = {}
    trailing = []
    for task, result in evaluation.tasks.items():
        if winner := result.winner:
            close = f" (within noise of {winner.runner_up})" * (not winner.lead.significant)
            tasks_won.setdefault(winner.model, []).append(_quoted(task) + close)
            if winner.default_trails:
                trailing.append(_quoted(task))
    if not tasks_won:
        return "There are too few held-out events to say which model is best."
    wins = "; ".join(f"{name} at {listing(tasks)}" for name, tasks in tasks_won.items())
    behind = f" The default model is clearly behind at {listing(trailing)}." * bool(trailing)
    return f"The best model is {wins}.{behind}"


def _quoted(task: Task) -> str:
    return f'"{TASK_NAMES[task]}"'
