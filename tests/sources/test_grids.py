import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import twinbeat
from tests.support import Shop
from twinbeat.cli.pipeline import commands
from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.flows import ingest, retrain
from twinbeat.pipeline.overview import quarantined_rows
from twinbeat.sources.event_files import read_events
from twinbeat.sources.guessing.guess import guess
from twinbeat.sources.source_settings import EventSource
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot

EXAMPLES = Path(__file__).parents[2] / "examples"


def save(file, rows):
    if file.suffix == ".csv":
        file.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    else:
        with xlsxwriter.Workbook(file) as book:
            sheet = book.add_worksheet()
            sheet.write(0, 0, "A title")
            for place, row in enumerate(rows, 2):
                sheet.write_row(place, 1, row)
    return file


def labelled(values, mark=""):
    """The rows of a grid in which `mark` stands for 0."""
    top = ["", *(f"i{item}" for item in range(values.shape[1]))]
    rows = enumerate(values.tolist())
    return [top, *([f"u{user}", *(value or mark for value in row)] for user, row in rows)]


def read(file, **options):
    found = guess(file.parent, file.name, **options)
    events = read_events(file, found.events, found.kind).filter(filtered=False)
    assert not events["fault"].count()
    return {(user, item): value for user, item, value in events["user", "item", "value"].rows()}


@pytest.mark.parametrize("name", ["grid.csv", "grid.xlsx"])
@pytest.mark.parametrize("rows", ["users", "items"])
@settings(max_examples=25)
@given(
    st.lists(st.sampled_from(["", "?", "mark", 1, 2.5, 5]), min_size=12, max_size=12),
    st.sampled_from(["", "who"]),
    st.sampled_from([0, "x"]),
)
def test_a_grid_gives_its_filled_cells(tmp_path_factory, name, rows, cells, corner, mark):
    sides, tops = ["007", 7, "c"], [10, "b", "0.50", "Book"]
    cells = [mark if cell == "mark" else cell for cell in cells]
    table = [[side, *cells[4 * row : 4 * row + 4]] for row, side in enumerate(sides)]
    file = save(tmp_path_factory.mktemp("grid") / name, [[corner, *tops], *table])
    expected = {
        (str(side), str(top))[:: 1 if rows == "users" else -1]: cell
        for side, *row in table
        for top, cell in zip(tops, row, strict=True)
        if cell not in ("", "?", mark)
    }
    if expected:
        assert read(file, rows=rows, unseen=str(mark)) == expected
    else:
        with pytest.raises(SettingsError, match="no numbers"):
            read(file, rows=rows, unseen=str(mark))


@pytest.mark.parametrize("name", ["grid.csv", "grid.xlsx"])
@pytest.mark.parametrize("first", [(5, 3, 4), (5, "", 2.5), ("?", 4, 4), (130, 27, 912)])
def test_values_are_not_taken_for_labels(tmp_path, name, first):
    file = save(tmp_path / name, [["Alien", "Heat", "Up"], *([cell, 1, 2] for cell in first)])
    with pytest.raises(SourceError, match="labels with --user"):
        read(file, rows="users")


def test_values_are_not_taken_for_a_header(tmp_path):
    file = save(tmp_path / "g.csv", [["ann", 5, 3], ["bob", 4, ""]])
    for header in (None, False):
        with pytest.raises(SettingsError, match="--header"):
            read(file, rows="users", header=header)
    assert read(file, rows="users", header=True) == {("bob", "5"): 4}


def test_numbers_as_labels(tmp_path):
    for corner, options in [("", {}), ("User ID", {}), ("user/film", {}), ("Kunde", {"user": 1})]:
        file = save(tmp_path / "g.csv", [[corner, "a", "b"], [2, "5E+00", ""], [1, "3E+00", ""]])
        assert read(file, rows="users", **options) == {("2", "a"): 5, ("1", "a"): 3}
    source = EventSource(path="g.csv", rows="users")
    assert len(read_events(file, source, "ratings")) == 2
    save(file, [["a", "b"], [5, 1], [5, 2], ["", 3]])
    with pytest.raises(SourceError, match="`user`"):
        read_events(file, source, "ratings")


