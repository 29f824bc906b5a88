import json

import pytest

from tests.warehouse.shop import CATALOGUE, LOG, START, Shop
from twinbeat.core.errors import SettingsError
from twinbeat.pipeline.overview import quarantined_rows
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.snapshot_gate import check_snapshot
from twinbeat.warehouse.tombstones import add_tombstone

pytestmark = pytest.mark.usefixtures("open_gate")


def test_rows_go_and_stay_away_while_positions_and_lookalikes_stay(tmp_path):
    shop = Shop(tmp_path / "it's a shop", LOG)
    sound = [f"7,a,{START}", f"17,7,{START}", f"007,a,{START}"]
    faulty = ["7,a,never", f"7,a,{START},extra", "17,a,never", "17,7,never"]
    shop.write("log/a.csv", "u,i,t", *sound, *faulty)
    shop.ingest()
    check_snapshot(shop.workspace, shop.snapshot().folder)
    assert add_tombstone(shop.workspace, "7")
    assert not add_tombstone(shop.workspace, "7")
    assert dict(erase(shop.workspace)) == {"users": 1, "events": 1, "quarantined": 2}
    assert check_snapshot(shop.workspace, shop.snapshot().folder).passed
    assert quarantined_rows(shop.workspace)["row"].to_list() == ["17,a,never", None]

    shop.write("log/a.csv", "u,i,t", *sound, *faulty, f"7,b,{START}")
    [report] = shop.ingest()
    assert (report.stored, report.duplicate, report.filtered, report.quarantined) == (0, 2, 4, 2)
    assert quarantined_rows(shop.workspace)["row"].to_list() == ["17,a,never", None]
    assert shop.snapshot().user_ids().to_list() == [None, "17", "007"]
    assert shop.events() == [("17", "7", 0), ("007", "a", 0)]


def test_what_a_user_did_before_signing_in_goes_with_them(tmp_path):
    shop = Shop(tmp_path, LOG | {"session": "s"})
    theirs = [("", "a", 1, "own"), ("x", "b", 2, "own"), ("x", "c", 3, "shared")]
    others = [("", "d", 4, "shared"), ("y", "e", 5, "shared"), ("own", "f", 6, "other")]
    shop.log("a", *theirs, *others, header="u,i,t,s")
    shop.ingest()
    add_tombstone(shop.workspace, "x")
    assert erase(shop.workspace).events == 3
    shop.log("b", *theirs, *others, header="u,i,t,s")
    assert [report.filtered for report in shop.ingest()] == [3]
    assert [item for _, item, _ in shop.events()] == ["d", "e", "f"]


def test_an_escaped_id_is_found_in_a_broken_line(tmp_path):
    shop, user = Shop(tmp_path, LOG | {"path": "log/*.jsonl"}), 'zoë "z"'
    lines = [json.dumps({"u": name, "i": "a", "t": START}) for name in ("other", user)]
    shop.write("log/a.jsonl", lines[0], lines[1][:-5])
    shop.ingest()
    add_tombstone(shop.workspace, user)
    assert erase(shop.workspace).quarantined == 1


def test_a_blank_id_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="blank"):
        add_tombstone(Shop(tmp_path, LOG).workspace, " ")


def test_a_file_without_its_header_is_refused_without_quoting_a_row(tmp_path):
    shop = Shop(tmp_path, LOG)
    shop.write("log/a.csv", f"private-id,a,{START}", f"private-id,b,{START}")
    [report] = shop.ingest()
    assert "no column 'u'" in report.refused
    assert "private-id" not in report.refused


def test_images_inside_the_workspace_are_stored_relative_to_it(tmp_path):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE | {"columns": {"photo": "image"}}])
    shop.write("items/a.csv", "i,title,photo", "a,A,a.png", f"b,B,{shop.root}/b.png", "c,C,/c.png")
    shop.ingest()
    photos = shop.snapshot().dataset().catalogue.attributes["photo"]
    assert photos.to_list() == ["items/a.png", "b.png", "/c.png"]
