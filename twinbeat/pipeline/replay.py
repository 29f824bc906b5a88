"""Walking through recent history, to see how models age with and without refresh.

An older model answers the same questions as one trained that moment, so an easy or a hard week
cancels out.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from twinbeat.blend.blend import Blend, BlendSettings
from twinbeat.core import progress
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Doubles, Mask
from twinbeat.core.schema import validate
from twinbeat.data.clock import SECONDS_A_DAY
from twinbeat.data.dataset import Dataset
from twinbeat.data.query import Anchors
from twinbeat.evaluation.bootstrap import Tally, estimate
from twinbeat.evaluation.comparison import default_of
from twinbeat.evaluation.measuring import LENGTHS, headline
from twinbeat.evaluation.metrics import lists_of
from twinbeat.evaluation.results import ENOUGH_QUESTIONS, Decay, Replay, Task
from twinbeat.evaluation.split import Split, choose_split
from twinbeat.models.base import Model
from twinbeat.models.registry import BLEND, model_class
from twinbeat.pipeline.fitting import fit_trial, place, place_trial, unmet_need
from twinbeat.pipeline.settings import Settings

RETRAINS = (0, 4, 6, 7, 8)
"""In steps from the start. These five give every one of the ages, most of them twice."""
AGES = (1, 2, 4, 8)
STEP_DAYS = (1 / 1440, 1 / 96, 1 / 24, 1 / 4, 1, 2, 3, 7, 14, 30, 90)
MOST_SHARE, MOST_EVENTS = 0.5, 50_000


def replay(split: Split, settings: Settings, names: list[str]) -> Replay:
    """`split` gives the data and the list rules; `names` are the models that are served."""
    step = step_days(split.data)
    start = _end(split.data) - (RETRAINS[-1] + 1) * step * SECONDS_A_DAY
    moments = {
        point: _moment(split, start + point * step * SECONDS_A_DAY, step) for point in RETRAINS
    }
    names = [name for name in names if not unmet_need(name, moments[0].train)]
    default = default_of(names) or "popular"
    models: dict[int, Model[Any]] = {}
    scores = defaultdict(list)
    for point in progress.track(RETRAINS, "Retrains"):
        now = moments[point]
        models[point] = _retrain(now.train, settings, default, names)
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


def _retrain(past: Dataset, settings: Settings, name: str, names: list[str]) -> Model[Any]:
    cls, own, seed = model_class(name), settings.of_model(name), settings.seed
    if name != BLEND:
        return place(cls(own, past.kind, cls.fit(past, own, seed)), past, past.last_serial)
    split = choose_split(past, settings.lists)
    trials = {
        peer: fit_trial(peer, split, settings.of_model(peer), seed)
        for peer in names
        if peer != BLEND and not unmet_need(peer, split.train)
    }
    own = validate(BlendSettings, own.model_dump())
    blend = Blend(own, past.kind, Blend.learn(split, trials, own, seed)[0])
    peers = {peer: _retrain(past, settings, peer, names) for peer in trials}
    return place(blend.among(peers), past, past.last_serial)


def _refreshed(model: Model[Any], then: Split, now: Split, task: Task) -> Doubles:
    fresh = np.arange(len(now.train.events)) >= len(then.train.events)
    peers = {name: place_trial(peer, now, fresh) for name, peer in model.peers.items()}
    query, truth = getattr(now, task)
    lists = lists_of(
        place_trial(model.among(peers), now, fresh), query, now.inventory, LENGTHS[task]
    )
    return headline(task, lists, truth).amounts


def _unrefreshed(model: Model[Any], then: Split, now: Split, task: Task) -> Doubles:
    """The release of that time: its histories, its items, and "not found" for later ones."""
    (query, truth), known = getattr(now, task), _known_items(then)
    if isinstance(query, Anchors):
        answered = known[query.items]
    else:
        query, answered = then.train.histories.take(query.users), np.ones(len(query), np.bool_)
    lists = lists_of(model, query, then.inventory.only(known), LENGTHS[task])
    return headline(task, lists, truth).among(answered).amounts


def _known_items(moment: Split) -> Mask:
    """A catalogue that was read only once lists items before their `created` time."""
    past = moment.train
    unborn = past.catalogue.column("created", past.n_items).to_numpy() > moment.cutoff
    known: Mask = (past.item_counts > 0) | (past.catalogue.holds(past.n_items) & ~unborn)
    return known
