"""Child processes that are watched, are given time to stop, and never outlive their parent.

A child's standard input is a pipe from its parent. The system closes it however the parent ends,
so not even `kill -9` leaves a child behind.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Self

from twinbeat.core.errors import TwinbeatError

GRACE_SECONDS = 15
LOG_BYTES = 5_000_000


class ChildProcess:
    """Starts `python -m` with `words` at once. That module must call `end_with_parent`."""

    def __init__(
        self,
        name: str,
        words: Sequence[object],
        *,
        log: Path | None = None,
        grace: float = GRACE_SECONDS,
        env: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name, self.log, self.grace = name, log, grace
        self._rotate_log()
        with log.open("a") if log else nullcontext() as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", *map(str, words)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                cwd=cwd,
                pass_fds=pass_fds,
                # Ctrl-C then reaches only the parent, which stops its children in the right order.
                start_new_session=True,
            )

    def check(self) -> None:
        """Raises if the child has ended. Call it often, since it also bounds the log."""
        self._rotate_log()
        if (code := self.process.poll()) is not None:
            detail = f"; see {self.log}" if self.log else f", with code {code}"
            raise TwinbeatError(f"{self.name} has ended{detail}.")

    def stop(self) -> None:
        """Sends SIGTERM, waits at most `grace` seconds, and kills what is left of its group."""
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(self.grace)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _rotate_log(self) -> None:
        """Copied and emptied rather than renamed, because the child may be appending to it."""
        with suppress(OSError):  # A missing log or a full disk is no reason to stop the child.
            if self.log and self.log.stat().st_size > LOG_BYTES:
                shutil.copyfile(self.log, self.log.with_suffix(".old.log"))
                os.truncate(self.log, 0)


def end_with_parent(grace: float = GRACE_SECONDS) -> None:
    """When the parent has gone, this process gets SIGTERM, and after `grace` its group is killed.

    A process that leaves in time must take its own children along. Without grace, all die at once.
    """

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        if grace:
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(grace)
        os.killpg(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
