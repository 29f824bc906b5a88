"""Collecting what the steps of a run report, for its artifact."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pydantic import BaseModel

_open: ContextVar[tuple[list[BaseModel], ...]] = ContextVar("journals", default=())


@contextmanager
def journal() -> Iterator[list[BaseModel]]:
    """A parent flow's journal also gets what its subflows note."""
    reports: list[BaseModel] = []
    token = _open.set((*_open.get(), reports))
    try:
        yield reports
    finally:
        _open.reset(token)


def note(report: object) -> None:
    if isinstance(report, BaseModel):
        for reports in _open.get():
            reports.append(report)
