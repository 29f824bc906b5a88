"""Faults of an installation, tried on the built wheel and away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import END, Shop, command
from twinbeat.demo.marketplace import generate

CHECKOUT = Path(__file__).resolve().parents[2]
CALLER = """
from twinbeat.core.kernels import kernel
from twinbeat.core.top_k import position_of

@kernel
def call(key):
    return position_of(key)
"""
UPGRADE = """

@kernel
def position_of(key):
    return -1
"""


def python(*words, **options):
    words = [sys.executable, *map(str, words)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def using(site, **environment):
    """The options for a process that finds Twinbeat in `site`, and the rest where we do."""
    options = {"cwd": site.parent, "env": os.environ | {"PYTHONPATH": str(site)} | environment}
    found = python("-c", "import twinbeat; print(twinbeat.__file__)", **options)
    assert Path(found.strip()) == site / "twinbeat/__init__.py"
    return options


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    offline = ("--no-deps", "--no-index", "--disable-pip-version-check")
    python("-m", "pip", "wheel", *offline, "--no-build-isolation", "-w", folder, CHECKOUT)
    [wheel] = folder.glob("*.whl")
    python("-m", "pip", "install", *offline, "--target", folder / "site", wheel)
    return folder / "site"


def test_a_cached_kernel_follows_an_upgrade_of_another_file(site, tmp_path):
    site = shutil.copytree(site, tmp_path / "site")
    options = using(site)
    (site / "twinbeat/caller.py").write_text(CALLER)

    def result_and_cache_hits():
        code = (
            "from twinbeat.caller import call; print(call(2**32 - 8), len(call.stats.cache_hits))"
        )
        return python("-c", code, **options).split()

    assert result_and_cache_hits() == ["7", "0"]
    assert result_and_cache_hits() == ["7", "1"]
    with (site / "twinbeat/core/top_k.py").open("a") as callee:
        callee.write(UPGRADE)
    assert result_and_cache_hits() == ["-1", "0"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs the Linux loader")
def test_without_openmp_a_retrain_publishes_the_other_models_and_says_why(site, tmp_path):
    shop = Shop.create(tmp_path / "shop", use=("blend", "popular"))
    more = generate(events=8_000, users=600, items=200, end=END).events  # Enough to grow trees.
    shop.write("events/more.csv", more)
    (tmp_path / "libgomp.so.1").touch()  # The loader finds this first, and cannot load it.
    options = using(site, LD_LIBRARY_PATH=str(tmp_path))

    done = command("retrain", "-w", shop.root, **options)
    assert "install libgomp1" in done.stdout + done.stderr
    status = json.loads(command("status", "--json", "-w", shop.root, **options).stdout)
    assert (status["release"], list(status["models"])) == ("00000001", ["popular"])
    [problem] = status["problems"]
    assert problem["subject"] == "blend" and "install libgomp1" in problem["reason"]


def test_the_template_of_reports_is_installed(site):
    code = "from twinbeat.reports.html import to_html; print(to_html('Fish & chips', []))"
    assert "<h1>Fish &amp; chips</h1>" in python("-c", code, **using(site))
