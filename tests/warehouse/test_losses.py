import json

import pytest

from tests.warehouse.shop import CATALOGUE, LOG, TOTALS, Shop
from twinbeat.pipeline.overview import overview
from twinbeat.warehouse import intake
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.intake import SiblingCache, pending_files, take_in
from twinbeat.warehouse.tombstones import add_tombstone


class Source:
    """A catalogue or a snapshot source, whose rows are numbers."""

    def __init__(self, root, kind):
        self.kind, self.shop = kind, Shop(root, LOG)
        self.configure()
        if kind == "items":
            self.shop.log("a", ("u", "unlisted", 0))

    def configure(self, **more):
        if self.kind == "items":
            self.shop.configure(LOG, items=[CATALOGUE | more])
        else:
            self.shop.configure(
                (LOG if self.kind == "timed" else TOTALS) | more | {"snapshot": True}
            )

    def write(self, name, numbers):
        if self.kind == "items":
            return self.shop.write(f"items/{name}.csv", "i,title", *(f"p{n},T" for n in numbers))
        rows = (("u", f"p{n}", n) for n in numbers)
        return self.shop.log(name, *rows, header="u,i,t" if self.kind == "timed" else "u,i,v")

    def shards(self, count, size, start=0):
        return [self.write(n, range(n * 100, n * 100 + size)) for n in range(start, count)]

    def ingest(self, force):
        workspace, cache = self.shop.workspace, SiblingCache()
        return [take_in(workspace, file, force, cache) for file in pending_files(workspace, force)]

    def refusals(self, force=False):
        return [r.refused.partition(" that")[0] for r in self.ingest(force) if r.refused]

    def held(self):
        if self.kind != "items":
            return overview(self.shop.workspace).events
        return sum({item: listed for item, listed, _ in self.shop.versions()}.values())

    def problems(self):
        return len(overview(self.shop.workspace).refused)

    def would_leave(self, left, held):
        rows = "items" if self.kind == "items" else "events"
        return f"It would leave {left:,} of the {held:,} {rows}"


@pytest.fixture(params=["items", "timed", "untimed"])
def source(request, tmp_path):
    return Source(tmp_path, request.param)


@pytest.fixture
def catalogue(tmp_path):
    return Source(tmp_path, "items")


def test_a_cut_file_is_refused_until_the_good_one_is_back(source):
    source.write("a", range(2947))
    source.shop.ingest()
    for left in (20, 0):
        source.write("a", range(left))
        [report] = source.shop.ingest()
        assert report.refused.startswith(source.would_leave(left, 2947))
        assert "twinbeat ingest --force" in report.refused
        assert (source.held(), source.problems(), source.shop.ingest()) == (2947, 1, [])
    source.write("a", range(2947))
    assert (source.refusals(), source.held(), source.problems()) == ([], 2947, 0)


def test_force_accepts_one_loss(source):
    source.write("a", range(300))
    assert not any(report.forced for report in source.ingest(force=True))
    source.write("a", range(100))
    assert source.refusals() == [source.would_leave(100, 300)]
    [report] = source.ingest(force=True)
    assert (report.forced, report.verdict.passed, source.held()) == (True, True, 100)
    assert (source.problems(), pending_files(source.shop.workspace, force=True)) == (0, [])
    source.write("a", range(10))
    assert source.refusals() == [source.would_leave(10, 100)]


def test_force_waives_no_fault(catalogue):
    catalogue.write("a", range(300))
    catalogue.shop.ingest()
    catalogue.shop.write("items/a.csv", "i,title", "p1,T", *[",T"] * 9)
    [report] = catalogue.ingest(force=True)
    assert report.refused.startswith("9 of 10 rows have no item.")
    assert (report.forced, catalogue.held()) == (False, 300)
    assert pending_files(catalogue.shop.workspace, force=True) == []


@pytest.mark.parametrize(
    ("held", "left", "refused"), [(100, 50, False), (100, 49, True), (11, 1, False), (2, 0, True)]
)
def test_the_bound_is_half_of_at_least_twenty(catalogue, held, left, refused):
    for rows in (held, left):
        catalogue.write("a", range(rows))
        refusals = catalogue.refusals()
    assert (bool(refusals), catalogue.held()) == (refused, held if refused else left)