def test_numbers_that_count_up_are_labels(tmp_path):
    file = save(tmp_path / "g.csv", [["Respondent", "a"], *([n, 4] for n in range(101, 109))])
    assert read(file, rows="users") == {(str(n), "a"): 4 for n in range(101, 109)}


def test_a_sheet_of_notes_is_no_grid(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "g.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Read me", "5 is best"])
        pl.DataFrame({"user": ["u"], "a": [4]}).write_excel(book)
    assert read(tmp_path / "g.xlsx", rows="users") == {("u", "a"): 4}


@pytest.mark.parametrize("name", ["grid.csv", "grid.xlsx"])
def test_a_title_is_not_taken_for_the_header_of_a_sparse_grid(tmp_path, name):
    empty = [[f"u{number}", "", ""] for number in range(4)]
    title = [["Ratings", "", ""]] * name.endswith(".csv")  # `save` gives a workbook its own.
    file = save(tmp_path / name, [*title, ["", "a", "b"], *empty, ["v", 3, 4]])
    assert read(file, rows="users") == {("v", "a"): 3, ("v", "b"): 4}


def test_zeros_are_asked_about_only_in_ratings(tmp_path):
    file = save(tmp_path / "g.csv", [["", "a", "b"], ["u", 0, 4], ["v", 3, "0.0"]])
    with pytest.raises(SettingsError, match="--unseen 0"):
        read(file, rows="users")
    assert len(read(file, rows="users", unseen="?")) == 4
    assert len(read(file, rows="users", unseen="0")) == 2
    save(file, [["", "a", "b"], ["u", 0, 1], ["v", 1, 0]])
    assert list(read(file, rows="users")) == [("u", "b"), ("v", "a")]


def test_summaries_are_left_out(tmp_path):
    rows = [["", "a", "b", "Mean"], ["u", 2, 3, 2.5], ["Total", 2, 3, ""]]
    assert read(save(tmp_path / "g.csv", rows), rows="users") == {("u", "a"): 2, ("u", "b"): 3}


@pytest.mark.parametrize(
    "header", ["user,a,b,c", ",1,2,3", "user,Song,Book,Game", "movie,Member,b,c", "user,a,Book"]
)
def test_a_grid_is_not_taken_for_a_log(tmp_path, header):
    names = header.split(",")
    rows = [row[: len(names)] for row in ([1, 5, "?", 3], [2, 4, 2, ""], [3, 1, 2, 2])]
    with pytest.raises(SettingsError, match="--rows users"):
        read(save(tmp_path / "g.csv", [names, *rows]))


def test_a_log_is_not_taken_for_a_grid(tmp_path):
    rows = [["user", "item", "rating"], *(["u", item, 3] for item in range(5))]
    with pytest.raises(SettingsError, match="Leave out --rows"):
        read(save(tmp_path / "log.csv", rows), rows="users")


def test_cells_without_a_sure_place_are_faults(tmp_path):
    rows = [["", "a", ""], ["u", 1, 2], ["", 3, ""], ["v", "", "", 4], ["w", 5, ""]]
    file = save(tmp_path / "g.csv", rows)
    source = guess(tmp_path, file.name, rows="users").events
    faults = read_events(file, source, "ratings")["fault"].to_list()
    assert faults == [None, "missing_id", "missing_id", "malformed_row", None]


