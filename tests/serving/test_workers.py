import os
import re
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.operating import descendants, started
from tests.serving.test_live import publish_copy
from tests.support import MARKET, command, eventually, listed
from twinbeat.core.errors import SettingsError, TwinbeatError
from twinbeat.pipeline.releases.live import live_name, point_to
from twinbeat.serving.live_state import Live
from twinbeat.serving.roster import Roster, Slot, Stage
from twinbeat.serving.server import listen
from twinbeat.serving.workers import Workers
from twinbeat.warehouse.inbox.segments import Batch

ITEMS = MARKET.items["item"].to_list()
ENDS = "server", "client"


class Served:
    def __init__(self, process, log, stack):
        self.process, self.log, self._stack = process, log, stack
        self.address = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]

    def workers(self):
        return sorted({int(each.name) for each in descendants(self.log)} - {self.process.pid})

    def connect(self):
        """A client with one open connection, and the `pid` of the worker that took it."""
        client = httpx.Client(base_url=self.address, timeout=120, trust_env=False)
        self._stack.enter_context(client)
        stream = client.get("/health").raise_for_status().extensions["network_stream"]
        client.pid = self._holder(*(stream.get_extra_info(f"{end}_addr")[1] for end in ENDS))
        return client

    def one_client_each(self):
        clients = {}
        eventually(lambda: clients.update({(new := self.connect()).pid: new}) or len(clients) == 2)
        return list(clients.values())

    def _holder(self, *ports):
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
        inodes = [row[9] for row in rows if tuple(int(a[-4:], 16) for a in row[1:3]) == ports]
        for pid in self.workers():
            links = map(os.path.realpath, Path(f"/proc/{pid}/fd").iterdir())
            if any(link.endswith(f"socket:[{inodes[0]}]") for link in links):
                return pid
        return None


@contextmanager
def two_workers(shop, log):
    words = "twinbeat", "serve", "-w", shop.root, "--port", 0, "--workers", 2
    with started(log, *words, until="Ctrl-C") as process, ExitStack() as stack:
        yield Served(process, log, stack)


@pytest.fixture(scope="module")
def shared_shop(trained_once, tmp_path_factory):
    return trained_once.copy(tmp_path_factory.mktemp("workers") / "shop")


@pytest.fixture(scope="module")
def server(shared_shop):
    with two_workers(shared_shop, shared_shop.root / "log") as served:
        yield served


def requests_counted(client, route):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    workers = {s.labels["worker"] for s in samples if s.name == "process_cpu_seconds_total"}
    counts = [s for s in samples if s.name == "twinbeat_request_seconds_count"]
    return sum(s.value for s in counts if s.labels["route"] == route), workers


def test_connections_spread_over_the_workers(server):
    assert {server.connect().pid for _ in range(6)} == set(server.workers())


def test_a_write_is_in_the_next_answer_of_the_other_worker(server):
    clients = server.one_client_each()
    for turn, item in enumerate(ITEMS[:20]):
        writer, reader = clients[turn % 2], clients[1 - turn % 2]
        writer.post("/events", json=[{"user": "newcomer", "item": item}]).raise_for_status()
        assert item not in listed(reader.get("/recommend?user=newcomer&k=300").json())
    writer.post("/items", json=[{"item": "new"}]).raise_for_status()
    assert "new" in listed(reader.get("/recommend?k=300").json())
    reader.delete("/items?item=new").raise_for_status()
    assert "new" not in listed(writer.get("/recommend?k=300").json())


@pytest.mark.parametrize("known_by", [{}, {"event_id": "e1"}])
def test_a_retry_on_another_worker_is_stored_once(server, known_by):
    rows, key = [{"user": "again", "item": ITEMS[0], **known_by}], {"Idempotency-Key": "k1"}
    with ThreadPoolExecutor(2) as threads:
        receipts = threads.map(
            lambda client: client.post("/events", json=rows, headers=key), server.one_client_each()
        )
        assert sorted(receipt.json()["accepted"] for receipt in receipts) == [0, 1]


