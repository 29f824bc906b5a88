"""Before format 3, all state was arrays, and the parts of a name were joined by underscores."""

import re
from collections.abc import Iterable, Mapping

from twinbeat.core.state import Flat

TYPED = 3
"""The first format with typed state."""


def renamed(arrays: Flat, patterns: Mapping[str, str]) -> Flat:
    """The first pattern that matches a whole name gives its new one."""

    def new(name: str) -> str:
        matches = ((re.fullmatch(old, name), template) for old, template in patterns.items())
        return next((match.expand(template) for match, template in matches if match), name)

    return {new(name): array for name, array in arrays.items()}


def with_scalars(arrays: Flat, names: Iterable[str]) -> Flat:
    """A number or a flag was an array of one."""
    return arrays | {name: arrays[name].item() for name in names if name in arrays}
