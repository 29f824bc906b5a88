import shutil
from pathlib import Path

import pytest

import twinbeat
from tests.support import Shop
from twinbeat.flows import retrain

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "events", "item"),
    [
        ("online-retail", None, "22423"),
        ("eshop-clicks", 165_474, "1"),
        ("movielens", 100_836, "1"),
        ("lastfm", 92_834, "51"),
    ],
)
def test_an_example_runs_on_its_raw_data(shared, prefect, tmp_path, name, events, item):
    (tmp_path / "shared").symlink_to(shared)
    shop = Shop(tmp_path / "checkout/examples" / name)
    shop.root.mkdir(parents=True)
    shutil.copy(EXAMPLES / name / "twinbeat.toml", shop.root)
    retrain(shop.root, ["item-knn"])
    status = shop.status()
    assert not status.refused
    assert status.events == events if events else 500_000 < status.events < 541_909 - 9_288
    results = twinbeat.open(shop.root).similar(item)["results"]
    assert [result["source"] for result in results] == ["item-knn"] * 10
