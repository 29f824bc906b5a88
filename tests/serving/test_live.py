import shutil

import pytest

from tests.support import eventually
from twinbeat.core.errors import NotFoundError
from twinbeat.core.storage import read_json, write_json
from twinbeat.pipeline.releases.live import live_name, point_to
from twinbeat.serving.live_state import Live


def publish_copy(shop, name):
    folder = shutil.copytree(shop.releases / live_name(shop), shop.releases / name)
    write_json(folder / "manifest.json", read_json(folder / "manifest.json") | {"name": name})
    return folder


def test_there_is_nothing_to_answer_from_before_the_first_release(shop):
    with Live(shop) as live, pytest.raises(NotFoundError, match="twinbeat run"):
        live.current()


def test_a_damaged_release_is_passed_over_and_the_next_is_picked_up(trained, caplog):
    with Live(trained) as live:
        first = live.current().release
        shutil.rmtree(publish_copy(trained, "00000008") / "directory")
        publish_copy(trained, "00000009")
        point_to(trained, "00000008")
        eventually(lambda: "00000008" in caplog.text)
        assert live.current().recommend()["release"] == first
        point_to(trained, "00000009")
        eventually(lambda: live.current().release == "00000009")
