import pytest

from tests.warehouse.shop import CATALOGUE, LOG, START, Shop

pytestmark = pytest.mark.usefixtures("open_gate")


def shop_with(root, *items):
    shop = Shop(root, LOG, items=list(items))
    shop.log("a", ("x", "unlisted", 5))
    return shop


def test_a_dropped_or_filtered_item_is_withdrawn_until_it_returns(tmp_path):
    shop = shop_with(tmp_path, CATALOGUE | {"keep": [{"column": "sold", "equals": "no"}]})
    shop.write("items/a.csv", "i,title,sold", "p,Old,no", "q,Q,no", "p,P,no")
    report = shop.ingest()[0]
    assert (report.stored, report.duplicate) == (2, 1)
    for lines in (["q,Q,yes"], ["p,P,no", "q,Q,yes"]):
        shop.write("items/a.csv", "i,title,sold", *lines)
        shop.ingest()
    listed, withdrawn = [("p", True, "P"), ("q", True, "Q")], [("p", False, "P"), ("q", False, "Q")]
    assert shop.versions() == [*listed, *withdrawn, ("p", True, "P")]
    assert shop.snapshot().item_ids().to_list() == ["p", "q", "unlisted"]
    valid_from = shop.snapshot().dataset().catalogue.versions["valid_from"]
    assert valid_from.to_list() == [-float("inf")] * 2 + [START + 5] * 3


def test_moving_quarantine_and_refusal_withdraw_nothing(tmp_path):
    shop = shop_with(tmp_path, CATALOGUE | {"created": "at"})
    shop.write("items/a.csv", "i,title,at", "p,P,", "q,Q,")
    shop.ingest()
    before = shop.snapshot().name
    first = shop.write("items/a.csv", "i,title,at", "p,Other,31-31-31")
    shop.write("items/b.csv", "i,title,at", "q,Q,")
    assert shop.ingest()[0].quarantined == 1
    shop.write("items/b.csv", "wrong,columns", "q,Q")
    assert shop.ingest()[0].refused
    shop.write("items/b.csv", end="")
    assert shop.ingest()[0].refused
    assert shop.snapshot().name == before
    shop.write("items/b.csv", "i,title,at", "q,Q,")
    first.unlink()
    shop.ingest()
    assert shop.versions()[2:] == [("p", False, "P")]


def test_sources_add_their_own_columns_and_a_column_may_change_type(tmp_path):
    prices = {"name": "prices", "path": "prices.csv", "item": "i", "columns": {"price": "text"}}
    tagged = CATALOGUE | {"columns": {"tags": "category"}}
    shop = shop_with(tmp_path, tagged, prices)
    shop.write("items/a.csv", "i,title,tags", "p,P,red")
    shop.write("prices.csv", "i,price", "p,12")
    shop.ingest()
    assert shop.snapshot().dataset().catalogue.features(1).rows() == [("red", "12")]
    changed = [tagged | {"columns": {"tags": "tags"}}, prices | {"columns": {"price": "number"}}]
    shop.configure(LOG, items=changed)
    shop.ingest()
    assert shop.snapshot().dataset().catalogue.features(1).rows() == [(["red"], 12)]
    assert shop.versions()[-1] == ("p", True, "P")


def test_awkward_column_names_stay_names(tmp_path):
    columns = {"a.b's": "number", "Size": "text", "size": "vector", "$[0]": "category"}
    shop = shop_with(tmp_path, CATALOGUE | {"columns": columns})
    shop.write("items/a.csv", f"i,title,{','.join(columns)}", "p,P,1.5,big,1 2,c")
    shop.ingest()
    attributes = shop.snapshot().dataset().catalogue.attributes
    assert attributes.to_dicts() == [dict(zip(columns, [1.5, "big", [1, 2], "c"], strict=True))]
