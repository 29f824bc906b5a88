"""The Siamese model's settings and state. They import no table library, as scoring needs none."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field

from twinbeat.core.rows import Doubles, Floats, Positions
from twinbeat.data.visits import PAUSE_MINUTES
from twinbeat.models.embedded import FittedVectors, PlacedVectors, VectorSettings
from twinbeat.models.siamese.network import Network


class SiameseSettings(VectorSettings):
    dimensions: int = Field(96, ge=2, le=1024, description="The width of the learnt vector.")
    hidden: int = Field(0, ge=0, le=1024, description="Units of a layer beside the linear path.")
    text_weight: float = Field(0.12, ge=0, le=100, description="Of plain text similarity.")
    epochs: int = Field(5, ge=1, description="At most, before the finishing ones.")
    learning_rate: float = Field(2.0, gt=0, le=100, description="AdaGrad's step.")
    dropout: float = Field(
        0.25, ge=0, le=0.9, description="The share of inputs hidden in training."
    )
    half_life_days: float = Field(60.0, gt=0, description="A pair this old counts about half.")
    max_pairs: int = Field(10_000_000, ge=1000, description="Only the newest pairs are learnt.")
    pause_minutes: float = Field(PAUSE_MINUTES, gt=0, description="A longer pause ends a visit.")


class EncoderState(NamedTuple):
    """The parts of a `Featuriser`, and the network that reads its output."""

    columns: list[dict[str, str]]
    statistics: list[Doubles]
    """These two have an entry for each field."""
    vocabulary: Positions
    rarities: Floats
    network: Network


@dataclass(frozen=True)
class FittedSiamese(FittedVectors):
    encoder: EncoderState
    stamps: Doubles
    """For each item, a number that changes when the item does."""
    losses: list[float]
    contributions: dict[str, float]


@dataclass(frozen=True)
class PlacedSiamese(PlacedVectors):
    stamps: Doubles
