"""What every part of the settings has in common."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Kind = Literal["clicks", "ratings", "counts"]


class Section(BaseModel):
    """A table of `twinbeat.toml`. Unknown keys are errors, so that a misspelling is noticed."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
