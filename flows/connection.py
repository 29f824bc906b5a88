"""Giving a flow a server to run on: that of `twinbeat up`, the configured one, or a brief one."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import FlowRunContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings

from twinbeat.core.errors import SettingsError, TwinbeatError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.persistent import standing_api_url
from twinbeat.tasks.prefect_server.process import brief_server
from twinbeat.tasks.prefect_server.proxy import unproxied


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    if FlowRunContext.get():  # A subflow stays with its parent.
        yield
    elif api_url := standing_api_url(workspace):
        with own_server(workspace, api_url):
            yield
    elif get_current_settings().api.url:
        yield
    else:
        with brief_server(workspace) as server, own_server(workspace, server.api_url):
            yield


@contextmanager
def own_server(workspace: Workspace, api_url: str) -> Iterator[None]:
    storage = workspace.prefect_home / "storage"
    with (
        unproxied(api_url),
        temporary_settings({"api.url": api_url, "results.local_storage_path": storage}),
    ):
        try:
            yield
        finally:
            flush()


def configured_server() -> str:
    """The address of the server that Prefect's settings name, once it has answered."""
    if not (api_url := get_current_settings().api.url):
        raise SettingsError(
            "No Prefect server is configured. Set PREFECT_API_URL, "
            "or use `twinbeat up`, which brings its own."
        )
    shown = api_url
    try:
        shown = str(httpx.URL(api_url).copy_with(userinfo=b""))
        with temporary_settings({"client.max_retries": 0}), get_client(sync_client=True) as client:
            client.read_work_pools(limit=1)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise TwinbeatError(
            f"No Prefect API answers at {shown} ({type(error).__name__}). Check that the server "
            "is running, that PREFECT_API_URL ends in /api, and any key that it needs."
        ) from error
    return shown


@contextmanager
def server_client() -> Iterator[SyncPrefectClient]:
    try:
        with get_client(sync_client=True) as client:
            yield client
    except (httpx.HTTPError, ObjectNotFound) as error:
        raise TwinbeatError(f"A request to the Prefect server failed: {error}") from error


def flush() -> None:
    """Task runs and logs travel in the background, and would be lost if the server stopped."""
    EventsWorker.drain_all()
    APILogWorker.drain_all()
