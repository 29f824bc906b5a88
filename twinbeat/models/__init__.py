"""The registry. Models are imported when asked for, so that a query loads only its own."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from twinbeat.errors import SettingsError

if TYPE_CHECKING:
    from twinbeat.models.base import Model

BLEND = "blend"
REGISTRY = {
    BLEND: "twinbeat.models.blend:Blend",
    "ease": "twinbeat.models.ease:Ease",
    "item-knn": "twinbeat.models.item_knn:ItemKnn",
    "user-knn": "twinbeat.models.user_knn:UserKnn",
    "next-item": "twinbeat.models.next_item:NextItem",
    "als": "twinbeat.models.als:Als",
    "word2vec": "twinbeat.models.word2vec:Word2vec",
    "siamese": "twinbeat.models.siamese:Siamese",
    "svd": "twinbeat.models.svd:Svd",
    "c5": "twinbeat.models.c5:C5",
    "popular": "twinbeat.models.popular:Popular",
}
"""A question that names no model goes to the first of these that is live and can answer it."""


def model_class(name: str) -> type[Model[Any]]:
    if name not in REGISTRY:
        raise SettingsError(f"There is no model {name!r}. Choose from: {', '.join(REGISTRY)}.")
    return cast("type[Model[Any]]", resolve_name(REGISTRY[name]))
