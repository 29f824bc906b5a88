"""What every part of the settings has in common."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from twinbeat.core.errors import SettingsError


class Section(BaseModel):
    """A table of `twinbeat.toml`. Unknown keys are errors, so that a misspelling is noticed."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


SectionT = TypeVar("SectionT", bound=Section)


def validate(section: type[SectionT], values: Mapping[str, Any], prefix: str = "") -> SectionT:
    try:
        return section.model_validate(values)
    except ValidationError as error:
        problems = (_describe(section, problem, prefix) for problem in error.errors())
        raise SettingsError(" ".join(problems)) from error


def _describe(section: type[Section], problem: Mapping[str, Any], prefix: str) -> str:
    key = prefix + ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        close = difflib.get_close_matches(problem["loc"][-1], _known_keys(section), n=1)
        return f"Unknown key `{key}`." + (f" Did you mean `{close[0]}`?" if close else "")
    message = problem["msg"].removeprefix("Value error, ")
    return f"`{key}`: {message}." if key else f"{message}."


def _known_keys(section: type[Section]) -> Iterable[str]:
    schema = section.model_json_schema()
    tables = (schema, *schema.get("$defs", {}).values())
    return sorted({key for table in tables for key in table.get("properties", {})})
