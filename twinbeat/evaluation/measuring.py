"""The quality of one model on a split, in all and by slice."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Doubles, Mask, Positions, Rows
from twinbeat.data.dataset import Dataset
from twinbeat.evaluation import metrics
from twinbeat.evaluation.bootstrap import Tally, estimate
from twinbeat.evaluation.results import ENOUGH_QUESTIONS, HEADLINES, Quality, Task
from twinbeat.evaluation.split import Questions, Split
from twinbeat.models.base import Scorer

LENGTHS: dict[Task, int] = {"for_you": 10, "similar": 20}
BUSY_SHARE = 0.2


class Measured(NamedTuple):
    quality: Quality
    merit: Doubles
    """The draws of the headline metric, turned so that more is better."""


def headline(task: Task, lists: Rows, truth: Rows) -> Tally:
    return _accuracy(task, lists, truth)[HEADLINES[task]]


def measure_lists(model: Scorer, split: Split, task: Task) -> Measured:
    questions: Questions = getattr(split, task)
    (query, truth), train, eligible = questions, split.train, split.inventory.eligible
    lists = metrics.lists_of(model, query, split.inventory, LENGTHS[task])
    tallies = _accuracy(task, lists, truth)
    score, items = tallies[HEADLINES[task]], item_slices(train)
    tallies["popularity_bias"] = metrics.popularity_bias(
        lists, truth, train.item_counts, score.weights
    )
    if task == "similar":
        slices = {name: score.among(chosen[query.subjects]) for name, chosen in items.items()}
    else:
        slices = {
            name: headline(task, lists, truth.where(chosen[truth.columns]))
            for name, chosen in items.items()
        } | {
            name: score.among(chosen) for name, chosen in user_slices(train, query.subjects).items()
        }
    quality = Quality(
        metrics={name: estimate(tally.draws()) for name, tally in tallies.items()},
        slices={name: estimate(tally.draws()) for name, tally in _measurable(slices).items()},
        coverage=metrics.share_shown(lists, eligible),
        new_items_shown=metrics.share_shown(lists, eligible & items["new items"]),
    )
    return Measured(quality, score.draws())


def predictions_of(model: Scorer, split: Split) -> Doubles:
    (users, items, _), histories = split.values, split.train.histories

    def batch(span: slice) -> Doubles:
        return model.predict(histories, items[span], users[span]).values

    return np.concatenate(in_threads(batch, spans(len(users), 4 * metrics.BATCH)))


def measure_values(predictions: Doubles, split: Split) -> Measured:
    """In model units, which for counts is log space."""
    users, items, values = split.values
    errors, everything = predictions - values, np.ones(len(users), np.bool_)
    chosen = {name: members[items] for name, members in item_slices(split.train).items()}
    slices = {
        name: metrics.mean_by_user(errors**2, users, cells)
        for name, cells in (chosen | user_slices(split.train, users)).items()
    }
    mae = metrics.mean_by_user(np.abs(errors), users, everything).draws()
    rmse = np.sqrt(metrics.mean_by_user(errors**2, users, everything).draws())
    quality = Quality(
        metrics={"mae": estimate(mae), "rmse": estimate(rmse)},
        slices={name: estimate(np.sqrt(t.draws())) for name, t in _measurable(slices).items()},
    )
    return Measured(quality, 1 / np.maximum(rmse, 1e-6))


def item_slices(train: Dataset) -> dict[str, Mask]:
    """New items have no training event, busy ones are the top fifth of the others."""
    counts = train.item_counts
    new = counts == 0
    busy = counts > (0 if new.all() else np.quantile(counts[~new], 1 - BUSY_SHARE))
    return {"new items": new, "rare items": ~new & ~busy, "busy items": busy}


def user_slices(train: Dataset, users: Positions) -> dict[str, Mask]:
    """Heavy users have a longer history than the median of those asked about."""
    lengths = train.cells.lengths
    heavy = lengths[users] > np.median(lengths[np.unique(users)])
    return {"light users": ~heavy, "heavy users": heavy}


def _accuracy(task: Task, lists: Rows, truth: Rows) -> dict[str, Tally]:
    return metrics.accuracy(lists, truth, LENGTHS[task], by_steps=task == "similar")


def _measurable(slices: dict[str, Tally]) -> dict[str, Tally]:
    return {name: tally for name, tally in slices.items() if tally.questions >= ENOUGH_QUESTIONS}
