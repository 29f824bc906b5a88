"""The similarities that both kNN models offer."""

from typing import Literal

from pydantic import Field

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import Section
from twinbeat.data.kinds import Kind

Similarity = Literal["cosine", "adjusted-cosine", "pearson"]


class SimilaritySettings(Section):
    similarity: Similarity | None = Field(
        None, description="By default the adjusted cosine on ratings, and the cosine otherwise."
    )
    shrinkage: float = Field(25.0, ge=0, description="Common entries that halve a similarity.")
    min_support: int = Field(
        1, ge=1, lt=2**31, description="With fewer common entries, a similarity is 0."
    )

    def similarity_on(self, kind: Kind) -> Similarity:
        if kind == "clicks" and self.similarity not in (None, "cosine"):
            raise SettingsError(
                f"The similarity {self.similarity!r} needs ratings or counts, because clicks do "
                'not vary. Set `similarity = "cosine"`.'
            )
        return self.similarity or ("adjusted-cosine" if kind == "ratings" else "cosine")
