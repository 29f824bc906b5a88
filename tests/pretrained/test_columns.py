"""The cache and the guards, with a stand-in network so that they run without the extra."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import polars as pl
import pytest

from twinbeat.core.errors import SettingsError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.pretrained import cache, columns, digests, encoders


@pytest.fixture
def network(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/model.safetensors").write_text("first weights")
    network = SimpleNamespace(seen=[], loads=0)

    def load(*_):
        network.loads += 1
        return network

    def encode(contents):
        if b"killed" in contents:
            raise KeyboardInterrupt
        network.seen += contents
        return ["broken" if each == b"junk" else [float(len(each))] for each in contents]

    network.encode = encode
    monkeypatch.setattr(columns, "_load", load)
    return network


def test_each_text_is_encoded_once(encode, network):
    vectors, _ = encode("title", "model", ["sofa", None, "bed", "sofa", " "])
    assert vectors.to_list() == [[4], None, [3], [4], None]
    assert encode("title", "model", ["bed", "chair"])[1].newly_encoded == 1
    assert encode("title", "model", ["chair", "sofa"])[0].to_list() == [[5], [4]]
    assert (network.seen, network.loads) == ([b"bed", b"sofa", b"chair"], 2)


def test_an_empty_column_loads_nothing(encode, network):
    assert encode("title", "model", [])[0].to_list() == []
    assert encode("photo", "model", [None])[0].to_list() == [None]
    assert network.loads == 0


def test_other_weights_give_another_column(encode, network, tmp_path):
    before, _ = encode("title", "model", ["bed"])
    (tmp_path / "model/model.safetensors").write_text("other weights")
    after, report = encode("title", "model", ["bed"])
    assert before.name != after.name
    assert report.newly_encoded == 1


def test_a_killed_run_keeps_what_it_finished_and_parts_merge(
    encode, network, monkeypatch, tmp_path
):
    monkeypatch.setattr(columns, "PART", 1)
    monkeypatch.setattr(cache, "MAX_PARTS", 2)
    with pytest.raises(KeyboardInterrupt):
        encode("title", "model", ["a", "bb", "ccc", "killed"])
    vectors, report = encode("title", "model", ["a", "bb", "ccc", "dddd"])
    assert (vectors.to_list(), report.newly_encoded) == ([[1], [2], [3], [4]], 1)
    assert len(list(tmp_path.glob(".twinbeat/pretrained/vectors/*/*"))) == 2


def test_concurrent_runs_share_the_work(encode, network, tmp_path):
    encode("title", "model", [])
    titles = pl.Series("title", map(str, range(2000)))
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(columns.encode_column, [Workspace(tmp_path)] * 3, [titles] * 3))
    assert [run.report.with_vector for run in runs] == [2000] * 3
    assert len(network.seen) == 2000


def test_bad_images_are_counted_and_unchanged_ones_not_read(encode, network, tmp_path, monkeypatch):
    for name, content in {"a": "pixels", "copy": "pixels", "bad": "junk", "huge": ""}.items():
        (tmp_path / name).write_text(content)
    os.truncate(tmp_path / "huge", columns.MAX_IMAGE_BYTES + 1)
    os.mkfifo(tmp_path / "pipe")
    paths = ["a", "copy", "bad", "huge", "gone", "pipe", "model", "https://shop.invalid/a.jpg"]
    vectors, first = encode("photo", "model", paths)
    assert vectors.to_list() == [[6], [6], *[None] * 6]
    assert (first.missing, first.remote, first.too_large, first.broken) == (3, 1, 1, 1)
    with monkeypatch.context() as patch:
        patch.delattr(digests, "_read")
        assert encode("photo", "model", paths)[1] == first.model_copy(update={"newly_encoded": 0})
    assert network.loads == 1
    (tmp_path / "a").write_text("new pixels")
    assert encode("photo", "model", paths)[0][0].to_list() == [10]


def test_what_cannot_be_used_is_explained(encode, tmp_path, monkeypatch):
    monkeypatch.setattr(encoders, "LIBRARIES", ("not_installed",))
    (tmp_path / "old").mkdir()
    (tmp_path / "old/pytorch_model.bin").touch()
    for name, message in {
        "old": "Pickled weights",
        "./gone": "no folder",
        "old/misspelt": "no folder",
        "timm/resnet18.a1_in1k": r"pip install 'twinbeat\[pretrained\]'",
    }.items():
        with pytest.raises(SettingsError, match=message):
            encode("photo", name, ["a.jpg"])


def test_the_flows_do_not_import_pytorch():
    script = "import sys, twinbeat.tasks.intake; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
