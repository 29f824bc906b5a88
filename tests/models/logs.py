"""Small generated logs, and dense views of what a model makes of them."""

import numpy as np

from twinbeat.core.rows import UNKNOWN, Rows
from twinbeat.core.state import flatten
from twinbeat.data.clock import SECONDS_A_DAY
from twinbeat.data.dataset import Dataset
from twinbeat.data.events import Events
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.fitting import fit_model
from twinbeat.pipeline.registry import Registry, built_in
from twinbeat.pipeline.training.trials import Trials


def log(users, items, days=None, values=None, kind="clicks", sessions=None):
    users, items = np.asarray(users, np.int32), np.asarray(items, np.int32)
    times = np.full(len(users), np.nan) if days is None else np.asarray(days) * SECONDS_A_DAY
    values = np.ones(len(users)) if values is None else np.asarray(values, float)
    sessions = np.full_like(users, UNKNOWN) if sessions is None else np.asarray(sessions, np.int32)
    events = Events.of(users, items, time=times, value=values, session=sessions)
    return Dataset(kind, int(users.max()) + 1, int(items.max()) + 1, events, catalogue=None)


def two_tastes(users=60, items=20, seed=0):
    """Who took what, when even users take only even items and odd users only odd ones."""
    alike = np.add.outer(np.arange(users), np.arange(items)) % 2 == 0
    return alike & (np.random.default_rng(seed).random((users, items)) < 0.6)


def fitted(name, data, **settings):
    return fit_model(built_in(name), data, built_in(name).Settings(**settings), seed=0)


def trials_of(split, *names):
    return dict(Trials(split, Registry.of(names, {}, seed=0)).of(names))


def assert_same_state(one, other):
    np.testing.assert_equal(flatten(one), flatten(other))


def matrix_of(rows, width):
    matrix = np.zeros((rows.height, width))
    np.add.at(matrix, (rows.owners, rows.columns), rows.values)
    return matrix


def links(model, width):
    return matrix_of(model.links_of(np.arange(width, dtype=np.int32)), width)


def scores(model, query, width):
    items = np.arange(width, dtype=np.int32)
    query = Query.about(items) if query is None else query
    query = Query(query) if isinstance(query, Histories) else query
    return model.score(query, Rows.repeating(items, items, len(query))).reshape(-1, width)
