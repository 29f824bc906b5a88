import json
import subprocess
import sys

import twinbeat
from tests.support import MARKET, command, listed
from twinbeat.flows import refresh

USER = MARKET.events["user"].mode().min()
CATEGORY = dict(MARKET.items.select("item", "category").iter_rows())
FILTERED_QUERY = """
import sys, twinbeat
assert twinbeat.open(sys.argv[1]).recommend(where=["price<=500"], liked=["music"])["results"]
assert "polars" not in sys.modules
"""


def test_changed_rules_are_published_and_every_interface_follows_them(trained):
    live = twinbeat.open(trained.root)
    before = live.recommend(USER)
    blocked = listed(before)[0]
    rules = f'block = ["{blocked}"]\nmax_per_category = 1\nnew_share = 0.2\nrepeats = true'
    trained.configure(f"[lists]\n{rules}")

    refresh(trained.root)

    after = live.recommend(USER, 1000)
    assert after["release"] != before["release"]
    assert blocked not in listed(after)
    assert sorted(map(CATEGORY.get, listed(after))) == sorted(set(CATEGORY.values()))
    assert set(listed(after)) & set(MARKET.events.filter(user=USER)["item"])
    words = "--where", "price<=500", "--viewed", "ad-7", "--offset", 1, "--json"
    printed = json.loads(command("recommend", "-w", trained.root, *words).stdout)
    assert printed == live.recommend(where="price<=500", viewed=["ad-7"], offset=1)
    subprocess.run([sys.executable, "-c", FILTERED_QUERY, trained.root], check=True, timeout=100)