def test_no_request_fails_or_goes_back_while_releases_switch(server, shared_shop):
    clients = server.one_client_each()
    for name in ("00000007", "00000008"):
        publish_copy(shared_shop, name)
        point_to(shared_shop, name)
        seen = []
        while seen[-2:] != [name, name]:
            seen += [
                each.get("/recommend").raise_for_status().json()["release"] for each in clients
            ]
        assert seen == sorted(seen)


def test_a_killed_worker_is_replaced_and_metrics_add_up_across_that(server):
    doomed, spared = server.one_client_each()
    for client in (doomed, doomed, spared):
        client.get("/similar", params={"item": ITEMS[0]}).raise_for_status()
    # A request is counted after its answer is sent.
    eventually(lambda: requests_counted(doomed, "/similar") == (3, {"0", "1"}))

    os.kill(doomed.pid, signal.SIGKILL)

    spared.post("/events", json=[{"user": "meanwhile", "item": ITEMS[0]}]).raise_for_status()
    for client in server.one_client_each():
        client.get("/similar", params={"item": ITEMS[0]}).raise_for_status()
        assert ITEMS[0] not in listed(client.get("/recommend?user=meanwhile&k=300").json())
    eventually(lambda: requests_counted(client, "/similar") == (5, {"0", "1"}))
    assert "Another takes its place" in server.log.read_text()


def test_a_stuck_worker_holds_up_no_new_connection(server):
    stuck = server.workers()[0]
    os.kill(stuck, signal.SIGSTOP)
    try:
        assert stuck not in {server.connect().pid for _ in range(12)}
    finally:
        os.kill(stuck, signal.SIGCONT)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_the_command(shop, tmp_path, number):
    with two_workers(shop, tmp_path / "log") as served:
        assert len(served.workers()) == 2
        served.process.send_signal(number)
        assert served.process.wait(60) == (-number if number == signal.SIGKILL else 0)
        eventually(lambda: not descendants(served.log))
    assert "Traceback" not in served.log.read_text()


def test_a_worker_that_cannot_start_ends_the_server(shop, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(shop.root))
    with (
        listen("127.0.0.1", 0) as listener,
        Workers(shop, listener, 1) as workers,
        pytest.raises(TwinbeatError, match=r"Worker 0 .* had not begun to serve"),
    ):
        eventually(workers.check)


def test_a_bad_number_of_workers_is_explained(shop):
    assert "--workers" in command("serve", "-w", shop.root, "--workers", 0, fails=True).stderr
    with socket.socket() as unbound, pytest.raises(SettingsError, match="1 to 64 workers"):
        Workers(shop, unbound, 65)


@pytest.fixture
def pair(trained, monkeypatch):
    """Two workers in this process, which look for news only when told to."""
    monkeypatch.setattr("twinbeat.serving.live_state.POLL_SECONDS", 600)
    slots = [Slot(stage=Stage.SERVING) for _ in range(2)]
    with Live(trained, Roster(slots, 0)) as first, Live(trained, Roster(slots, 1)) as second:
        first.catch_up()
        yield first, second


def test_only_the_other_worker_is_behind_after_a_write(pair):
    writer, reader = pair
    writer.post(Batch(at=0, withdrawn=ITEMS[:1]))
    assert (writer.is_behind(), reader.is_behind()) == (False, True)
    reader.catch_up()
    assert not reader.is_behind()
    assert not reader.current().describe(ITEMS[0])["eligible"]


def test_workers_switch_together_unless_one_is_stuck(pair, trained, monkeypatch):
    (first, second), old = pair, live_name(trained)
    for name in ("00000007", "00000008"):
        publish_copy(trained, name)
    point_to(trained, "00000007")
    first._look()
    assert first.current().release == old
    second._look()
    first.catch_up()
    assert first.current().release == second.current().release == "00000007"

    point_to(trained, "00000008")
    monkeypatch.setattr("twinbeat.serving.live_state.PATIENCE_SECONDS", -1)
    first._look()
    assert first.current().release == "00000008"


def test_a_deleted_release_is_left_without_waiting_for_the_others(pair, trained):
    old = live_name(trained)
    publish_copy(trained, "00000007")
    point_to(trained, "00000007")
    shutil.rmtree(trained.releases / old)
    pair[0]._look()
    assert pair[0].current().release == "00000007"
