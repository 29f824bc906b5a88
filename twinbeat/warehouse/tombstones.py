"""Recognising forgotten users without keeping their ids."""

import hashlib
import json
from dataclasses import dataclass

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.records import MALFORMED_ROW
from twinbeat.warehouse.connection import Connection, connect, run, scalar

_SESSION = "\0"
"""Put before a session's id, so that its tombstone is not that of a user."""


@dataclass(frozen=True)
class Tombstones:
    salt: str
    ids: frozenset[str]
    """The digests of the ids."""
    spellings: frozenset[str]
    """The same, and those of the ids as CSV and JSON escape them."""
    lengths: frozenset[int]

    @staticmethod
    def read(db: Connection) -> "Tombstones":
        stones = run(db, "forget/tombstones")
        columns = stones.filter("exact")["digest"], stones["digest"], stones["length"]
        return Tombstones(scalar(db, "forget/salt"), *map(frozenset, columns))

    def digest(self, text: str) -> str:
        return hashlib.sha256((self.salt + text).encode(errors="surrogatepass")).hexdigest()

    def cover(self, users: pl.Series) -> pl.Series:
        """Which of these ids are forgotten."""
        suspects = users.filter(users.str.len_chars().is_in(self.lengths)).unique()
        forgotten = [user for user in suspects if self.digest(user) in self.ids]
        return users.is_in(forgotten).fill_null(False)

    def mark(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds whether a row `mentions` a forgotten id in its raw text, and whether it is `theirs`.

        A mention alone does not do if the row names another user, since user 7 is not item 7.
        """
        texts = rows["raw"].drop_nulls().unique()
        mentions = pl.col("raw").is_in(list(filter(self.are_in, texts))).fill_null(False)
        ownerless = pl.col("user").is_null() | pl.col("fault").eq_missing(MALFORMED_ROW)
        theirs = (mentions & ownerless) | self.cover(rows["user"])
        return rows.with_columns(mentions=mentions, theirs=theirs)

    def cover_events(self, events: pl.DataFrame) -> pl.Series:
        """Which are a forgotten user's, or anonymous in one of their sessions."""
        return self.cover(events["user"]) | self._cover_visits(events)

    def _cover_visits(self, rows: pl.DataFrame) -> pl.Series:
        visits = pl.when(pl.col("user").is_null()).then(_SESSION + pl.col("session"))
        return self.cover(rows.select(visits).to_series())

    def hide(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A file's events, with those of forgotten users filtered out and no trace of their ids."""
        if not self.ids:
            return rows
        return (
            self.mark(rows)
            .with_columns(theirs=pl.col("theirs") | self._cover_visits(rows))
            .with_columns(
                pl.when(~pl.col("theirs") & ~pl.col("mentions")).then(pl.col("user", "raw")),
                filtered=pl.col("filtered") | pl.col("theirs"),
                fault=pl.when(~pl.col("theirs")).then("fault"),
            )
            .drop("mentions", "theirs")
        )

    def are_in(self, text: str) -> bool:
        """As a whole word, so that 7 is not found in 17."""
        edges = {-1, len(text), *(at for at, letter in enumerate(text) if not letter.isalnum())}
        return any(
            self.digest(text[before + 1 : before + 1 + length]) in self.spellings
            for before in edges
            for length in self.lengths
            if before + 1 + length in edges
        )


def add_tombstone(workspace: BaseWorkspace, user: str) -> bool:
    """Keep the user out of all that is read from now on. Returns False if that was so already."""
    if not user.strip():
        raise SettingsError("The user's id is blank. Give it as the source files have it.")
    quoted = (json.dumps(user, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False))
    spellings = {user, user.replace('"', '""'), *quoted}
    with connect(workspace) as db:
        stones = Tombstones.read(db)
        _save(db, [(stones.digest(text), len(text), text == user) for text in spellings])
    return stones.digest(user) not in stones.ids


def tombstone_sessions(db: Connection, stones: Tombstones, sessions: pl.Series) -> None:
    """Keep out the anonymous rows of these sessions, as from before their user signed in."""
    if marked := [_SESSION + session for session in sessions]:
        _save(db, [(stones.digest(text), len(text), True) for text in marked])


def _save(db: Connection, rows: list[tuple[str, int, bool]]) -> None:
    run(
        db,
        "forget/add_tombstone",
        added=pl.DataFrame(rows, ["digest", "length", "exact"], orient="row"),
    )
