"""The registry. Models are imported when asked for, so that a query loads only its own."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from twinbeat.core.errors import SettingsError

if TYPE_CHECKING:
    from twinbeat.models.base import Model

BLEND = "blend"
REGISTRY = {
    BLEND: "twinbeat.blend.blend:Blend",
    "ease": "twinbeat.models.ease.ease:Ease",
    "item-knn": "twinbeat.models.knn.item_knn:ItemKnn",
    "user-knn": "twinbeat.models.knn.user_knn:UserKnn",
    "next-item": "twinbeat.models.next_item:NextItem",
    "als": "twinbeat.models.factorisation.als:Als",
    "word2vec": "twinbeat.models.word2vec.word2vec:Word2vec",
    "siamese": "twinbeat.models.siamese.siamese:Siamese",
    "svd": "twinbeat.models.factorisation.svd:Svd",
    "c5": "twinbeat.models.c5.c5:C5",
    "popular": "twinbeat.models.popular:Popular",
}
"""A question that names no model goes to the first of these that is live and can answer it."""


def model_class(name: str) -> type[Model[Any]]:
    if name not in REGISTRY:
        raise SettingsError(f"There is no model {name!r}. Choose from: {', '.join(REGISTRY)}.")
    return cast("type[Model[Any]]", resolve_name(REGISTRY[name]))
