import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from twinbeat.warehouse.inbox.segments import Batch, Event, Segments, stored_event_id
from twinbeat.warehouse.inbox.tail import Tail


@pytest.fixture
def segments(tmp_path):
    return Segments(tmp_path / "inbox")


def click(item, **batch):
    event = Event("u", item, None, None, None, 0, 1.0, 0)
    return Batch(**{"at": 0} | batch, events=[event])


def stored(segments):
    tail = Tail(segments)
    tail.catch_up()
    return [event.item for batch in tail.batches_after((0, 0))[0] for event in batch.events]


@pytest.mark.parametrize("sealed", [False, True])
def test_a_line_torn_at_any_byte_is_passed_over_and_can_be_sent_again(segments, sealed):
    line = click("é").line()
    for length in range(0, len(line), 3):
        shutil.rmtree(segments.folder, ignore_errors=True)
        Tail(segments).append(click("a"))
        with segments.path(segments.numbers()[-1]).open("ab") as stream:
            stream.write(line[:length])
        if sealed:
            segments.seal()
        assert stored(segments) == ["a"]
        assert Tail(segments).append(click("é")) == 1
        assert stored(segments) == ["a", "é"]


def test_writers_that_race_with_each_other_and_with_sealing_store_each_event_once(segments):
    items = [str(number) for number in range(40)]

    def write(_):
        tail, accepted = Tail(segments), 0
        for item in items:
            accepted += tail.append(click(item))
            if item.endswith("7"):
                segments.seal()
        return accepted

    with ThreadPoolExecutor(3) as threads:
        assert sum(threads.map(write, range(3))) == len(items)
    assert stored(segments) == items


def test_a_key_marks_a_retry_until_it_expires(segments):
    tail = Tail(segments)
    assert tail.append(click("a", key="k", key_expires=60)) == 1
    assert tail.append(click("b", key="k", at=59)) == 0
    assert tail.append(click("c", key="k", at=61)) == 1
    assert tail.append(click("d", key="k", at=1e9)) == 0


def test_a_deleted_inbox_goes_on_from_a_higher_number(segments):
    Tail(segments).append(click("a"))
    [sealed] = segments.seal()
    shutil.rmtree(segments.folder)
    Tail(segments).append(click("b"))
    assert segments.numbers()[0] > sealed


def test_an_event_id_marks_a_retry_only_with_the_same_user_and_item(segments):
    def post(user, item, time):
        event = Event(user, item, None, None, "1", time, 1.0, 0)
        return Tail(segments).append(Batch(at=0, events=[event]))

    assert [post("u", "a", 0), post("u", "a", 1), post("v", "a", 0), post("u", "b", 0)] == [
        1,
        0,
        1,
        1,
    ]


def test_the_id_of_an_untimed_post_is_as_earlier_warehouses_hold_it():
    [event] = click("a").events
    assert stored_event_id(event) == "7a8aa7db1670d29910010d545992d310"
    assert stored_event_id(event._replace(event_id="own")) == "own"
