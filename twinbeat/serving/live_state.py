"""What a server answers from: the live release, with whatever was posted since laid over it."""

import logging
import time
from contextlib import suppress
from itertools import filterfalse
from threading import Event, Lock, Thread
from typing import Self

from twinbeat.core.errors import NotFoundError, TwinbeatError
from twinbeat.core.rows import UNKNOWN
from twinbeat.pipeline.releases.live import live_name, open_live
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.recommender import Recommender
from twinbeat.serving.overlay import Overlay
from twinbeat.serving.posted_events import PostedEvents
from twinbeat.warehouse.inbox import segments
from twinbeat.warehouse.inbox.segments import Batch, Item, Segments
from twinbeat.warehouse.inbox.tail import Tail

POLL_SECONDS = 0.05
REOPEN_SECONDS = 30
"""How soon a release that could not be opened is tried again."""

logger = logging.getLogger(__name__)


class Live:
    """A thread follows the releases and the inbox, so that a reader never waits for either."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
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

    def post(self, batch: Batch) -> int:
        """Returns how many rows were new, once they are on disk and in `current()`."""
        with self._writing:
            stored = self._tail.append(batch)
            self._amend(self._overlay)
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
        for follow in (self._follow_release, self._follow_inbox):
            try:
                follow()
            except Exception:
                logger.exception("Cannot bring the server up to date; it answers as before")
                self._stopping.wait(1)

    def _follow_inbox(self) -> None:
        with self._writing:
            self._tail.catch_up()
            self._amend(self._overlay)

    def _follow_release(self) -> None:
        name = live_name(self.workspace)
        served = self._overlay.released.release if self._overlay else None
        # `forget` deletes releases that it cannot replace, and they must not live on in memory.
        deleted = served is not None and not (self.workspace.releases / served).exists()
        waiting = name == self._tried[0] and time.monotonic() < self._tried[1] + REOPEN_SECONDS
        if not deleted and (name == served or waiting):
            return
        self._tried = name, time.monotonic()
        overlay = None
        try:
            overlay = self._open()
        except (TwinbeatError, OSError) as error:
            logger.warning("Cannot open release %s: %s", name, error)
        finally:
            if overlay or deleted:
                self._switch_to(overlay)

    def _open(self) -> Overlay:
        released = open_live(self.workspace)
        release = Release(self.workspace.releases / released.release)
        overlay = Overlay(released, release.manifest, PostedEvents.after(release, self.workspace))
        _warm(overlay.afresh())
        return overlay

    def _switch_to(self, overlay: Overlay | None) -> None:
        with self._writing:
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


def _warm(rehearsal: Overlay) -> None:
    """Load the kernels and indexes that the first reads and posts would otherwise wait for."""
    lookups = rehearsal.released.lookups
    item = lookups.items[int(next(iter(lookups.inventory.fillers), 0))]
    user = lookups.users[0] if len(lookups.users) else ""
    posted = segments.Event(user, item, None, None, None, 0, 1.0, 0)
    rehearsal.add(Batch(at=0, items=[Item(item)], events=[posted]))
    for recommender in (rehearsal.released, rehearsal.amended()):
        with suppress(TwinbeatError):
            recommender.similar(item)
            recommender.recommend(user, viewed=[item])
            recommender.predict(user, item)
