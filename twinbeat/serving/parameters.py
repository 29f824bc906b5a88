"""The query parameters of the reads: how they are parsed, and how OpenAPI describes them.

Values stay text here. `Recommender` validates them, as it does for Python and the command line.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import Section
from twinbeat.pipeline.registry import PATHS
from twinbeat.ranking.options import ForYouOptions, SimilarOptions

TEXT = {"type": "string"}
MEANINGS = {
    "item": "An item's id, exactly as written in the data.",
    "user": "A user's id. An unknown user is no error.",
    "model": "By default the blend, or else the first live model that can answer.",
    "k": "The length of the list.",
    "offset": "Places to skip.",
    "exclude": "Items to leave out.",
    "where": "Conditions on catalogue columns, such as `category=home` or `price<=50`.",
    "mode": "What is taken next, or items of the same kind.",
    "viewed": "Items just seen, oldest first.",
    "liked": "Categories whose items come first.",
    "explain": "Add the terms that sum to the value.",
}


class ValueOptions(Section):
    explain: bool = False


@dataclass(frozen=True)
class Question:
    options: type[Section]
    required: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()

    @cached_property
    def schemas(self) -> dict[str, dict[str, Any]]:
        options = self.options.model_json_schema()["properties"]
        return {
            **dict.fromkeys(self.required + self.optional, TEXT),
            "model": TEXT | {"examples": list(PATHS)},
            **{n: s | {"items": TEXT} if "items" in s else s for n, s in options.items()},
        }

    def description(self) -> dict[str, Any]:
        parameters = [
            {
                "name": name,
                "in": "query",
                "required": name in self.required,
                "description": MEANINGS[name],
                "schema": schema,
            }
            for name, schema in self.schemas.items()
        ]
        return {"parameters": parameters}

    def parse(self, query: bytes) -> dict[str, Any]:
        try:
            pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
        except UnicodeDecodeError:
            raise SettingsError("Write the query as percent-encoded UTF-8.") from None
        given: dict[str, Any] = {}
        for name, value in pairs:
            if name not in self.schemas:
                raise SettingsError(
                    f"Unknown parameter `{name:.80}`. Choose from: {', '.join(self.schemas)}."
                )
            if "items" in self.schemas[name]:
                given.setdefault(name, []).append(value)
            elif name in given:
                raise SettingsError(f"Give the parameter `{name}` only once.")
            else:
                given[name] = value
        for name in self.required:
            if name not in given:
                raise SettingsError(f"The parameter `{name}` is required.")
        return given


SIMILAR = Question(SimilarOptions, required=("item",))
FOR_YOU = Question(ForYouOptions, optional=("user",))
VALUE = Question(ValueOptions, required=("user", "item"))
