"""Keeping requests to our own server away from the user's HTTP proxy."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

_editing = threading.Lock()


@contextmanager
def unproxied(url: str) -> Iterator[None]:
    """Adds this host and port alone to `no_proxy`.

    Prefect's HTTP and websocket clients take proxies only from the environment, and child
    processes inherit it.
    """
    proxies = getproxies_environment()
    if proxies.pop("no", None) == "*" or not proxies:
        yield
        return
    # The lower-case variable hides the other.
    name = "NO_PROXY" if "NO_PROXY" in os.environ and "no_proxy" not in os.environ else "no_proxy"
    address = urlsplit(url).netloc
    with _editing:
        _write(name, [*_read(name), address])
    try:
        yield
    finally:
        with _editing:  # Flows in other threads may have added entries of their own.
            if address in (entries := _read(name)):
                entries.remove(address)
                _write(name, entries)


def _read(name: str) -> list[str]:
    return [entry for entry in os.environ.get(name, "").split(",") if entry]


def _write(name: str, entries: list[str]) -> None:
    if entries:
        os.environ[name] = ",".join(entries)
    else:
        del os.environ[name]
