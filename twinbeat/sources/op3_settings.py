"""The `[op3]` table of `twinbeat.toml`, and the sources that it stands for."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from twinbeat.core.intervals import Interval
from twinbeat.core.schema import Section
from twinbeat.sources.op3_errors import Op3Error
from twinbeat.sources.source_settings import EventSource, ItemSource

FOLDER = ".twinbeat/op3"
DOWNLOADS = f"{FOLDER}/downloads.parquet"
CATALOGUE = f"{FOLDER}/shows.parquet"
SHOW_UUID = "[0-9a-f]{32}"
PODCAST_GUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")


def _show_id(text: str) -> str:
    """Only what passes here goes into a URL or a file name."""
    show = text.strip().lower()
    if not re.fullmatch(f"{SHOW_UUID}|{PODCAST_GUID}", show):
        raise ValueError("a show is an OP3 UUID (32 hex digits) or a podcast GUID (8-4-4-4-12)")
    return show


class Op3(Section):
    shows: list[Annotated[str, AfterValidator(_show_id)]] = Field(default_factory=list)
    shows_file: str | None = None
    """One show to a line, relative to the workspace."""
    every: Interval = timedelta(days=1)
    token_block: str | None = Field(None, pattern=r"^[a-z0-9-]+$")
    """The Prefect Secret block that holds the token. By default, it is in the environment."""
    url: str = "https://op3.dev"

    @field_validator("url")
    @classmethod
    def _keeps_token_private(cls, url: str) -> str:
        parts = urlsplit(url)
        is_private = parts.scheme == "https" or (
            parts.scheme == "http" and parts.hostname in _LOOPBACK
        )
        if not (is_private and parts.hostname and parts.port != 0) or re.search(r"[@?#\s]", url):
            raise ValueError("give an https address with no login or query; http is for loopback")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _lists_shows(self) -> Self:
        if not (self.shows or self.shows_file):
            raise ValueError("list `shows`, or name a `shows_file`")
        return self

    def listed_shows(self, root: Path) -> list[str]:
        listed = _read_shows(root / Path(self.shows_file).expanduser()) if self.shows_file else []
        return list(dict.fromkeys([*self.shows, *listed]))


def _read_shows(file: Path) -> list[str]:
    try:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise Op3Error(f"Cannot read `op3.shows_file` as UTF-8 text: {error}.") from None
    shows = []
    for number, line in enumerate(lines, 1):
        if entry := line.partition("#")[0].strip():
            try:
                shows.append(_show_id(entry))
            except ValueError as error:
                raise Op3Error(f"Correct line {number} of {file.name}: {error}.") from None
    if not shows:
        raise Op3Error(f"{file.name} lists no shows. Put one on each line.")
    return shows


def with_op3_sources(settings: Any) -> Any:
    """Settings as written, plus the two sources that a poll fills."""
    if not isinstance(settings, dict) or settings.get("op3") is None:
        return settings
    events, items = settings.get("events", []), settings.get("items", [])
    if not (isinstance(events, list) and isinstance(items, list)):
        return settings
    downloads = EventSource(
        name="op3", path=DOWNLOADS, user="app", item="show", value="downloads", snapshot=True
    )
    shows = ItemSource(
        name="op3",
        path=CATALOGUE,
        item="show",
        title="title",
        columns={"title": "text", "episode_dates": "tags"},
    )
    defaults = {} if events else {"kind": "counts"}
    return defaults | settings | {"events": [*events, downloads], "items": [*items, shows]}