def test_the_bound_can_be_changed(catalogue):
    strict = {
        "type": "expect_column_values_to_be_between",
        "kwargs": {"column": "lost_share", "max_value": 0.02},
    }
    catalogue.shop.write("expectations/items.json", json.dumps({"expectations": [strict]}))
    catalogue.write("a", range(100))
    catalogue.shop.ingest()
    catalogue.write("a", range(95))
    assert catalogue.refusals() == [catalogue.would_leave(95, 100)]


def test_a_cut_grid_is_refused(tmp_path):
    shop = Shop(tmp_path, {"path": "grid.csv", "rows": "users"}, kind="ratings")
    for users in (1000, 10):
        shop.write("grid.csv", "user,a,b,c", *(f"u{n},1,2,3" for n in range(users)))
        [report] = shop.ingest()
    assert report.refused.startswith("It would leave 30 of the 3,000 events")


def test_all_shards_cut_are_refused_together(source, monkeypatch):
    source.shards(4, 100)
    source.shop.ingest()
    source.shards(4, 10)
    reads, read = [], intake.read_and_screen
    monkeypatch.setattr(intake, "read_and_screen", lambda *a, **k: reads.append(a) or read(*a, **k))
    assert (source.refusals(), source.held()) == ([source.would_leave(40, 400)] * 4, 400)
    assert len(reads) < 4 * 3
    assert (source.refusals(force=True), source.held(), source.problems()) == ([], 40, 0)


def test_a_user_forgotten_between_two_runs_no_longer_counts_as_left(tmp_path):
    source = Source(tmp_path, "timed")
    source.write("a", range(300))
    source.shop.log("b", *(("leaver", f"p{n}", n) for n in range(200)))
    source.shop.ingest()
    source.write("a", range(10))
    assert source.refusals() == [source.would_leave(210, 500)]
    add_tombstone(source.shop.workspace, "leaver")
    erase(source.shop.workspace)
    source.write("a", range(20))
    assert source.refusals() == [source.would_leave(20, 300)]


def test_deleted_shards_are_refused_until_they_arrive(source):
    shards = source.shards(5, 100)
    source.shop.ingest()
    for path in shards[2:]:
        path.unlink()
    assert source.refusals() == [source.would_leave(200, 500)]
    assert (source.held(), source.shop.ingest(), source.problems()) == (500, [], 1)
    source.shards(5, 100, start=2)
    assert (source.refusals(), source.held(), source.problems()) == ([], 500, 0)


def test_a_file_refused_before_its_other_parts_arrive_is_accepted_with_them(source):
    source.write("a", range(300))
    source.shop.ingest()
    source.write("a", range(100))
    assert source.refusals() == [source.would_leave(100, 300)]
    source.write("b", range(100, 300))
    assert (source.refusals(), source.held(), source.problems()) == ([], 300, 0)


def test_a_typo_in_keep_is_refused(source):
    source.shards(3, 50)
    source.shop.ingest()
    source.configure(keep=[{"column": "i", "matching": "^q"}])
    assert (source.refusals(), source.held()) == ([source.would_leave(0, 150)] * 3, 150)
    source.configure(keep=[{"column": "i", "matching": "^p"}])
    assert (source.refusals(), source.held(), source.problems()) == ([], 150, 0)


def test_rows_that_move_between_files_are_no_loss(source):
    source.write("m", range(300))
    source.shop.ingest()
    for emptied, filled, rows in (("m", "a", 290), ("a", "z", 280)):
        source.write(emptied, [])
        last = source.write(filled, range(rows))
        assert (source.refusals(), source.held()) == ([], rows)
    last.unlink()
    source.shards(3, 90)
    assert (source.refusals(), source.held()) == ([], 270)


def test_rows_that_move_to_a_refused_file_are_a_loss(catalogue):
    catalogue.write("a", range(300))
    catalogue.shop.ingest()
    catalogue.write("a", range(10))
    catalogue.shop.write("items/b.csv", "i,title", *(f"p{n},T" for n in range(300)), *[",T"] * 50)
    assert catalogue.refusals()[0] == catalogue.would_leave(10, 300)
    assert catalogue.held() == 300


def test_turnover_and_expiry_are_no_loss(catalogue):
    catalogue.configure(expires="ends")

    def refusals(*rows):
        catalogue.shop.write("items/a.csv", "i,title,ends", *rows)
        return catalogue.refusals()

    expired = [f"old{n},T,2001-01-01" for n in range(500)]
    assert refusals(*expired, *(f"a{n},T,2999-01-01" for n in range(50))) == []
    assert refusals(*(f"b{n},T," for n in range(50))) == []
    assert refusals(*expired, "b1,T,") == [catalogue.would_leave(1, 50)]
