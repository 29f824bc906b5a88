import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.support import eventually
from twinbeat.serving.app import create_app
from twinbeat.serving.server import address_of, listen
from twinbeat.serving.worker import Worker


@contextmanager
def running(workspace, token=None):
    app = create_app(workspace, token)
    with listen("127.0.0.1", 0) as listener:
        server, address = Worker(app, listener), address_of(listener)
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        try:
            eventually(lambda: server.started or not thread.is_alive())
            with httpx.Client(
                base_url=address, headers=headers, timeout=120, trust_env=False
            ) as client:
                client.app, client.address = app, address
                yield client
        finally:
            server.should_exit = True
            thread.join(60)


@pytest.fixture
def served():
    """`served(workspace, token=None)` starts the real server on a free loopback port.

    It gives an `httpx.Client` that sends the token, with the server's `address` and `app`.
    """
    with ExitStack() as stack:
        yield lambda workspace, token=None: stack.enter_context(running(workspace, token))
