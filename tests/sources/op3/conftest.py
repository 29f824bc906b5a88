"""A mock of OP3 on the loopback interface, and a workspace that polls it."""

import json
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import Shop


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(urlsplit(self.path), self.headers["Authorization"])
        self.send_response(status)
        if status == 302:
            self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *_):
        pass


class Mock(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = "mock-token-5f1c9e"
        self.shows = [f"{number:032x}" for number in range(1, 7)]
        self.downloads = {
            show: {f"app {app}": 1 + (place + 2) * app for app in range(5)}
            for place, show in enumerate(self.shows)
        }
        self.details, self.guids, self.broken = {}, {}, {}
        self.next_statuses, self.requests = [], []

    def answer(self, url, authorization):
        self.requests.append(url.path)
        query = parse_qs(url.query)
        show = query.get("showUuid", [url.path.rpartition("/")[2]])[0]
        show = self.guids.get(show, show)
        if self.next_statuses:
            return self.next_statuses.pop(0), f"slow down, {authorization}"
        if authorization != f"Bearer {self.token}":
            return 401, {"error": f"bad {authorization}"}
        if show not in self.downloads:
            return 404, {"message": "not found"}
        if url.path == "/api/1/queries/top-apps-for-show":
            good = 200, {"showUuid": show, "appDownloads": self.downloads[show]}
            return self.broken.get(show, good)
        assert query == {"episodes": ["include"]}
        return 200, {"showUuid": show, **self.details.get(show, {})}


@pytest.fixture
def op3(monkeypatch):
    with Mock() as mock:
        Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OP3_TOKEN", mock.token)
        yield mock
        mock.shutdown()


@pytest.fixture
def studio(op3, tmp_path):
    (tmp_path / "shows.txt").write_text("\n".join(["# Ours", *op3.shows]))
    studio = Shop(tmp_path)
    studio.settings_file.write_text(
        f'use = ["item-knn", "popular"]\n[op3]\nurl = "{op3.url}"\nshows_file = "shows.txt"\n'
    )
    return studio


@pytest.fixture
def hours_pass(studio):
    def backdate(hours):
        for file in (studio.root / ".twinbeat/op3").rglob("*.json"):
            stored = json.loads(file.read_text())
            for key in stored.keys() & {"at", "tried_at"}:
                stored[key] = str(datetime.fromisoformat(stored[key]) - timedelta(hours=hours))
            file.write_text(json.dumps(stored))

    return backdate
