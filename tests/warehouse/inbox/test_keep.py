import json
from pathlib import Path

import pytest

from twinbeat.pipeline.settings import Settings
from twinbeat.warehouse.inbox.batches import event_batch, item_batch
from twinbeat.warehouse.inbox.bodies import BatchError

LOG = {"path": "log", "user": "Visitor ID", "item": "sku", "value": "qty", "session": 4}
NO_BOTS = {"column": "user_agent", "not_matching": "(?i)bot"}


def is_kept(row, *sources):
    events = [LOG | {"name": str(place)} | source for place, source in enumerate(sources)]
    body = json.dumps([{"user": "u", "item": "i"} | row]).encode()
    batch = event_batch(body, Settings(events=events))
    assert len(batch.events) + batch.filtered_events == 1
    return bool(batch.events)


def items(*rows, keep=()):
    columns = {"category": "category", "price": "number", "tags": "tags"}
    catalogue = {"path": "items", "item": "id", "title": "name", "columns": columns, "keep": keep}
    settings = Settings(events=[LOG], items=[catalogue])
    return item_batch(json.dumps(rows).encode(), settings, Path())


@pytest.mark.parametrize(
    ("condition", "row", "kept"),
    [
        ({"column": "visitor_id", "not_matching": "^bot"}, {"user": "bot-1"}, False),
        ({"column": "visitor_id", "not_matching": "^bot"}, {}, True),
        ({"column": "sku", "none_of": [7]}, {"item": "7"}, False),
        ({"column": "qty", "above": 0}, {"value": -1}, False),
        ({"column": "qty", "above": 5}, {}, True),
        ({"column": 4, "none_of": ["test"]}, {"session": "test"}, False),
        ({"column": 4, "present": True}, {}, False),
        ({"column": 9, "equals": True}, {"column_9": False}, False),
        (NO_BOTS, {"user_agent": "Googlebot"}, False),
        (NO_BOTS, {"user_agent": "Googlebot", "time": "soon"}, False),
        (NO_BOTS, {"user_agent": "Firefox"}, True),
        ({"column": "country", "equals": "FR"}, {}, True),
        ({"column": "country", "present": True}, {}, True),
        ({"column": "country", "present": True}, {"country": ""}, False),
    ],
)
def test_a_condition_tests_the_field_that_its_column_feeds(condition, row, kept):
    assert is_kept(row, {"keep": [condition]}) == kept


@pytest.mark.parametrize(("time", "kept"), [(5, False), (2000, True), ("2020-01-01", True)])
def test_a_time_is_tested_if_it_is_written_as_in_the_files(time, kept):
    source = {"time": "at", "time_format": "epoch-s", "keep": [{"column": "at", "above": 1000}]}
    assert is_kept({"time": time}, source) == kept


@pytest.mark.parametrize(
    ("row", "kept"),
    [
        ({"type": "view", "value": 0}, True),
        ({"type": "view", "user_agent": "bot"}, False),
        ({"type": "Purchase", "user_agent": "bot"}, True),
        ({"type": "purchase", "value": 0}, False),
        ({"type": "impression"}, False),
        ({"value": 0}, False),
        ({}, True),
    ],
)
def test_the_type_chooses_the_sources_whose_conditions_apply(row, kept):
    views = {"type": "action", "keep": [{"column": "action", "one_of": ["view"]}, NO_BOTS]}
    orders = {"constant_type": "purchase", "keep": [{"column": "qty", "above": 0}]}
    assert is_kept(row, views, orders) == kept


def test_a_type_that_no_source_has_is_held_to_all():
    orders = {"constant_type": "purchase", "keep": [NO_BOTS]}
    assert is_kept({"type": "view"}, orders)
    assert not is_kept({"type": "view", "user_agent": "bot"}, orders)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"age": "old"}, "unreadable_value"),
        ({"agent": "x"}, "unknown field"),
        ({"item": None, "type": "purchase"}, "missing_id"),
    ],
)
def test_a_row_that_cannot_be_judged_is_refused(row, reason):
    with pytest.raises(BatchError, match=reason):
        is_kept(row, {"keep": [{"column": "age", "above": 17}]})


def test_a_page_view_with_no_item_does_not_refuse_its_batch():
    rows = [{"user": "u", "type": "page_view"}, {"user": "u", "item": "i", "type": "page_view"}]
    batch = event_batch(json.dumps(rows).encode(), Settings(events=[LOG]))
    assert (len(batch.events), batch.filtered_events) == (1, 1)


def test_filtered_items_are_withdrawn_and_other_columns_are_not_stored():
    keep = [
        {"column": "Category", "none_of": ["adult"]},
        {"column": "tags", "none_of": ["hidden"]},
        {"column": "status", "equals": "active"},
        {"column": "name", "present": True},
    ]
    batch = items(
        {"item": "a", "title": "A", "category": "adult"},
        {"item": "b", "title": "B", "status": "sold"},
        {"item": "c"},
        {"item": "d", "title": "D", "tags": ["hidden"]},
        {"item": "e", "title": "E", "status": "active"},
        {"item": "f", "title": "F"},
        keep=keep,
    )
    assert (batch.withdrawn, batch.filtered_items, len(batch)) == (list("abcd"), 4, 6)
    assert b"active" not in batch.line()


def test_a_filtered_item_needs_its_id():
    with pytest.raises(BatchError, match="missing_id"):
        items({"item": " ", "price": 0}, keep=[{"column": "price", "above": 0}])


def test_two_rows_for_one_item_are_merged_as_in_a_file():
    rows = {"item": "a", "title": "Mug", "status": "active"}, {"item": "a", "price": 9}
    keep = [{"column": "status", "equals": "active"}]
    batch = items(*rows, keep=keep)
    assert (batch.items[-1].title, json.loads(batch.items[-1].attributes)["price"]) == ("Mug", 9)
    assert batch.withdrawn == []
    assert items(*rows, {"item": "a", "status": "sold"}, keep=keep).withdrawn == ["a"]
