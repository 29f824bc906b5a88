"""A folder with a `twinbeat.toml`, and the state that is kept beside it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

from twinbeat.sources.base_workspace import BaseWorkspace

if TYPE_CHECKING:
    from twinbeat.pipeline.settings import Settings


class Workspace(BaseWorkspace):
    """Each run makes its own, so all its steps see the same settings, on any worker."""

    @cached_property
    def settings(self) -> Settings:
        from twinbeat.pipeline.settings import load_settings  # Queries do without.

        return load_settings(self.settings_file)

    def checked(self) -> Self:
        """Reads the settings now, so that a mistake in them is told before any work is done."""
        _ = self.settings
        return self

    def reopened(self) -> Self:
        """For a process that outlives a run: the same folder, with its settings as they are now."""
        return type(self)(self.root)
