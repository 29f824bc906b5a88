"""A refresh's `update`, which sees a few visitors, against `place`, which sees them all."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from tests.models.logs import fitted, scores
from tests.support import END
from twinbeat.blend.item_facts import ItemSums
from twinbeat.data.arrivals import Increment
from twinbeat.data.popularity import Popularity, PopularSettings
from twinbeat.demo.marketplace import generate
from twinbeat.models import BUILT_IN
from twinbeat.models.fitting import place
from twinbeat.pipeline.frames import from_frames

STEPS = (5_400, 5_600, 5_800, 6_000)


@cache
def whole(kind):
    events, items = generate(STEPS[-1], 500, 300, end=END)
    events = events.with_columns(value=1 + (pl.col("item").hash() + pl.int_range(pl.len()) % 2) % 5)
    return from_frames(events, items.drop("expires"), kind).data


def upto(kind, size):
    """With real days, since a stray's gap at the end would be shortened only for a while."""
    data = whole(kind)
    log = data.log[:size]
    ends = log.time[[0, -1]]
    clock = data.standards.clock._replace(times=ends, ages=(ends[1] - ends) / 86_400)
    return replace(data, log=log, borrowed=data.standards._replace(clock=clock))


def increment_of(kind, start, stop):
    earlier, data = upto(kind, start), upto(kind, stop)
    log = data.log
    young = upto(kind, STEPS[0]).item_counts == 0
    due = young & (data.item_counts > earlier.item_counts)
    users = np.union1d(log.user[start:], log.user[due[log.item]])
    theirs = log[np.isin(log.user, users)]
    theirs = replace(theirs, user=np.searchsorted(users, theirs.user).astype(np.int32))
    part = replace(data, n_users=len(users), log=theirs, user_positions=users)
    return Increment(
        part,
        part.events.serial > earlier.last_serial,
        np.ones(data.n_items, bool),
        before=replace(part, log=theirs[theirs.serial <= earlier.last_serial]),
        days=(log.time[-1] - earlier.log.time[-1]) / 86_400,
        due=due,
        takers=np.bincount(data.takers.items, minlength=data.n_items),
        changed_users=data.histories.take(np.unique(log.user[STEPS[0] :])),
    )


def increments(kind):
    return [increment_of(kind, *ends) for ends in pairwise(STEPS)]


def updated(model, kind):
    for increment in increments(kind):
        model = replace(model, placed=model.update(increment))
    return model


@pytest.mark.parametrize("kind", ["clicks", "ratings", "counts"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_new_items_get_the_neighbours_of_a_whole_placement(name, kind):
    if (name, kind) == ("svd", "clicks"):
        pytest.skip("svd needs values")
    before, after = upto(kind, STEPS[0]), upto(kind, STEPS[-1])
    model = fitted(name, before)
    new = (before.item_counts == 0) & (after.item_counts >= 5)
    assert model.can_update and new.sum() >= 5

    found, expected = (
        scores(each, None, after.n_items)[new]
        for each in (updated(model, kind), place(model, after, before.last_serial))
    )
    if name == "c5":  # A cluster is chosen once, so what matters is that there is one.
        clustered = [np.isfinite(each).any(axis=1) for each in (found, expected)]
        assert clustered[0].tolist() == clustered[1].tolist() and clustered[0].any()
        return
    found, expected = np.nan_to_num(found), np.nan_to_num(expected)
    assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.9
    assert np.linalg.norm(found) == pytest.approx(np.linalg.norm(expected), rel=0.25)


@pytest.mark.parametrize(("name", "tolerance"), [("user-knn", 1e-5), ("svd", 0.05), ("c5", 0.1)])
def test_values_of_new_items_are_those_of_a_whole_placement(name, tolerance):
    before, after = upto("ratings", STEPS[0]), upto("ratings", STEPS[-1])
    model = fitted(name, before)
    new = np.flatnonzero((before.item_counts == 0) & (after.item_counts >= 5)).astype(np.int32)
    users = np.append(np.arange(after.n_users), -1)
    asked = after.histories, np.resize(new, len(users)), users

    found = updated(model, "ratings").predict(*asked)
    expected = place(model, after, before.last_serial).predict(*asked)

    assert np.abs(found.values - expected.values).mean() < tolerance
    assert np.mean(found.sources == expected.sources) > 0.95


@pytest.mark.parametrize("kind", ["clicks", "ratings"])
def test_sums_that_are_added_to_are_those_of_the_whole_log(kind):
    before, after, settings = upto(kind, STEPS[0]), upto(kind, STEPS[-1]), PopularSettings()
    sums, popularity = ItemSums.of(before), Popularity.of(before, settings)
    for increment in increments(kind):
        sums, popularity = sums.updated(increment), popularity.updated(increment, settings)

    np.testing.assert_allclose(sums.facts(), ItemSums.of(after).facts(), atol=1e-3)
    np.testing.assert_allclose(popularity.scores, Popularity.of(after, settings).scores, atol=0.02)


def test_a_fold_after_updates_recounts_only_the_rows_that_have_changed():
    before, after = upto("clicks", STEPS[0]), upto("clicks", STEPS[-1])
    model = fitted("next-item", before)

    folded = place(updated(model, "clicks"), after, after.last_serial)
    aged = place(model, before.keeping(slice(500, None)), before.last_serial, only_aged=True)

    at_once = place(model, after, before.last_serial).placed.recounted
    assert folded.placed.recounted.any() and not (folded.placed.recounted & ~at_once).any()
    assert not aged.placed.recounted.any()
