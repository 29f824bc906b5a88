"""Held-out questions as training rows: every member's candidates, and which were taken."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from twinbeat.blend.rank_features import feature_table
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Floats, Mask, Positions, Rows
from twinbeat.evaluation.split import Questions
from twinbeat.models.asking import scores_of
from twinbeat.models.base import Scorer
from twinbeat.ranking.best import best_of
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import DEPTH
from twinbeat.ranking.pool import pool, values_at

BATCH = 256
JUDGED_PLACES = 20


class Examples(NamedTuple):
    pools: Rows
    """A row for each question with a right answer among its candidates. Values are their worth."""
    table: Floats
    askers: Positions

    def of(self, questions: Mask) -> Examples:
        rows, entries = np.flatnonzero(questions), questions[self.pools.owners]
        return Examples(self.pools.take(rows), self.table[entries], self.askers[rows])

    def gain(self, scores: Floats, inventory: Inventory) -> float:
        """The discounted worth of the lists that these scores would make."""
        nothing = Rows.repeating(np.empty(0), np.empty(0), self.pools.height)
        best = best_of(self.pools.with_values(scores), nothing, inventory, JUDGED_PLACES)[0]
        return float(np.sum(values_at(self.pools, best) / np.log2(best.places + 2)))


def gather(
    members: list[Scorer], questions: Questions, inventory: Inventory, facts: Floats
) -> Examples:
    def batch(span: slice) -> Examples:
        rows = np.arange(span.start, span.stop)
        query = questions.query.take(rows).remembering()
        pools = pool(members, query, query.excluded(), inventory, DEPTH)
        pools = pools.with_values(values_at(questions.truth.take(rows), pools))
        scores = [scores_of(member, query, pools) for member in members]
        examples = Examples(pools, feature_table(query, pools, scores, facts), query.subjects)
        return examples.of(np.bincount(pools.owners, pools.values, len(rows)) > 0)

    batches = spans(len(questions.query), BATCH) or [slice(0, 0)]
    pools, tables, askers = zip(*in_threads(batch, batches), strict=True)
    stacked = Rows.stack(list(pools))
    if questions.query.anchors is None:
        stacked = _tempered(stacked)
    return Examples(stacked, np.vstack(tables), np.concatenate(askers))


def _tempered(pools: Rows) -> Rows:
    """A user with n right answers weighs √n, so that heavy users do not drown the others."""
    answers = np.bincount(pools.owners, pools.values, pools.height)
    weights = answers**-0.5 * answers.sum() / (np.sqrt(answers).sum() or 1)
    return pools.with_values(pools.values * weights[pools.owners])
