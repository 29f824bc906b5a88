"""The part of `twinbeat.toml` that says what data comes in, and what it means."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from twinbeat.core.schema import Section, validate
from twinbeat.data.event_types import EventTypes, PostRules
from twinbeat.data.kinds import Kind
from twinbeat.sources.op3_settings import Op3, with_op3_sources
from twinbeat.sources.source_settings import EventSource, ItemSource


class InputSettings(Section):
    kind: Kind = "clicks"
    events: list[EventSource] = Field(min_length=1)
    items: list[ItemSource] = []
    op3: Op3 | None = None
    types: dict[str, float] = {}
    consumed: list[str] | None = None
    target: list[str] | None = None
    pretrained: dict[str, Annotated[str, Field(min_length=1)]] = {}
    """For a text or image column, its encoder: a name on the hub, or a folder."""
    window: int = Field(5_000_000, ge=1_000)
    """How many of the newest events the models learn from."""

    @model_validator(mode="before")
    @classmethod
    def _add_op3_sources(cls, values: Any) -> Any:
        return with_op3_sources(values)

    @model_validator(mode="after")
    def _check_source_names(self) -> Self:
        for role, sources in (("events", self.events), ("items", self.items)):
            if len({source.name for source in sources}) < len(sources):
                raise ValueError(f"give each [[{role}]] source a `name` of its own")
        return self

    @model_validator(mode="after")
    def _check_pretrained(self) -> Self:
        suitable = [name for name, type_ in self.column_types.items() if type_ in ("text", "image")]
        for column in self.pretrained:
            if column not in suitable:
                raise ValueError(
                    f"`pretrained.{column}` must be a text or image column in the `columns` of "
                    f"[[items]]; those are: {', '.join(suitable) or 'none'}"
                )
        return self

    @model_validator(mode="after")
    def _check_types(self) -> Self:
        self.event_types()
        return self

    def event_types(self) -> EventTypes:
        return validate(EventTypes, self.model_dump(include={"types", "consumed", "target"}))

    def posts(self) -> PostRules:
        timed = any(source.time for source in self.events)
        return PostRules(self.event_types(), timed, any(source.ordered for source in self.events))

    @property
    def column_types(self) -> dict[str, str]:
        return {name: type_ for source in self.items for name, type_ in source.columns.items()}
