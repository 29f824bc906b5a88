"""Typed state as named arrays and JSON values, and back.

State is made of arrays, numbers, text and None, in NamedTuples, dataclasses, lists, tuples and
dicts. A name is the path to its value, as in "links.starts". Restoring follows the annotations, so
a stored file never says which class to make. A dataclass field with `compare=False` is not stored.
"""

import dataclasses
import math
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from twinbeat.core.errors import DamagedError, TwinbeatError

Flat: TypeAlias = dict[str, Any]
State = TypeVar("State")

_WHOLE = "_"
"""The name of a state that has no parts."""


def flatten(state: Any, name: str = "") -> Flat:
    own = name or _WHOLE
    if isinstance(state, np.generic):
        state = state.item()
    if _is_json(state):
        return {own: state}
    # JSON has no infinity, so that becomes an array.
    if isinstance(state, np.ndarray | float) and not np.asarray(state).dtype.hasobject:
        return {own: np.asarray(state)}
    flat: Flat
    kind: Any = type(state)
    if _is_record(kind):
        flat, parts = {}, {field: getattr(state, field) for field in _fields(kind)}
    elif isinstance(state, list | tuple):
        flat, parts = {own: len(state)}, {str(n): part for n, part in enumerate(state)}
    elif isinstance(state, dict) and _is_json(list(state)):
        # Numbered, because a key may be a user's text, which is no safe file name.
        flat, parts = {own: list(state)}, {str(n): part for n, part in enumerate(state.values())}
    else:
        raise TwinbeatError(
            f"Cannot store `{name or 'state'}`, which is a {kind.__name__}. State is made "
            "of NumPy arrays of numbers, numbers and text, in NamedTuples, dataclasses, lists and "
            "dicts."
        )
    for field, part in parts.items():
        flat |= flatten(part, _joined(name, field))
    return flat


def restore(annotation: type[State], flat: Flat, name: str = "") -> State:
    """A field that was not stored gets its default, so one with a default can be added later."""
    try:
        state: State = _restore(annotation, flat, name)
    except KeyError as missing:
        raise DamagedError(
            f"The stored state has no {missing}, which `{getattr(annotation, '__name__', name)}` "
            "needs. It was stored with other annotations."
        ) from None
    return state


def _restore(annotation: Any, flat: Flat, name: str) -> Any:
    own, origin, arguments = name or _WHOLE, get_origin(annotation), get_args(annotation)
    if annotation is NoneType or (own in flat and flat[own] is None):
        return None
    if origin in (Union, UnionType):
        return _restore(next(kind for kind in arguments if kind is not NoneType), flat, name)
    if _is_record(annotation):
        fields = {
            field: _restore(kind, flat, _joined(name, field))
            for field, (kind, has_default) in _fields(annotation).items()
            if not has_default or _is_stored(flat, _joined(name, field))
        }
        return annotation(**fields)
    stored = flat[own]
    if origin in (list, tuple) and isinstance(stored, int):
        mixed = origin is tuple and arguments[-1] is not ...
        kinds = arguments if mixed else arguments[:1] * stored
        return origin(_restore(kind, flat, _joined(name, n)) for n, kind in enumerate(kinds))
    if origin is dict and isinstance(stored, list):
        return {key: _restore(arguments[1], flat, _joined(name, n)) for n, key in enumerate(stored)}
    return annotation(stored) if annotation in (float, np.float64) else stored


def _is_json(value: Any) -> bool:
    if type(value) is list:
        return all(map(_is_json, value))
    if type(value) is dict:
        return all(type(key) is str for key in value) and all(map(_is_json, value.values()))
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or isinstance(value, int | str)


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"))


@cache
def _fields(record: Any) -> dict[str, tuple[Any, bool]]:
    """The annotation of each stored field, and whether it has a default."""
    hints = get_type_hints(record)
    if not dataclasses.is_dataclass(record):
        return {name: (hints[name], name in record._field_defaults) for name in record._fields}
    unset = dataclasses.MISSING
    return {
        own.name: (hints[own.name], own.default is not unset or own.default_factory is not unset)
        for own in dataclasses.fields(record)
        if own.compare
    }


def _is_stored(flat: Flat, name: str) -> bool:
    return name in flat or any(key.startswith(f"{name}.") for key in flat)


def _joined(name: str, part: object) -> str:
    return f"{name}.{part}" if name else str(part)
