"""`twinbeat.toml`, validated."""

import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import Section, validate
from twinbeat.pipeline.analysis_settings import AnalysisSettings
from twinbeat.pipeline.cadence import Cadence
from twinbeat.pipeline.registry import PATHS, Registry
from twinbeat.ranking.rules import Rules
from twinbeat.sources.input_settings import InputSettings


class Keep(Section):
    releases: int = Field(5, ge=2)
    retrains: int = Field(3, ge=1)


class Settings(InputSettings):
    seed: int = Field(0, ge=0, lt=2**31)
    scheduler: str | None = None
    """The address of a Dask scheduler, whose workers see the workspace at the same path."""
    use: list[str] = Field(default_factory=lambda: list(PATHS), min_length=1)
    """As written, with a user's own models by their paths. `registry.use` has the names."""
    models: dict[str, dict[str, Any]] = {}
    lists: Rules = Rules()
    keep: Keep = Keep()
    cadence: Cadence = Cadence()
    analysis: AnalysisSettings = AnalysisSettings()

    @model_validator(mode="after")
    def _check_models(self) -> Self:
        self.registry.chosen(self.cadence.models)
        return self

    @model_validator(mode="after")
    def _check_scheduler(self) -> Self:
        address = r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}"
        if self.scheduler is not None and not re.fullmatch(address, self.scheduler):
            raise ValueError('`scheduler` must be a host and a port, such as "tcp://10.0.0.5:8786"')
        return self

    @model_validator(mode="after")
    def _check_category(self) -> Self:
        self.lists.category_column(self.column_types)
        return self

    @cached_property
    def registry(self) -> Registry:
        tables = dict(self.models)
        if self.analysis.chosen:
            tables["c5"] = self.analysis.chosen.model_dump() | tables.get("c5", {})
        return Registry.of(self.use, tables, self.seed)

    def analysis_with(self, users: str | None, **options: object) -> AnalysisSettings:
        """`[analysis]` under one run's options; None leaves a setting as it is."""
        given = {key: option for key, option in options.items() if option is not None}
        if users:
            given["users"] = {"path": users}
        return validate(AnalysisSettings, dict(self.analysis) | given, "analysis.")


def load_settings(file: Path) -> Settings:
    try:
        return validate(Settings, tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except FileNotFoundError:
        raise SettingsError(
            f"{file.parent} has no {file.name}. Start with `twinbeat init --events PATH`, "
            "or name the workspace with -w."
        ) from None
    except UnicodeDecodeError:
        raise SettingsError(f"{file} is not UTF-8, as TOML must be. Save it as UTF-8.") from None
    except (SettingsError, tomllib.TOMLDecodeError) as error:
        raise SettingsError(f"{file}: {error}") from error
