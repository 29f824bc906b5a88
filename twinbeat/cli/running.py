"""Running flows from a command: quietly, with progress bars, on at most one server."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from twinbeat.cli.inspect import warn_of_trouble
from twinbeat.cli.output import complain
from twinbeat.core import progress
from twinbeat.core.errors import GateError
from twinbeat.pipeline.workspace import Workspace


def prepare_prefect(folder: Path) -> Workspace:
    """Before its import: Prefect is to be quiet, read the user's profile, and write only here."""
    workspace = Workspace.at(folder)
    workspace.checked()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    if "PREFECT_HOME" not in os.environ:
        workspace.prefect_home.mkdir(parents=True, exist_ok=True)
        os.environ["PREFECT_HOME"] = str(workspace.prefect_home)
        os.environ.setdefault("PREFECT_PROFILES_PATH", str(Path.home() / ".prefect/profiles.toml"))
    return workspace


@contextmanager
def flows_for(folder: Path) -> Iterator[ModuleType]:
    """`twinbeat.flows`, imported while the workspace's server boots."""
    from twinbeat.tasks.prefect_server.persistent import standing_api_url
    from twinbeat.tasks.prefect_server.process import brief_server

    workspace = prepare_prefect(folder)
    with ExitStack() as stack:
        stack.enter_context(progress.shown())
        stack.enter_context(_warnings_shown())
        with progress.step("Start Prefect"):
            booting = not (os.environ.get("PREFECT_API_URL") or standing_api_url(workspace))
            if booting:
                stack.enter_context(brief_server(workspace))
            flows = import_module("twinbeat.flows")
            if booting:
                import_module("great_expectations")
            stack.enter_context(flows.connection.connected(workspace))
        try:
            yield flows
        except GateError:
            warn_of_trouble(folder)  # A refused file is often why a later gate refuses.
            raise


class _Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain(f"Warning: {record.getMessage()}")


@contextmanager
def _warnings_shown() -> Iterator[None]:
    """Prefect's console handler is silenced, and it would take our warnings with it."""
    logger, handler = logging.getLogger("twinbeat"), _Complaints(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
