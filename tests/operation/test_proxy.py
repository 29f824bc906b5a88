import os

import httpx
import pytest
from websockets.proxy import get_proxy
from websockets.uri import parse_uri

from tests.operating import recorder
from twinbeat.tasks.prefect_server.proxy import unproxied


@pytest.mark.parametrize("exceptions", [{}, {"no_proxy": "localhost"}, {"NO_PROXY": "localhost"}])
def test_only_our_server_is_added_to_a_proxys_exceptions(monkeypatch, exceptions):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with recorder() as (proxy, proxied), recorder() as (ours, direct), recorder() as (other, _):
        for name, value in {"http_proxy": proxy, **exceptions}.items():
            monkeypatch.setenv(name, value)
        before = dict(os.environ)
        with unproxied(f"{ours}/api"):
            with unproxied(f"{ours}/api"):
                pass
            httpx.get(f"{ours}/api")
            httpx.get(f"{other}/feed")
            assert get_proxy(parse_uri(ours.replace("http", "ws"))) is None
            assert (get_proxy(parse_uri("ws://localhost")) is None) == bool(exceptions)
    assert (direct, proxied) == ([("/api", "")], [(f"{other}/feed", "")])
    assert dict(os.environ) == before
