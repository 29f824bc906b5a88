"""PureSVD (Cremonesi, Koren and Turrin, RecSys 2010): score(u, ·) = history(u) · V · Vᵀ."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from twinbeat.plugins import Dataset, DenseModel, Floats, Histories, Section


class PureSvdSettings(Section):
    factors: int = Field(32, ge=1, description="How many singular vectors are kept.")


class SingularVectors(NamedTuple):
    items: Floats
    """V, with a row for each item."""


class PureSvd(DenseModel):
    name = "pure-svd"
    needs = frozenset({"users"})

    settings: PureSvdSettings
    fitted: SingularVectors

    @classmethod
    def fit(cls, data: Dataset, settings: PureSvdSettings, seed: int) -> SingularVectors:
        taken = data.histories.liked.cells.to_csr(data.n_items).astype(bool).astype(np.float64)
        rng = np.random.default_rng(seed)
        items = np.asarray(taken.T @ rng.standard_normal((data.n_users, settings.factors)))
        for _ in range(8):  # Subspace iteration tends to the leading singular vectors.
            items = np.linalg.qr(np.asarray(taken.T @ (taken @ items))).Q
        return SingularVectors(items.astype(np.float32))

    def score_all(self, histories: Histories) -> Floats:
        items = self.fitted.items
        tastes = histories.cells.to_csr(len(items)) @ items
        # Unlike a matrix product, einsum rounds the same way in a batch of any size.
        scores: Floats = np.einsum("uf,if->ui", tastes, items)
        return scores
