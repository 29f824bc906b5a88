"""Which models there are, which of them are in use, and with which settings."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from inspect import isabstract
from pkgutil import resolve_name
from typing import Any, cast

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import Section, validate
from twinbeat.models import BUILT_IN
from twinbeat.models.base import Model, Scorer

BLEND = "blend"
PATHS = {BLEND: "twinbeat.blend.blend:Blend", **BUILT_IN}
RESERVED = (*PATHS, "mean", "new")
"""The last two label a reference in evaluations, and new arrivals in lists."""

Choice = str | type[Model]
"""A built-in model's name, or a user's own class, perhaps as "package.module:Class"."""


@dataclass(frozen=True)
class Registry:
    use: list[str]
    """Names, in order of preference."""
    added: Mapping[str, type[Model]]
    paths: Mapping[str, str]
    """Of the added models that were given by their path."""
    tables: Mapping[str, Mapping[str, Any]]
    seed: int

    @staticmethod
    def of(use: Iterable[Choice], tables: Mapping[str, Mapping[str, Any]], seed: int) -> "Registry":
        names, added, paths = [], dict[str, type[Model]](), {}
        for entry in use:
            if isinstance(entry, str) and re.fullmatch(r"[\w -]*", entry):
                names.append(entry)
                continue
            cls = load_model(entry) if isinstance(entry, str) else _checked(entry, repr(entry))
            if added.setdefault(cls.name, cls) is not cls:
                raise SettingsError(f"Two models are named {cls.name!r}. Change one's `name`.")
            names.append(cls.name)
            if isinstance(entry, str):
                paths[cls.name] = entry
        registry = Registry(in_order(names), added, paths, tables, seed)
        registry.chosen(names)
        for name in tables:
            registry.settings_of(name)
        return registry

    @property
    def names(self) -> list[str]:
        """All that can be fitted, whether in use or not."""
        return in_order([*PATHS, *self.added])

    def chosen(self, names: Iterable[str] | None) -> list[str]:
        """The named models, or all in use. A path stands for its model only if `use` has it."""
        by_path = {path: name for name, path in self.paths.items()}
        chosen = [by_path.get(name, name) for name in names or self.use]
        for name in chosen:
            if name not in self.names:
                raise SettingsError(
                    f"There is no model {name!r}. Choose from: {', '.join(self.names)}."
                )
        return in_order(chosen)

    def class_of(self, name: str) -> type[Scorer]:
        (name,) = self.chosen([name])
        return self.added.get(name) or built_in(name)

    def model_class(self, name: str) -> type[Model]:
        """Of any but the blend."""
        return cast(type[Model], self.class_of(name))

    def settings_of(self, name: str) -> Section:
        return validate(self.class_of(name).Settings, self.tables.get(name, {}), f"models.{name}.")


def in_order(names: Iterable[str]) -> list[str]:
    """A question that names no model goes to the first of these that can answer it.

    That is the blend, then a user's own models as given, then the built-in ones.
    """
    places = {name: 2 * place for place, name in enumerate(PATHS)}
    return sorted(dict.fromkeys(names), key=lambda name: places.get(name, 1))


def built_in(name: str) -> type[Scorer]:
    return cast(type[Scorer], resolve_name(PATHS[name]))


def load_model(path: str) -> type[Model]:
    if not re.fullmatch(r"\w+(\.\w+)*(?<!\.py):[\w.]+", path):
        raise SettingsError(
            f'Write your own model as "package.module:Class", as it is imported, not as {path!r}.'
        )
    try:
        found = resolve_name(path)
    except Exception as error:  # Importing runs the user's code.
        advice = " It must be installed, or on PYTHONPATH, wherever Twinbeat runs."
        raise SettingsError(
            f"Cannot load the model {path!r} ({type(error).__name__}: {error})."
            + advice * isinstance(error, ModuleNotFoundError)
        ) from error
    return _checked(found, repr(path))


def _checked(cls: object, label: str) -> type[Model]:
    if not (isinstance(cls, type) and issubclass(cls, Model)):
        raise SettingsError(f"{label} is not a subclass of `twinbeat.plugins.Model`.")
    if isabstract(cls):
        missing = ", ".join(f"`{method}`" for method in sorted(cls.__abstractmethods__))
        raise SettingsError(f"The model {label} must define {missing}.")
    name = getattr(cls, "name", "")
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", str(name)) or name in RESERVED:
        raise SettingsError(
            f"The model {label} needs a `name` of its own, of up to 40 small letters, digits, "
            f"hyphens and underscores. These are taken: {', '.join(RESERVED)}."
        )
    if not (isinstance(cls.Settings, type) and issubclass(cls.Settings, Section)):
        raise SettingsError(f"The `settings` of {label} must subclass `twinbeat.plugins.Section`.")
    places = cls.place is not Model.place
    for state, kind in ("fitted", cls.Fitted), ("placed", cls.Placed if places else None):
        if kind is Any:
            raise SettingsError(
                f"The model {label} does not say what its `{state}` state is. "
                f"Add the annotation `{state}: YourState` to the class."
            )
    return cls
