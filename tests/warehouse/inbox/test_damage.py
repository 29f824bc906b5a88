import pytest

from tests.warehouse.shop import LOG, Shop
from twinbeat.pipeline.overview import overview, quarantined_rows
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.inbox.batches import event_batch
from twinbeat.warehouse.inbox.segments import Segments
from twinbeat.warehouse.inbox.tail import Tail
from twinbeat.warehouse.tombstones import add_tombstone

DAMAGE = {
    "cut": lambda line: line[:-20] + b"\n",
    "cut, and still valid": lambda line: line.partition(b',"events"')[0] + b"}\n",
    "changed, and still valid": lambda line: line.replace(b'"x"', b'"y"'),
    "not UTF-8": lambda line: line.replace(b'"x"', b'"\xff\xfe"'),
    "zeroed": lambda line: bytes(len(line)),
    "without its end": lambda line: line[:-20],
    "gone": lambda _: b"",
}


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, LOG)
    shop.log("a")
    shop.ingest()
    for user in ("first", "second", "third"):
        shop.post_events({"user": user, "item": "x"})
    return shop


def damage(shop, place, change):
    segments = Segments(shop.workspace.inbox)
    path = segments.path(segments.numbers()[0])
    lines = path.read_bytes().splitlines(keepends=True)
    lines[place] = change(lines[place])
    path.write_bytes(b"".join(lines))


def users(shop):
    return [user for user, _, _ in shop.events()]


def forget(shop, user):
    add_tombstone(shop.workspace, user)
    erase(shop.workspace)


@pytest.mark.parametrize("change", DAMAGE.values(), ids=DAMAGE)
@pytest.mark.parametrize("then", ["ingest", "seal", "post", "forget"])
def test_a_damaged_line_is_counted_and_named(shop, change, then):
    place, kept = (1, ["first", "third"]) if then == "ingest" else (2, ["first", "second"])
    if then == "seal":
        Segments(shop.workspace.inbox).seal()
    damage(shop, place, change)
    if then == "post":
        assert shop.post_events({"user": "fourth", "item": "x"}) == 1
        kept.append("fourth")
    if then == "forget":
        forget(shop, "stranger")
    report = shop.ingest()[0]
    assert (report.stored, report.quarantined, users(shop)) == (len(kept), 1, kept)
    found = overview(shop.workspace)
    [(path, reason)] = found.refused
    assert (found.quarantined, reason.startswith("1 line of the inbox was damaged")) == (1, True)
    assert quarantined_rows(shop.workspace)["file", "reason"].rows() == [(path, "damaged_line")]


def test_it_is_kept_until_the_operator_deletes_its_file(shop):
    server = Tail(Segments(shop.workspace.inbox))
    server.catch_up()
    damage(shop, 1, DAMAGE["not UTF-8"])
    shop.ingest()
    again = event_batch(b'[{"user": "second", "item": "x"}]', shop.workspace.settings)
    assert server.append(again) == 1
    shop.ingest()
    server.segments.delete_through(shop.snapshot().info.inbox)
    [(path, reason)] = overview(shop.workspace).refused
    assert "second" in quarantined_rows(shop.workspace)["row"].item()
    assert "second" not in reason
    (shop.root / path).unlink()
    found = overview(shop.workspace)
    assert (found.refused, found.quarantined, found.events) == ([], 0, 3)


@pytest.mark.parametrize(
    ("place", "change"),
    [(2, lambda line: line + line[:50]), (1, lambda line: line[:-1]), (2, lambda line: line[:-1])],
    ids=["torn and never answered", "joined to the next", "whole but for its line end"],
)
def test_what_loses_no_post_is_harmless(shop, place, change):
    damage(shop, place, change)
    report = shop.ingest()[0]
    assert (report.stored, report.quarantined, overview(shop.workspace).refused) == (3, 0, [])


@pytest.mark.parametrize("ingested_first", [False, True])
def test_forgetting_erases_the_id_from_what_is_kept(shop, ingested_first):
    damage(shop, 0, DAMAGE["cut"])
    damage(shop, 1, lambda line: line.replace(b'second"', b"secondX"))
    if ingested_first:
        shop.ingest()
    forget(shop, "second")
    assert not any(b"second" in file.read_bytes() for file in shop.workspace.inbox.iterdir())
    shop.ingest()
    first, second = quarantined_rows(shop.workspace)["row"]
    assert ("first" in first, "second" in second, users(shop)) == (True, False, ["third"])


def test_lines_from_before_checksums_are_read(tmp_path):
    shop = Shop(tmp_path, LOG)
    lines = (
        '{"at":1.5,"key":"k","events":[["u","x",null,null,null,1000000,1.0,0,true]]}',
        '{"at":2.0,"items":[["y","Y",null,null,"{}"]]}',
        '{"at":3.0,"withdrawn":["x"]}',
        '{"at":4.0}',
        '{"at":5.0,"items":[["z"]]}',
        '{"at":6.0,"events":[["never answered',
    )
    shop.workspace.state.mkdir()
    shop.write(".twinbeat/inbox/1.jsonl", *lines, end="")
    report = shop.ingest()[0]
    assert (report.stored, report.quarantined) == (3, 2)
    assert sorted(shop.versions()) == [("x", False, None), ("y", True, "Y")]
