"""The processes that serve one socket, as their parent sees them."""

import logging
import os
import socket
from typing import Self

from twinbeat.core.errors import SettingsError, TwinbeatError
from twinbeat.core.processes import ChildProcess
from twinbeat.core.threads import POOL_VARIABLES, thread_count
from twinbeat.pipeline.workspace import Workspace
from twinbeat.serving.roster import Stage, new_roster, slots_in

MOST_WORKERS = 64
MOST_BY_DEFAULT = 8

logger = logging.getLogger(__name__)


class Workers:
    """By default one for each core. They end with this process, however that ends."""

    def __init__(
        self, workspace: Workspace, listener: socket.socket, count: int | None = None
    ) -> None:
        self.count = min(thread_count(), MOST_BY_DEFAULT) if count is None else count
        if not 1 <= self.count <= MOST_WORKERS:
            raise SettingsError(f"A server has 1 to {MOST_WORKERS} workers, not {self.count}.")
        self._workspace, self._listener = workspace, listener
        self._children: list[ChildProcess] = []

    def __enter__(self) -> Self:
        self._roster = new_roster(self.count)
        self._slots = slots_in(self._roster)
        try:
            self._children.extend(map(self._start, range(self.count)))
        except OSError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:  # So that they finish their requests side by side.
            child.process.terminate()
        for child in self._children:
            child.stop()
        os.close(self._roster)

    def ready(self) -> bool:
        return all(slot.stage == Stage.SERVING for slot in self._slots)

    def check(self) -> None:
        """Replaces a worker that has ended. Raises if one cannot start, and none stands in."""
        for number, (child, slot) in enumerate(zip(self._children, self._slots, strict=True)):
            try:
                child.check()
            except TwinbeatError as error:
                serving = any(each.stage == Stage.SERVING for each in self._slots)
                if slot.stage == Stage.STARTING or not serving:
                    raise TwinbeatError(f"{error} It had not begun to serve.") from None
                logger.warning("%s Another takes its place.", error)
                slot.stage = Stage.RESTARTING
                child.stop()
                self._children[number] = self._start(number)

    def _start(self, number: int) -> ChildProcess:
        shared = [self._listener.fileno(), self._roster]
        return ChildProcess(
            f"Worker {number} of the HTTP server",
            ["twinbeat.serving", self._workspace.root, *shared, number],
            env=os.environ | dict.fromkeys(POOL_VARIABLES, "1"),
            pass_fds=shared,
        )
