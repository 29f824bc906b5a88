"""What polls leave in the workspace: a record for each show, and two tables made from them."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

import polars as pl
from pydantic import AwareDatetime, BaseModel, ValidationError

from twinbeat.core.storage import replacing
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.op3.client import Show
from twinbeat.sources.op3_settings import CATALOGUE, DOWNLOADS, FOLDER

RETRY_AFTER = timedelta(hours=1)

Stored = TypeVar("Stored", bound=BaseModel)


class Record(BaseModel):
    tried_at: AwareDatetime
    problem: str | None = None
    unknown: bool = False
    show: Show | None = None
    """The last good reading."""

    def lasts(self, every: timedelta) -> timedelta:
        return min(every, RETRY_AFTER) if self.problem and not self.unknown else every


class Setback(BaseModel):
    """Why the last poll stopped."""

    at: AwareDatetime
    reason: str
    access: str
    """Changes with the address or the token, and is too short to give the token away."""


class Store:
    def __init__(self, workspace: BaseWorkspace) -> None:
        self._root = workspace.root
        self._records = workspace.root / FOLDER / "shows"
        self._setback = workspace.root / FOLDER / "setback.json"

    def records(self, shows: list[str]) -> dict[str, Record]:
        found = {show: _load(Record, self._records / f"{show}.json") for show in shows}
        return {show: record for show, record in found.items() if record}

    def save(self, show: str, record: Record) -> None:
        _save(record, self._records / f"{show}.json")

    def setback(self) -> Setback | None:
        return _load(Setback, self._setback)

    def mark(self, setback: Setback | None) -> None:
        if setback:
            _save(setback, self._setback)
        else:
            self._setback.unlink(missing_ok=True)

    @property
    def has_tables(self) -> bool:
        return (self._root / DOWNLOADS).exists()

    def write_tables(self, records: dict[str, Record]) -> None:
        """A show that is listed by both its ids counts once. With no reading, nothing changes."""
        ordered = sorted(records.values(), key=lambda record: (not record.problem, record.tried_at))
        latest = {record.show.uuid: record.show for record in ordered if record.show}
        shows = [latest[uuid] for uuid in sorted(latest)]
        if not shows:
            return
        catalogue = [(s.uuid, s.title, list(map(str, s.episode_dates))) for s in shows]
        downloads = [(s.uuid, *app) for s in shows for app in sorted(s.downloads.items())]
        text = pl.String()
        self._write(CATALOGUE, catalogue, show=text, title=text, episode_dates=pl.List(text))
        self._write(DOWNLOADS, downloads, show=text, app=text, downloads=pl.Int64())

    def _write(self, name: str, rows: Sequence[object], **schema: pl.DataType) -> None:
        table, file = pl.DataFrame(rows, schema, orient="row"), self._root / name
        with suppress(FileNotFoundError, pl.exceptions.PolarsError):
            if table.equals(pl.read_parquet(file.read_bytes())):
                return
        with replacing(file) as scratch:
            table.write_parquet(scratch)


def _load(kind: type[Stored], file: Path) -> Stored | None:
    """What is damaged is only asked for again."""
    with suppress(FileNotFoundError, ValidationError):
        return kind.model_validate_json(file.read_bytes())
    return None


def _save(content: BaseModel, file: Path) -> None:
    with replacing(file) as scratch:
        scratch.write_text(content.model_dump_json(), encoding="utf-8")
