"""From visits and features to a trained embedder."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.core.rows import Mask, Rows
from twinbeat.core.threads import one_blas_thread
from twinbeat.models.features.featuriser import Featuriser
from twinbeat.models.siamese.descent import Descent
from twinbeat.models.siamese.embedding import Embedder
from twinbeat.models.siamese.network import Network
from twinbeat.models.siamese.pairs import training_set_of
from twinbeat.models.siamese.siamese_state import SiameseSettings
from twinbeat.models.siamese.trainer import Trainer


class Learnt(NamedTuple):
    embedder: Embedder
    losses: list[float]
    contributions: dict[str, float]
    """Empty, like `losses`, when there were too few pairs to hold any out."""


def learn(
    visits: Rows,
    features: pl.DataFrame,
    column_types: Mapping[str, str],
    described: Mask,
    settings: SiameseSettings,
    seed: int,
) -> Learnt:
    rng = np.random.default_rng(seed)
    examples = training_set_of(visits, described, settings.half_life_days, settings.max_pairs, rng)
    features = features[examples.items]
    featuriser = Featuriser.fit(features, column_types)
    network = Network.random(featuriser.size, settings.dimensions, settings.hidden, rng)
    embedder = Embedder(featuriser, network, settings.text_weight)
    descent = Descent(network, featuriser.read_joined(features), settings.dropout)
    trainer = Trainer(descent, examples, settings.learning_rate, rng)
    # A batch's products are too small to share out, and one thread always sums in one order.
    with one_blas_thread():
        losses = trainer.train_while_it_helps(settings.epochs)
        contributions = embedder.contributions(features, examples.held_out)
        trainer.finish()
    return Learnt(embedder, losses, contributions)
