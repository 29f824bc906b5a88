"""uvicorn's fast parser, which by itself would buffer a request's head without limit."""

from asyncio import Future
from functools import cached_property

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 2**20
PARSED_URL = 2**16 - 1
"""The parser rejects a longer one without saying why. Cut to this, the guard names the limit."""


class BoundedProtocol(HttpToolsProtocol):
    _head_size: int | None = None
    """Of a head that is still arriving."""

    @cached_property
    def closed(self) -> Future[None]:
        return self.loop.create_future()

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.closed.done():
            self.closed.set_result(None)
        super().connection_lost(exc)

    def on_url(self, url: bytes) -> None:
        self.url = (self.url + url)[:PARSED_URL]
        self._head_size = self._head_size or 0

    def on_headers_complete(self) -> None:
        self._head_size = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_size is not None and not self.transport.is_closing():
            self._head_size += len(data)
            if self._head_size > LARGEST_HEAD:
                self.send_400_response(f"A URL and headers may have at most {LARGEST_HEAD} bytes.")
