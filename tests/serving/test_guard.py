import socket
from http.client import HTTPResponse

import httpx
import pytest

from twinbeat.serving.guard import LARGEST_BODY, LONGEST_URL
from twinbeat.serving.protocol import LARGEST_HEAD

JSON = {"Content-Type": "application/json"}
OPEN = "/openapi.json"


def test_other_sites_can_neither_read_nor_write(shop, served):
    client = served(shop)
    for headers in [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ]:
        for method in ("GET", "POST", "DELETE", "OPTIONS"):
            response = client.request(method, "/items", headers=headers | JSON)
            assert response.status_code == 403, (method, headers)
            assert not any(name.startswith("access-control") for name in response.headers)


def test_links_and_its_own_pages_are_let_in(shop, served):
    client = served(shop)
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    own = {"Sec-Fetch-Site": "same-origin", "Origin": client.address}
    for headers in (link, own, {"Host": "localhost:9000"}, {"Host": "[::1]"}):
        assert client.get(OPEN, headers=headers).is_success
    assert client.post("/events", json=[], headers=link).status_code == 403


def test_every_response_has_the_safety_headers(shop, served):
    client = served(shop)
    for response in (client.get(OPEN), client.get("/docs"), client.post("/events")):
        assert response.headers["x-content-type-options"] == "nosniff"
        assert "default-src 'self'" in response.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]
        assert "html" not in response.headers["content-type"]


def test_a_token_is_needed_everywhere_once_set(shop, served):
    client = served(shop, "sesame")
    assert client.get(OPEN, headers={"Host": "recommender.example"}).is_success
    with httpx.Client(base_url=client.address, trust_env=False) as stranger:
        assert stranger.get(OPEN, auth=("anyone", "sesame")).is_success
        for offered in (b"", b"Bearer", b"Bearer sesam", b"sesame", b"Bearer \xff", b"Basic \xffa"):
            for url in ("/", "/health", "/metrics", OPEN):
                response = stranger.get(url, headers={b"Authorization": offered})
                assert response.status_code == 401
                assert response.headers["www-authenticate"].startswith("Basic")


@pytest.mark.parametrize(
    ("url", "headers", "status", "heading"),
    [
        ("/nowhere", {}, 404, "No such page"),
        ("/events", {}, 405, "No such page"),
        ("/", {"Authorization": ""}, 401, "A password is needed"),
        ("/", {"Origin": "null"}, 403, "Request refused"),
    ],
)
def test_a_browser_gets_a_page_and_a_program_json(shop, served, url, headers, status, heading):
    client = served(shop, "sesame")
    page = client.get(url, headers=headers | {"Accept": "text/html,*/*;q=0.8"})
    assert (page.status_code, f"<h1>{heading}</h1>" in page.text) == (status, True)
    for accepted in ("*/*", "application/json, text/html"):
        answer = client.get(url, headers=headers | {"Accept": accepted})
        assert (answer.status_code, list(answer.json())) == (status, ["detail"])
        for name in ("www-authenticate", "allow"):
            assert answer.headers.get(name) == page.headers.get(name)


def test_limits_are_named(shop, served):
    client = served(shop)
    large = b" " * (LARGEST_BODY + 1)
    for response, status, limit in [
        (client.get("/similar?item=" + "a" * LONGEST_URL), 414, LONGEST_URL),
        (client.post("/events", content=large, headers=JSON), 413, LARGEST_BODY),
        (client.post("/events", content=iter([large, b" "]), headers=JSON), 413, LARGEST_BODY),
        (client.post("/events", content="[]"), 415, "application/json"),
        (client.post("/events", data={"a": "b"}), 415, "application/json"),
    ]:
        assert (response.status_code, str(limit) in response.text) == (status, True)


@pytest.mark.parametrize(
    ("head", "limit"),
    [
        (b"GET /" + b"a" * 100_000 + b" HTTP/1.1\r\nHost: localhost\r\n\r\n", LONGEST_URL),
        (b"GET / HTTP/1.1\r\nEndless: ".ljust(LARGEST_HEAD + 1, b"a"), LARGEST_HEAD),
    ],
    ids=["url", "header"],
)
def test_a_huge_head_is_refused_by_name(shop, served, head, limit):
    with socket.create_connection(("127.0.0.1", served(shop).base_url.port), 60) as connection:
        connection.sendall(head)
        response = HTTPResponse(connection)
        response.begin()
        assert str(limit) in response.read().decode()


def test_a_chunked_body_arrives_whole(shop, served):
    client = served(shop)

    @client.app.post("/echo")
    def echo(body: list[int]):
        return body

    assert client.post("/echo", content=iter([b"[1,", b"2]"]), headers=JSON).json() == [1, 2]
