"""Models that score every item at once. It is the simplest way to write one."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from twinbeat.core.errors import TwinbeatError
from twinbeat.core.kernels import spans
from twinbeat.core.rows import Floats, Rows
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Model

BATCH = 64


class DenseModel(Model):
    """A subclass gives `fit` and `score_all`. A question costs as much as the catalogue is long."""

    @abstractmethod
    def score_all(self, histories: Histories) -> Floats:
        """A row for each history and a column for each item that it knows. NaN is no opinion.

        An item's neighbours are asked for as a history of that one item.
        """

    def propose(self, query: Query, depth: int) -> Rows:
        parts = [Rows.repeating(np.empty(0), np.empty(0), 0)]
        for _, scores in self._batches(query):
            count = min(depth, scores.shape[1])
            items = np.argpartition(-scores, count - 1, axis=1)[:, :count]  # NaN sorts last.
            best = np.take_along_axis(scores, items, 1)
            parts.append(Rows.of_table(np.where(np.isnan(best), -1, items), best))
        return Rows.stack(parts)

    def score(self, query: Query, candidates: Rows) -> Floats:
        found = np.full(len(candidates.columns), np.nan, np.float32)
        for span, scores in self._batches(query):
            own = candidates.take(np.arange(span.start, span.stop))
            known = np.flatnonzero((own.columns >= 0) & (own.columns < scores.shape[1]))
            entries = candidates.starts[span.start] + known
            found[entries] = scores[own.owners[known], own.columns[known]]
        return found

    def _batches(self, query: Query) -> Iterator[tuple[slice, Floats]]:
        """A history with no item that the model knows gets no scores, and so popular items."""
        seeds = self.seeds(query.histories)
        for span in spans(len(query), BATCH):
            histories = seeds.take(np.arange(span.start, span.stop))
            scores = np.array(self.score_all(histories), np.float32)
            if scores.ndim != 2 or len(scores) != len(histories):
                raise TwinbeatError(
                    f"`score_all` of {self.name} returned the shape {scores.shape}. It needs a row "
                    f"for each of the {len(histories)} histories, and a column for each item."
                )
            known = histories.cells.where(histories.cells.columns < scores.shape[1])
            scores[known.lengths == 0] = np.nan
            yield span, scores
