"""The statements in sql/."""

from functools import cache
from pathlib import Path

SQL_FOLDER = Path(__file__).parent.parent / "sql"


@cache
def statement(name: str) -> str:
    """The text of sql/NAME.sql."""
    return (SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")
