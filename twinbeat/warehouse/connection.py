"""Short connections to the warehouse, and the ways to run a statement on one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import duckdb
import polars as pl

from twinbeat.core.errors import DamagedError
from twinbeat.core.sql import SQL_FOLDER, statement
from twinbeat.sources.base_workspace import BaseWorkspace

Connection: TypeAlias = duckdb.DuckDBPyConnection
STREAMED_ROWS = 2_000_000
_OF_THE_FILE = (
    duckdb.IOException,
    duckdb.SerializationException,
    duckdb.FatalException,
    duckdb.InternalException,
    duckdb.TransactionException,  # A commit that finds the disk full.
)


@contextmanager
def connect(workspace: BaseWorkspace) -> Iterator[Connection]:
    """DuckDB admits one process at a time, so others wait here. Do slow work outside."""
    workspace.state.mkdir(parents=True, exist_ok=True)
    with workspace.lock("warehouse"), _naming_damage(workspace), opened(workspace) as db:
        run(db, "warehouse/use_utc")
        _migrate(db, workspace)
        yield db


@contextmanager
def transaction(db: Connection) -> Iterator[None]:
    db.begin()
    try:
        yield
    except BaseException:
        db.rollback()
        raise
    db.commit()


def run(db: Connection, name: str, /, **arguments: object) -> pl.DataFrame:
    """The result of sql/NAME.sql. A frame is passed as a table, anything else as a parameter."""
    tables = {key: value for key, value in arguments.items() if isinstance(value, pl.DataFrame)}
    parameters = {key: value for key, value in arguments.items() if key not in tables}
    for key, table in tables.items():
        db.register(key, table.to_arrow(compat_level=pl.CompatLevel.newest()))  # No copy of text.
    relation = db.sql(statement(name), params=parameters)
    result = pl.DataFrame(None if relation is None else relation.to_arrow_table())
    for key in tables:
        db.unregister(key)
    return result


def stream(db: Connection, name: str, /, **parameters: object) -> Iterator[pl.DataFrame]:
    """As `run`, a part of the result at a time."""
    batches = db.sql(statement(name), params=parameters).to_arrow_reader(STREAMED_ROWS)
    return map(pl.DataFrame, batches)


def scalar(db: Connection, name: str, /, **arguments: object) -> Any:
    return run(db, name, **arguments).item()


def advance_revision(db: Connection, serials_used: int = 0) -> None:
    """Call in every transaction that changes what a snapshot would hold."""
    run(db, "warehouse/advance", serials_used=serials_used)


def opened(workspace: BaseWorkspace) -> Connection:
    """The caller holds the warehouse lock."""
    with _naming_damage(workspace):
        return duckdb.connect(workspace.warehouse, config={"autoinstall_known_extensions": False})


@contextmanager
def _naming_damage(workspace: BaseWorkspace) -> Iterator[None]:
    """A damaged block is noticed only when a statement reads it."""
    try:
        yield
    except duckdb.Error as error:
        # One that is met while rows are fetched has lost its class.
        if not isinstance(error, _OF_THE_FILE) and type(error) is not duckdb.Error:
            raise
        raise DamagedError(
            f"Cannot use {workspace.warehouse}. Close any program that has it open, and check that "
            "the disk has room. If it is damaged, restore .twinbeat from a backup; with none, move "
            ".twinbeat aside and run `twinbeat run`, which loses what was posted and whom you "
            f"forgot. DuckDB says: {error}"
        ) from error


def _migrate(db: Connection, workspace: BaseWorkspace) -> None:
    migrations = sorted(path.stem for path in (SQL_FOLDER / "migrations").glob("*.sql"))
    found = scalar(db, "warehouse/format") if scalar(db, "warehouse/has_format") else 0
    if found > len(migrations):
        raise DamagedError(
            f"{workspace.warehouse} has format {found}, and this Twinbeat knows formats up to "
            f"{len(migrations)}. Upgrade Twinbeat."
        )
    for version, name in enumerate(migrations[found:], start=found + 1):
        with transaction(db):
            db.execute(statement(f"migrations/{name}"))
            run(db, "warehouse/set_format", version=version)
