import random

import pytest

from tests.warehouse.shop import CATALOGUE, LOG, TOTALS, Shop

pytestmark = pytest.mark.usefixtures("open_gate")


def id_map(shop):
    shop.ingest()
    return shop.snapshot().user_ids().to_list(), shop.snapshot().item_ids().to_list()


@pytest.mark.parametrize("seed", range(2))
def test_shuffled_rows_give_the_same_id_map(tmp_path, seed):
    shop, chance = Shop(tmp_path, TOTALS, items=[CATALOGUE]), random.Random(seed)
    rows = [f"{user},{item},1" for user in "xyz" for item in "abpq"]
    shop.write("log/a.csv", "u,i,v", *chance.sample(rows, len(rows)))
    shop.write("items/a.csv", "i,title", *chance.sample(["p,P", "q,Q", "r,R"], 3))
    assert id_map(shop) == (list("xyz"), list("pqrab"))


@pytest.mark.parametrize("source", [LOG, TOTALS | {"ordered": True}, TOTALS | {"session": "t"}])
def test_a_log_in_order_numbers_its_ids_as_they_appear(tmp_path, source):
    shop = Shop(tmp_path, source)
    shop.log("a", ("y", "q", 1, 1), ("x", "p", 2, 1), header="u,i,t,v")
    assert id_map(shop) == (["y", "x"], ["q", "p"])
