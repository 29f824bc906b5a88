"""What a server answers from: the live release, with whatever was posted since laid over it."""

import logging
import time
import zlib
from asyncio import get_running_loop
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import filterfalse
from threading import Event, Lock, Thread
from typing import NamedTuple, Self

from starlette.types import ASGIApp, Receive, Scope, Send

from twinbeat.core.errors import NotFoundError, TwinbeatError
from twinbeat.core.rows import UNKNOWN
from twinbeat.pipeline.releases.live import live_name, open_live
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.stored import WIDTH
from twinbeat.serving.overlay import Overlay
from twinbeat.serving.posted_events import PostedEvents
from twinbeat.serving.roster import Roster
from twinbeat.warehouse.inbox import segments
from twinbeat.warehouse.inbox.segments import Batch, Item, Segments
from twinbeat.warehouse.inbox.tail import Tail

POLL_SECONDS = 0.05
REOPEN_SECONDS = 30
"""How soon a release that could not be opened is tried again."""
PATIENCE_SECONDS = 10
"""How long a worker that has opened a release waits for the others, to switch together."""

logger = logging.getLogger(__name__)


class _Opened(NamedTuple):
    overlay: Overlay
    at: float


class Live:
    """A thread follows the releases and the inbox.

    A reader waits only for what another worker has already shown to a client: see `is_behind`.
    """

    def __init__(self, workspace: Workspace, roster: Roster | None = None) -> None:
        self.workspace, self._roster = workspace, roster or Roster.alone()
        self._changes_seen = 0
        self._next: _Opened | None = None
        self._tail = Tail(Segments(workspace.inbox))
        self._overlay: Overlay | None = None
        self._purge = ""
        self._current: Recommender | None = None
        self._tried: tuple[str | None, float] = None, 0.0
        self._writing, self._stopping = Lock(), Event()
        self._thread = Thread(target=self._follow, name="twinbeat-live", daemon=True)

    def __enter__(self) -> Self:
        self._look()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def current(self) -> Recommender:
        """It goes on answering from one release, whatever is published later."""
        if (current := self._current) is None:
            raise NotFoundError("No release is live yet. Make one with `twinbeat run`.")
        return current

    def is_behind(self) -> bool:
        """Whether another worker has stored a write, or switched release, since the last look."""
        return self._roster.changes_elsewhere() != self._changes_seen

    def catch_up(self) -> None:
        if self.is_behind():  # An earlier request may have seen to it.
            _succeeds(self._follow_others)

    def post(self, batch: Batch) -> int:
        """Returns how many rows were new, once they are on disk and in `current()`."""
        with self._writing:
            stored = self._tail.append(batch)
            self._amend(self._overlay)
            self._roster.own.changes += 1
        return stored

    def withdraw(self, items: list[str]) -> int:
        with self._writing:
            self._tail.catch_up()
            if (unknown := next(filterfalse(self._knows, items), None)) is not None:
                raise NotFoundError(f"Item {unknown!r:.200} not found. Ids are matched exactly.")
        return self.post(Batch(at=time.time(), withdrawn=list(dict.fromkeys(items))))

    def _knows(self, item: str) -> bool:
        in_release = self._current and self._current.lookups.items.find(item) != UNKNOWN
        return in_release or self._tail.mentions(item)

    def _follow(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            self._look()

    def _look(self) -> None:
        for follow in (self._follow_release, self._follow_others):
            if not _succeeds(follow):
                self._stopping.wait(1)

    def _follow_others(self) -> None:
        with self._writing:
            changes = self._roster.changes_elsewhere()
            try:
                if self._next and self._others_are_ready(self._next.at):
                    self._switch_to(self._next.overlay)
                else:
                    self._tail.catch_up()
                    self._amend(self._overlay)
            finally:  # After a failure it is for the thread to try again, not for every reader.
                self._changes_seen = changes

    def _others_are_ready(self, since: float) -> bool:
        if not self._overlay or time.monotonic() > since + PATIENCE_SECONDS:
            return True
        return all(slot.tried == self._roster.own.tried for slot in self._roster.others_serving())

    def _follow_release(self) -> None:
        name = live_name(self.workspace)
        served = self._overlay.released.release if self._overlay else None
        # `forget` deletes releases that it cannot replace, and they must not live on in memory.
        deleted = served is not None and not (self.workspace.releases / served).exists()
        waiting = name == self._tried[0] and time.monotonic() < self._tried[1] + REOPEN_SECONDS
        if not deleted and name == served:  # LIVE may have come back before the switch was made.
            self._tried = None, 0.0
            self._offer(None, name)
            return
        if not deleted and waiting:
            return
        self._tried = name, time.monotonic()
        overlay = None
        try:
            overlay = self._open()
        except (TwinbeatError, OSError) as error:
            logger.warning("Cannot open release %s: %s", name, error)
        finally:
            self._offer(overlay, name)
            if deleted:
                with self._writing:
                    self._switch_to(overlay)

    def _offer(self, overlay: Overlay | None, name: str | None) -> None:
        with self._writing:
            self._next = _Opened(overlay, time.monotonic()) if overlay else None
            self._roster.own.tried = zlib.crc32(repr(name).encode())

    def _open(self) -> Overlay:
        released = open_live(self.workspace)
        release = Release(self.workspace.releases / released.release)
        overlay = Overlay(released, release.manifest, PostedEvents.after(release, self.workspace))
        _warm(overlay.afresh())
        return overlay

    def _switch_to(self, overlay: Overlay | None) -> None:
        """The others hear of it first, so that no client sees the old release after the new."""
        self._next = None
        self._roster.own.changes += 1
        self._tail.catch_up()
        self._amend(overlay)
        self._tail.let_go(overlay.manifest.inbox if overlay else 0)

    def _amend(self, overlay: Overlay | None) -> None:
        if overlay:
            if self._purge != self._tail.forgotten.purge:
                overlay = overlay.afresh()
            batches, overlay.place = self._tail.batches_after(overlay.place)
            for batch in batches:
                overlay.add(batch)
        self._current = overlay.amended() if overlay else None
        self._overlay, self._purge = overlay, self._tail.forgotten.purge


class UpToDate:
    """Holds a request until this worker knows all that the others have shown to clients."""

    def __init__(self, app: ASGIApp, live: Live) -> None:
        self.app, self._live = app, live
        self._thread = ThreadPoolExecutor(1, "catch-up")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and self._live.is_behind():
            await get_running_loop().run_in_executor(self._thread, self._live.catch_up)
        await self.app(scope, receive, send)


def _succeeds(follow: Callable[[], None]) -> bool:
    try:
        follow()
    except Exception:
        logger.exception("Cannot bring the server up to date; it answers as before")
        return False
    return True


def _warm(rehearsal: Overlay) -> None:
    """Load the kernels and indexes that the first reads and posts would otherwise wait for."""
    lookups = rehearsal.released.lookups
    item = lookups.items[int(next(iter(lookups.inventory.fillers), 0))]
    user = lookups.users[0] if len(lookups.users) else ""
    posted = segments.Event(user, item, None, None, None, 0, 1.0, 0)
    rehearsal.add(Batch(at=0, items=[Item(item)], events=[posted]))
    for recommender in (rehearsal.released, rehearsal.amended()):
        with suppress(TwinbeatError):
            recommender.similar(item, WIDTH + 1)  # Past the stored ones, so the models are asked.
            recommender.recommend(user, viewed=[item])
            recommender.predict(user, item)
