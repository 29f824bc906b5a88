import pytest

from tests.warehouse.shop import CATALOGUE, LOG, Shop

pytestmark = pytest.mark.usefixtures("open_gate")

ACTIVE = {"column": "status", "equals": "active"}
UNSOLD = {"column": "status", "none_of": ["sold", "draft"]}
IN_STOCK = {"column": "stock", "above": 0}


def described(shop):
    shop.ingest()
    return shop.snapshot().dataset().catalogue.attributes.rows()


def test_a_blank_cell_erases_nothing(tmp_path):
    columns = {"type": "category", "^p$": "number", "tags": "tags"}
    shop = Shop(tmp_path, LOG, items=[CATALOGUE | {"columns": columns}])
    rows = ["mug,Stone mug,Kitchen,9,a|b", "lamp,Lamp,Light,30,", "mug,,,11,", "mug,,NULL,,"]
    shop.write("items/a.csv", "i,title,type,^p$,tags", *rows)
    assert sorted(described(shop)) == [("Kitchen", 11, ["a", "b"]), ("Light", 30, None)]
    assert sorted(shop.versions()) == [("lamp", True, "Lamp"), ("mug", True, "Stone mug")]


def test_a_blank_cell_in_another_source_erases_nothing(tmp_path):
    priced = CATALOGUE | {"columns": {"price": "number"}}
    shop = Shop(tmp_path, LOG, items=[priced, priced | {"name": "more", "path": "more.csv"}])
    shop.write("items/a.csv", "i,title,price", "mug,Mug,9")
    shop.write("more.csv", "i,title,price", "mug,,")
    assert described(shop)[-1] == (9,)


@pytest.mark.parametrize(
    ("keep", "columns", "rows", "listed"),
    [
        ([ACTIVE], "status", ["Mug,active", ",", ","], True),
        ([ACTIVE], "status", ["Mug,active", "Mug,"], True),
        ([UNSOLD], "status,Option1 Value", ["Mug,draft,S", ",,L"], False),
        ([UNSOLD], "status,size", ["Mug,sold,S", "Mug,,L"], True),
        ([UNSOLD], "status,size", ["Mug,active,S", "Mug,sold,L"], True),
        ([IN_STOCK], "stock,Variant SKU", ["Mug,5,1", "Mug,0,2"], True),
        ([IN_STOCK], "stock,size", ["Mug,0,S", ",5,L", ",,"], True),
        ([IN_STOCK], "stock,size", ["Mug,0,S", ",0,L"], False),
        ([IN_STOCK], "stock", ["Mug,5", ",0"], True),
        ([ACTIVE, IN_STOCK], "status,stock,size", ["Mug,active,0,S", ",,5,L"], True),
        ([ACTIVE, IN_STOCK], "status,stock,size", ["Mug,draft,5,S", ",,5,L"], False),
        # Logs of changes.
        ([UNSOLD], "status", ["Mug,active", "Mug,sold"], False),
        ([UNSOLD], "status", ["Mug,active", ",sold", ","], False),
        ([UNSOLD], "status", ["Mug,sold", "Mug,active"], True),
        ([UNSOLD], "status,colour", ["Mug,active,red", ",sold,"], False),
        ([IN_STOCK], "stock", ["Mug,5", "Mug,0"], False),
        ([IN_STOCK], "stock,size", ["Mug,5,S", "Mug,0,L", "Mug,0,S"], False),
    ],
)
def test_keep_judges_each_variant_by_its_last_row(tmp_path, keep, columns, rows, listed):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE | {"keep": keep}])
    shop.write("items/a.csv", f"i,title,{columns}", *(f"mug,{row}" for row in rows))
    shop.ingest()
    assert shop.versions() == [("mug", listed, "Mug")]


def test_a_product_is_described_by_a_variant_that_is_kept(tmp_path):
    source = CATALOGUE | {"keep": [IN_STOCK], "columns": {"price": "number"}}
    shop = Shop(tmp_path, LOG, items=[source])
    shop.write("items/a.csv", "i,title,size,stock,price", "mug,Mug,S,5,9", "mug,,L,0,11")
    assert described(shop) == [(9,)]


def test_a_product_whose_main_row_is_quarantined_stays_as_it_was(tmp_path):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE | {"created": "at"}])
    for created in ("2020-01-01", "31-31-31"):
        shop.write("items/a.csv", "i,title,at", f"mug,Mug,{created}", "mug,,")
        shop.ingest()
    assert shop.versions() == [("mug", True, "Mug")]
