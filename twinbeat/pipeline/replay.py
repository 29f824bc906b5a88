"""Walking through recent history, to see how models age with and without refresh.

An older model answers the same questions as one trained that moment, so an easy or a hard week
cancels out.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from twinbeat.core import progress
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Doubles, Mask
from twinbeat.data.clock import SECONDS_A_DAY
from twinbeat.data.dataset import Dataset
from twinbeat.data.query import Query
from twinbeat.evaluation.bootstrap import Tally, estimate
from twinbeat.evaluation.comparison import BASELINE
from twinbeat.evaluation.measuring import LENGTHS, headline
from twinbeat.evaluation.metrics import lists_of
from twinbeat.evaluation.results import ENOUGH_QUESTIONS, Decay, Replay, Task
from twinbeat.evaluation.split import Split
from twinbeat.models.base import Scorer
from twinbeat.models.fitting import unmet_need
from twinbeat.pipeline.registry import Registry, in_order
from twinbeat.pipeline.training.trials import fit_together, place_trial
from twinbeat.ranking.ensemble import Ensemble, Scorers

RETRAINS = (0, 4, 6, 7, 8)
"""In steps from the start. These five give every one of the ages, most of them twice."""
AGES = (1, 2, 4, 8)
STEP_DAYS = (1 / 1440, 1 / 96, 1 / 24, 1 / 4, 1, 2, 3, 7, 14, 30, 90)
MOST_SHARE, MOST_EVENTS = 0.5, 50_000


def replay(split: Split, registry: Registry, names: list[str]) -> Replay:
    """`split` gives the data and the list rules; `names` are the models that are served."""
    step = step_days(split.data)
    start = _end(split.data) - (RETRAINS[-1] + 1) * step * SECONDS_A_DAY
    moments = {
        point: _moment(split, start + point * step * SECONDS_A_DAY, step) for point in RETRAINS
    }
    names = [name for name in in_order(names) if name in registry.names]
    names = [name for name in names if not unmet_need(registry.class_of(name), moments[0].train)]
    default = names[0] if names else BASELINE
    needed = names if issubclass(registry.class_of(default), Ensemble) else [default]
    models: dict[int, Scorers] = {}
    scores = defaultdict(list)
    for point in progress.track(RETRAINS, "Retrains"):
        now = moments[point]
        models[point] = fit_together(now.train, registry, needed, split.lists)
        ages = [age for age in AGES if point - age in models]
        for task in LENGTHS:
            if not ages or not len(getattr(now, task).query):
                continue
            best = _refreshed(models[point], now, now, task)
            for age in ages:
                older = models[point - age], moments[point - age], now, task
                scores[task, age].append((best, _refreshed(*older), _unrefreshed(*older)))
    tasks = defaultdict(list)
    for (task, age), parts in sorted(scores.items()):
        best, *aged = np.concatenate(parts, axis=1)
        if np.count_nonzero(best) >= ENOUGH_QUESTIONS:
            refreshed, unrefreshed = (estimate(Tally(each, best).draws()) for each in aged)
            tasks[task].append(Decay(days=age * step, refreshed=refreshed, unrefreshed=unrefreshed))
    return Replay(model=default, step_days=step, tasks=tasks)


def step_days(data: Dataset) -> float:
    """The longest round step at which the walk stays within the newest events."""
    times = data.events.time[np.isfinite(data.events.time)]
    if not len(times):
        raise SettingsError(
            "A replay walks through time, and these events have no times. "
            "Name a `time` column in twinbeat.toml, or evaluate without --replay."
        )
    first = times[-1 - min(int(MOST_SHARE * len(times)), MOST_EVENTS)]
    longest = (_end(data) - first) / SECONDS_A_DAY / (RETRAINS[-1] + 1)
    if longest < STEP_DAYS[0]:
        raise SettingsError("The events span too little time to replay. Leave out --replay.")
    return max(step for step in STEP_DAYS if step <= longest)


def _end(data: Dataset) -> float:
    """The time of the newest event, unless that is a stray."""
    return data.standards.clock.end_from(float(np.nanmedian(data.events.time)))


def _moment(split: Split, time: float, days: float) -> Split:
    """What was known at `time`, and the step that followed."""
    data = split.data.until(time + days * SECONDS_A_DAY)
    return replace(split, data=data, method="time", held_out=data.events.time > time, cutoff=time)


def _refreshed(models: Scorers, then: Split, now: Split, task: Task) -> Doubles:
    fresh = np.arange(len(now.train.events)) >= len(then.train.events)
    placed = Scorers.of({name: place_trial(model, now, fresh) for name, model in models.items()})
    query, truth = getattr(now, task)
    lists = lists_of(_default(placed), query, now.inventory, LENGTHS[task])
    return headline(task, lists, truth).amounts


def _default(models: Scorers) -> Scorer:
    return next(iter(models.values()))


def _unrefreshed(models: Scorers, then: Split, now: Split, task: Task) -> Doubles:
    """The release of that time: its histories, its items, and "not found" for later ones."""
    (query, truth), known = getattr(now, task), _known_items(then)
    if query.anchors is not None:
        answered = known[query.anchors]
    else:
        query, answered = (
            Query(then.train.histories.take(query.subjects)),
            np.ones(len(query), bool),
        )
    lists = lists_of(_default(models), query, then.inventory.only(known), LENGTHS[task])
    return headline(task, lists, truth).among(answered).amounts


def _known_items(moment: Split) -> Mask:
    """A catalogue that was read only once lists items before their `created` time."""
    past = moment.train
    unborn = past.catalogue.column("created", past.n_items).to_numpy() > moment.cutoff
    known: Mask = (past.item_counts > 0) | (past.catalogue.holds(past.n_items) & ~unborn)
    return known