def test_error_cells_are_quarantined_with_their_place(tmp_path):
    with xlsxwriter.Workbook(file := tmp_path / "g.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([["user", "a", "b"], ["u", 4], ["v"], [None, 2]], 2):
            sheet.write_row(place, 1, row)
        for cell, error in {"D4": "#DIV/0!", "C5": "#N/A", "D5": "#REF!", "B6": "#NAME?"}.items():
            sheet.write_formula(cell, "=1/0", None, error)
    found = guess(tmp_path, file.name, rows="users")
    assert read_events(file, found.events, found.kind)["fault", "raw"].rows() == [
        (None, None),
        ("unreadable_value", "row 1 (u), column 3 (b): #DIV/0!"),
        ("unreadable_value", "row 2 (v), column 3 (b): #REF!"),
        ("missing_id", "row 3 (#NAME?), column 2 (a): 2"),
    ]


@pytest.mark.parametrize("name", ["grid.csv", "grid.xlsx"])
@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["user", "a", "b", "a "], ["u", 1, 2, ""], ["v", "", 2, 3]], "columns (2 and 4|3 and 5)"),
        ([["user", "a", "b"], ["u", 1, ""], ["v", 2, 3], ["u", "", 4]], "rows 1 and 3 have the"),
        ([["user", 1, 2], ["u", 4, 5], ["user", 2, 1], ["v", 3, 4]], "row 2 is a second header"),
    ],
)
def test_repeated_labels_are_not_merged(tmp_path, name, rows, message):
    file = save(tmp_path / name, rows)
    with pytest.raises(SourceError, match=message):
        read_events(file, EventSource(path=name, rows="users"), "ratings")
    with pytest.raises(SourceError, match=message):
        guess(tmp_path, name, rows="users")


def test_labels_that_are_left_out_may_repeat(tmp_path):
    rows = [["", "a", "Mean", "b", "Mean"], ["u", 2, 2, 3, 3]]
    assert read(save(tmp_path / "g.csv", rows), rows="users") == {("u", "a"): 2, ("u", "b"): 3}


def test_a_column_of_words_is_left_out_or_asked_about(tmp_path):
    file = save(tmp_path / "grid.csv", [["id", "b", "who"], [1, 4, "u1"], [2, 3, "u2"]])
    with pytest.raises(SettingsError, match="column of labels with --user"):
        guess(tmp_path, file.name, rows="users")
    for labels, items in [("who", ["id", "b"] * 2), ("id", ["b"] * 2)]:
        found = guess(tmp_path, file.name, rows="users", user=labels)
        events = read_events(file, found.events, found.kind).filter(filtered=False)
        assert events["item"].to_list() == items


def test_a_rewritten_grid_replaces_the_last(tmp_path, prefect):
    values, shop = np.random.default_rng(0).integers(0, 6, (8, 6)), Shop(tmp_path)
    values[0, :2] = 1
    file = save(tmp_path / "grid.csv", labelled(values, 0))
    words = ["init", "--events", str(file), "--rows", "users", "--unseen", "0", "-w", str(tmp_path)]
    assert CliRunner().invoke(commands, words).exit_code == 0
    ingest(shop.root)
    values[0, :2] = 0, 5
    save(file, [*labelled(values), ["new", "", "good"]])
    ingest(shop.root)
    assert quarantined_rows(shop)["reason", "row"].rows() == [
        ("unreadable_value", "row 9 (new), column 3 (i1): good")
    ]
    stored = Snapshot(take_snapshot(shop)).dataset().events.value
    assert sorted(stored) == sorted(values[values > 0])


def example(name, tmp_path):
    ignore = shutil.ignore_patterns(".twinbeat")
    return Shop(shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=ignore))


def test_the_ratings_example_shows_working_that_adds_up(tmp_path, prefect):
    shop = example("ratings-grid", tmp_path)
    retrain(shop.root)
    assert set(shop.status().models) == {"user-knn", "item-knn", "c5", "popular"}
    answer = twinbeat.open(shop.root).predict("user 1", "item 5", model="user-knn", explain=True)
    terms = answer["working"]["terms"]
    assert sum(term["label"] == "neighbour" for term in terms) > 2
    assert sum(term["contribution"] for term in terms) == pytest.approx(answer["value"])


def test_the_podcast_example_is_taken_in_whole(tmp_path, prefect):
    shop = example("podcasts", tmp_path)
    counts = pl.read_csv(shop.root / "generated-downloads.csv.gz")[:, 1:].fill_null(0).to_numpy()
    assert [file.stored for file in ingest(shop.root).files] == [2_400, np.count_nonzero(counts)]
