"""The common names that a column's own name may stand for."""

import re

from twinbeat.sources import names
from twinbeat.sources.table import fold

_TYPED = re.compile(
    r"(.+?) ?: ?(token|float|string|str|int|long|double|bool)(_seq)?", re.IGNORECASE
)
"""As RecBole writes a header: `rating:float`."""
_NUMBERED = {"article", "catalog", "catalogue", "item", "model", "part", "product", "serial"}
_IDS = frozenset([*names.USER, *names.ITEM, *names.SESSION])
_OWNERS = _IDS | set(names.OTHER_OWNERS)


def declared_type(name: str) -> str | None:
    """`token_seq` for `genres:token_seq`."""
    typed = _TYPED.fullmatch(name)
    return name[typed.start(2) :].lower() if typed else None


def untyped(name: str) -> str:
    typed = _TYPED.fullmatch(name)
    return typed[1] if typed else name


def spellings(name: str) -> list[str]:
    """Folded, the fullest first: `properties.product_id` is also `productid`.

    `user.created_at` is not `createdat`, since it tells of the user and not of the row.
    """
    parts = [fold(part) for part in untyped(name).split(".")]
    found = [fold(name), fold(untyped(name))]
    for start in range(len(parts)):
        ending = "".join(parts[start:])
        is_id = ending in _IDS and f"{ending}id" not in _IDS  # Unlike `campaign.content`.
        if ending and (is_id or _OWNERS.isdisjoint(parts[:start])):
            found.append(ending)
    if len(parts) > 1 and parts[-1] == "id":  # In a list called `items`.
        found.append(parts[-2].removesuffix("s") + "id")
    return list(dict.fromkeys(found))


def is_among(name: str | int, common: list[str]) -> bool:
    return any(spelling in common for spelling in spellings(str(name)))


def is_code_name(name: str) -> bool:
    """Such as `isbn13`, `Variant SKU` or `part_no`."""
    *before, last = ["", *words_of(name)]
    return last in names.CODES or (last in ("no", "number") and before[-1] in _NUMBERED)


def words_of(name: str) -> list[str]:
    """`Variant SKU` and `variantSku` have the same two."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", untyped(name)).lower())
