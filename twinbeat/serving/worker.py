"""uvicorn, taking its share of the connections of a socket that other processes serve too.

Left to the system, whichever process woke first would take a client's whole pool of connections.
"""

import asyncio
import logging
import select
import socket
from contextlib import suppress
from time import monotonic

import uvicorn
from fastapi import FastAPI

from twinbeat.serving.protocol import BoundedProtocol
from twinbeat.serving.roster import Roster, Stage

PATIENCE_SECONDS = 0.05
"""How long a new connection is left to a worker that has fewer, in case that one is stuck."""
POLL_SECONDS = 0.001
RETRY_SECONDS = 0.1

logger = logging.getLogger(__name__)


class Worker(uvicorn.Server):
    def __init__(self, app: FastAPI, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            ws="none",
            lifespan="on",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self._roster: Roster = app.state.roster
        self._listener, self._waiting = listener, select.poll()
        self._waiting.register(listener, select.POLLIN)
        self._connecting: set[asyncio.Task[None]] = set()
        listener.setblocking(False)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([])
        self._roster.own.stage = Stage.SERVING
        self._accepting = asyncio.create_task(self._accept())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._accepting.cancel()
        await asyncio.wait([self._accepting, *self._connecting])
        await super().shutdown()

    async def _accept(self) -> None:
        # All begin together, or the first would take every client that is already waiting.
        while any(slot.stage == Stage.STARTING for slot in self._roster.slots):
            await asyncio.sleep(10 * POLL_SECONDS)
        while True:
            await self._someone_waits()
            deadline = monotonic() + PATIENCE_SECONDS
            while self._waiting.poll(0):
                if not self._has_more_than_another():
                    deadline = monotonic() + PATIENCE_SECONDS
                elif monotonic() < deadline:
                    await asyncio.sleep(POLL_SECONDS)
                    continue
                try:
                    self._accept_one()
                except OSError as error:  # As when it has too many open files.
                    logger.warning("Cannot accept a connection: %s", error)
                    await asyncio.sleep(RETRY_SECONDS)

    async def _someone_waits(self) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._listener.fileno(), readable.set)
        try:
            await readable.wait()
        finally:
            loop.remove_reader(self._listener.fileno())

    def _has_more_than_another(self) -> bool:
        own = self._roster.own.connections
        return any(slot.connections < own for slot in self._roster.others_serving())

    def _accept_one(self) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):  # Taken by another, or given up.
            connection, _ = self._listener.accept()
            self._roster.own.connections += 1
            task = asyncio.create_task(self._connect(connection))
            self._connecting.add(task)
            task.add_done_callback(self._connecting.discard)

    async def _connect(self, connection: socket.socket) -> None:
        protocol = BoundedProtocol(self.config, self.server_state, self.lifespan.state)
        protocol.closed.add_done_callback(self._count_one_less)
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)
        except OSError:
            connection.close()
            protocol.closed.cancel()

    def _count_one_less(self, _: object) -> None:
        self._roster.own.connections -= 1
