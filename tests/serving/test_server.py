import re
import socket

import httpx
import pytest

from tests.operating import started
from tests.support import command
from twinbeat.core.errors import SettingsError
from twinbeat.serving.server import TOKEN_VARIABLE, listen


def test_serve_answers_with_its_token_and_stops_cleanly(trained, tmp_path):
    log, words = tmp_path / "log", ("twinbeat", "serve", "-w", trained.root, "--port", 0)
    with started(log, *words, until="Ctrl-C", TWINBEAT_TOKEN="sesame") as process:
        url = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0] + "/recommend"
        assert httpx.get(url, timeout=120).status_code == 401
        assert len(httpx.get(url, auth=("", "sesame"), timeout=120).json()["results"]) == 10
    assert process.returncode == 0
    assert "sesame" not in log.read_text()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "0"])
def test_any_other_address_needs_a_token(host, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    monkeypatch.delattr(socket, "create_server")  # Nothing is bound, even if the check fails.
    with pytest.raises(SettingsError, match=TOKEN_VARIABLE):
        listen(host, 0)


def test_a_taken_port_is_explained(shop):
    with listen("127.0.0.1", 0) as taken:
        done = command("serve", "-w", shop.root, "--port", taken.getsockname()[1], fails=True)
    assert "--port" in done.stderr
