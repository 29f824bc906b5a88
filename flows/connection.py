"""Giving a flow a server to run on: the configured one, or one of the workspace's own."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from twinbeat.prefect_server.process import brief_server
from twinbeat.workspace import Workspace


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    if get_current_settings().api.url:
        yield
        return
    with brief_server(workspace) as server, temporary_settings({"api.url": server.api_url}):
        try:
            yield
        finally:
            flush()


def flush() -> None:
    """Task runs and logs travel in the background, and would be lost if the server stopped."""
    EventsWorker.drain_all()
    APILogWorker.drain_all()
