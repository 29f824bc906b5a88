import pytest

from twinbeat.sources.files import find_files
from twinbeat.sources.settings import Source

TABLES = ["logs/2024/b.CSV.gz", "logs/[a].csv", "logs/a.csv"]
CLUTTER = [
    *("logs/.a.csv", "logs/~$a.xlsx", "logs/a.csv.part", "logs/README.txt", "logs/_SUCCESS"),
    *("logs/_temporary/a.txt", ".twinbeat/warehouse.duckdb", ".twinbeat/a.csv", "twinbeat.toml"),
]


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (".", TABLES),
        ("logs", TABLES),
        ("logs/*", TABLES[1:]),
        ("**/*.csv", TABLES[1:]),
        ("logs/[a].csv", ["logs/[a].csv"]),
        ("absent", []),
    ],
)
def test_finds_tables_and_no_clutter(tmp_path, path, found):
    root = tmp_path / "work [1]"
    for name in TABLES + CLUTTER:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert find_files(root, Source(name="x", path=path)) == [root / name for name in found]
