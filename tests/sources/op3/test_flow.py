import logging

import pytest
from prefect.blocks.system import Secret

import twinbeat
from tests.support import command
from twinbeat.flows import ingest, refresh, retrain
from twinbeat.flows.connection import flush
from twinbeat.sources.op3_errors import Op3Error
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import read_attribute, take_snapshot


def stored_counts(studio):
    return sorted(Snapshot(take_snapshot(studio)).dataset().events.value)


def served_counts(op3):
    return sorted(count for apps in op3.downloads.values() for count in apps.values())


def test_each_reading_replaces_the_last_unless_it_fails(op3, studio, prefect, hours_pass, caplog):
    changed, failing, _, _, _, unknown = op3.shows
    del op3.downloads[unknown]
    episodes = [{"pubdate": "2024-03-04T23:30:00-05:00"}, {"title": "Undated"}]
    op3.details[changed] = {"title": "Show 1", "episodes": episodes}
    ingest(studio.root)
    assert f"OP3 does not know the show {unknown}." in caplog.text
    assert stored_counts(studio) == served_counts(op3)
    assert read_attribute(studio, "title").drop_nulls().to_list() == ["Show 1"]
    dates = read_attribute(studio, "episode_dates").to_list()
    assert list(filter(None, dates)) == [["2024-03-05"]]

    op3.downloads[changed] = {"app 0": 1, "app 1": 700, "app 2": 2, "app 9": 3}
    op3.broken[failing] = 500, "oops"
    hours_pass(24)
    ingest(studio.root)
    assert f"{failing}: HTTP 500" in caplog.text
    assert stored_counts(studio) == served_counts(op3)


def test_a_refused_token_fails_ingest_but_no_beat_and_is_never_told(
    op3, studio, prefect, tmp_path_factory, hours_pass, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    token = op3.token
    retrain(studio.root)
    op3.token, op3.requests = "another", []
    hours_pass(24)
    for _ in range(2):
        assert not refresh(studio.root).published
    assert len(op3.requests) == 1
    with pytest.raises(Op3Error, match=r"refused the token \(HTTP 401\)"):
        ingest(studio.root)
    assert twinbeat.open(studio.root).similar(op3.shows[0])["results"]

    flush()
    assert token not in caplog.text + "".join(capfd.readouterr())
    folders = [studio.root, *tmp_path_factory.getbasetemp().glob("prefect*")]
    written = [file.read_bytes() for top in folders for file in top.rglob("*") if file.is_file()]
    assert any(b"refused the token" in content and b"Poll OP3" in content for content in written)
    assert not any(token.encode() in content for content in written)


def test_a_command_tells_of_a_show_that_was_not_read(op3, studio, prefect):
    del op3.downloads[op3.shows[0]]
    told = command("ingest", cwd=studio.root).stderr
    assert told.count(f"Warning: OP3 does not know the show {op3.shows[0]}.") == 1


def test_the_token_can_come_from_a_secret_block(op3, studio, prefect):
    op3.token = "kept-in-a-block"
    studio.configure('token_block = "op3"')
    with pytest.raises(Op3Error, match="no Secret block"):
        retrain(studio.root)
    Secret(value=op3.token).save("op3")
    ingest(studio.root)
    assert studio.status().events == 30
