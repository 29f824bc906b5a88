"""What a server answers from: the live release, kept warm by a thread of its own."""

import logging
from contextlib import suppress
from threading import Event, Thread
from typing import Self

from twinbeat.errors import NotFoundError, TwinbeatError
from twinbeat.recommender import Recommender
from twinbeat.releases.live import live_name, open_live, published
from twinbeat.workspace import Workspace

POLL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class Live:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._current: Recommender | None = None
        self._name: str | None = None
        self._stopping = Event()
        self._thread = Thread(target=self._follow, name="twinbeat-live", daemon=True)

    def __enter__(self) -> Self:
        self._follow_release()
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

    def _follow(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            self._follow_release()

    def _follow_release(self) -> None:
        if (name := live_name(self.workspace)) == self._name:
            return
        self._name = name
        try:
            self._current = _warmed(open_live(self.workspace))
        except Exception:
            logger.exception("Cannot open release %s", name)
            if not published(self.workspace):
                self._current = None


def _warmed(recommender: Recommender) -> Recommender:
    """Load the kernels and indexes that the first requests would otherwise wait for."""
    directory = recommender.directory
    item = directory.items[int(next(iter(directory.shelf.fillers), 0))]
    user = directory.users[0] if directory.histories.cells.height else ""
    with suppress(TwinbeatError):
        recommender.similar(item)
        recommender.recommend(user, viewed=[item])
        recommender.predict(user, item)
    return recommender
