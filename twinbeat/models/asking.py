"""Asking a model, and checking the shape of its answer. Kernels would read past a wrong one."""

import numpy as np

from twinbeat.core.errors import TwinbeatError
from twinbeat.core.rows import Floats, Mask, Rows
from twinbeat.data.query import Query
from twinbeat.models.base import Scorer


def passes_over(model: Scorer) -> bool:
    """Whether it has a `propose_among` of its own."""
    return type(model).propose_among is not Scorer.propose_among


def proposals_of(model: Scorer, query: Query, depth: int, eligible: Mask | None = None) -> Rows:
    if eligible is None:
        starts, columns, values = model.propose(query, depth)
    else:
        starts, columns, values = model.propose_among(query, depth, eligible)
    rows = Rows(
        np.ascontiguousarray(starts, np.int64),
        np.ascontiguousarray(columns, np.int32),
        np.ascontiguousarray(values, np.float32),
    )
    fits = rows.height == len(query) and rows.columns.shape == rows.values.shape == (starts[-1],)
    if not fits or starts[0] or (rows.height > 1 and rows.lengths.min() < 0):
        raise TwinbeatError(
            f"`propose` of {model.name} must return `Rows` for {len(query)} questions. Its "
            "`starts` has one entry more than that, from 0 to the length of `columns` and `values`."
        )
    return rows


def scores_of(model: Scorer, query: Query, candidates: Rows) -> Floats:
    scores = np.asarray(model.score(query, candidates), np.float32)
    if scores.shape != candidates.columns.shape:
        raise TwinbeatError(
            f"`score` of {model.name} returned the shape {scores.shape} for "
            f"{len(candidates.columns)} candidates. It needs one for each, or NaN for no opinion."
        )
    return scores
