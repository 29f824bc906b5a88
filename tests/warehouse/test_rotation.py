import gzip
import random
from collections import Counter

import pytest

from tests.warehouse.shop import LOG, START, TOTALS, Shop, backfill

pytestmark = pytest.mark.usefixtures("open_gates")

TIMED, UNTIMED = (source | {"path": "clicks.csv*"} for source in (LOG, TOTALS))
BOTH = pytest.mark.parametrize("source", [TIMED, UNTIMED], ids=["timed", "untimed"])


class Logger:
    """Writes `clicks.csv`, rotates it as logrotate does, and remembers every row."""

    def __init__(self, root, source, seed=0):
        self.shop, self.chance = Shop(root, source, kind="counts"), random.Random(seed)
        self.file, self.rows = root / "clicks.csv", []
        self.file.write_text("u,i,v,t\n")

    def write(self, *pairs):
        with self.file.open("a") as stream:
            for user, item in pairs:
                self.rows.append((user, item))
                stream.write(f"{user},{item},1,{START + 25 * len(self.rows)}\n")

    def grow(self, count):
        self.write(
            *((self.chance.choice("uvwxyz"), self.chance.choice("pq")) for _ in range(count))
        )

    def rotate(self, compress_from=2, keep=9, truncate=False):
        numbered = {int(file.suffixes[1][1:]): file for file in self.shop.root.glob("*.csv.[0-9]*")}
        for number, file in sorted((numbered | {0: self.file}).items(), reverse=True):
            text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            name = f"clicks.csv.{number + 1}"
            if number + 1 >= compress_from and number < keep:
                file.with_name(f"{name}.gz").write_bytes(gzip.compress(text))
            elif number < keep:
                file.with_name(name).write_bytes(text)
            if number or not truncate:
                file.unlink()
        self.file.write_text("u,i,v,t\n")

    def resave(self):
        """As a spreadsheet does: with other line ends, and no seconds."""
        header, *lines = self.file.read_text().splitlines()
        cut = (f"{line[:-10]}{int(line[-10:]) // 60 * 60}" for line in lines)
        self.file.write_text("\n".join([header, *cut, ""]), newline="\r\n")

    def check(self):
        self.shop.ingest()
        assert Counter(row[:2] for row in self.shop.events()) == Counter(self.rows)


@BOTH
@pytest.mark.parametrize(
    "policy",
    [{}, {"compress_from": 1, "keep": 2}, {"truncate": True, "keep": 1}],
    ids=["compressed later", "compressed at once", "copied and truncated"],
)
def test_a_rotated_log_gives_each_row_once(tmp_path, source, policy):
    log = Logger(tmp_path, source)
    for item in "abc":
        log.write("xp", ("y", item))
        log.check()
        log.write("xp")
        log.rotate(**policy)
    log.check()
    assert log.shop.removals() == {}
    if source is TIMED:
        assert backfill(log.shop) == {}


@BOTH
def test_a_log_may_be_rotated_twice_between_ingests(tmp_path, source):
    log = Logger(tmp_path, source)
    log.write("xp", "yq")
    log.check()
    log.rotate(keep=1)
    log.write("yq", "xp")
    log.rotate(keep=1)
    log.write("xp")
    log.check()


@pytest.mark.parametrize("read_before", [1, 2])
def test_equal_rows_on_both_sides_of_a_rotation_are_two_events(tmp_path, read_before):
    shop, lines = Shop(tmp_path, TIMED), [f"x,p,{START + 60 * n}" for n in range(3)]
    shop.write("clicks.csv", "u,i,t", *lines[:read_before])
    shop.ingest()
    shop.write("clicks.csv.1", "u,i,t", *lines[:2])
    for now in (lines[1:2], lines[1:], [*lines[1:], f"late,p,{START}"]):
        shop.write("clicks.csv", "u,i,t", *now)
        shop.ingest()
        assert len(shop.events()) == 2 + len(now)
        assert backfill(shop) == {}


@BOTH
def test_a_copy_is_taken_before_the_log_is_truncated(tmp_path, source):
    log = Logger(tmp_path, source)
    log.write("xp", "yq")
    (tmp_path / "clicks.csv.1").write_bytes(log.file.read_bytes())
    log.check()
    log.file.write_text("u,i,v,t\n")
    log.write("yq")
    log.check()


def test_an_untimed_log_may_move_to_any_name(tmp_path):
    log = Logger(tmp_path, TOTALS | {"path": "*.csv"})
    for pairs in (["xp", "yq"], ["yq", "zq"], ["xp"]):
        log.write(*pairs)
        log.check()
        log.write("xp")
        log.file.replace(tmp_path / "previous.csv")
        log.file.write_text("u,i,v,t\n")
    log.check()


def test_an_earlier_copy_of_an_untimed_log_adds_and_removes_nothing(tmp_path):
    log = Logger(tmp_path, UNTIMED)
    log.grow(10)
    (tmp_path / "clicks.csv.old").write_bytes(log.file.read_bytes())
    log.grow(20)
    log.check()


def test_a_table_beside_its_rotated_files_is_still_rewritten(tmp_path):
    shop = Shop(tmp_path, UNTIMED, kind="counts")
    shop.write("clicks.csv.1", "u,i,v", "x,p,1")
    for total in (10, 12):
        shop.write("clicks.csv", "u,i,v", f"x,p,{total}")
        shop.ingest()
    assert shop.events("value") == [("x", "p", 1), ("x", "p", 12)]


@BOTH
def test_a_half_written_line_is_mended_in_the_rotated_file(tmp_path, source):
    shop, text = Shop(tmp_path, source), f"t,v,u,i\n{START},1,x,p\n{START + 1},1,x,123\n"
    shop.write("clicks.csv", text[:-2], end="")
    shop.ingest()
    (tmp_path / "clicks.csv.1.gz").write_bytes(gzip.compress(text.encode()))
    shop.write("clicks.csv", "t,v,u,i")
    shop.ingest()
    assert sorted(item for _, item, _ in shop.events()) == ["123", "p"]


def test_backfill_corrects_a_rotated_file_and_keeps_a_deleted_one(tmp_path):
    log = Logger(tmp_path, TIMED)
    for pairs in (["xp", ("y", "wrong"), "zp"], ["xq"]):
        log.rotate()
        log.write(*pairs)
        log.check()
    rotated = tmp_path / "clicks.csv.1"
    rotated.write_text(rotated.read_text().replace("wrong", "right"))
    assert backfill(log.shop) == {0: (1, 1)}
    rotated.unlink()
    assert backfill(log.shop) == {}
    assert [item for _, item, _ in log.shop.events()] == ["p", "right", "p", "q"]


@BOTH
@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_changes_stores_each_event_once(tmp_path, source, seed):
    log = Logger(tmp_path, source, seed)
    chance = log.chance
    log.grow(8)
    for step in range(5):
        for action in chance.choices(["grow", "rotate", "copy", "resave"], k=2):
            if action == "grow":
                log.grow(chance.randint(1, 12))
            elif action == "rotate":
                log.rotate(chance.randint(1, 2), keep=99, truncate=chance.random() < 0.5)
                log.grow(chance.randint(5, 12))
            elif action == "copy":
                (tmp_path / f"clicks.csv.copy{step}").write_bytes(log.file.read_bytes())
            else:
                log.resave()
        log.check()
    if source is TIMED:
        assert backfill(log.shop) == {}
