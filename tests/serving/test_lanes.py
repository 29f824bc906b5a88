import asyncio
from threading import current_thread, main_thread

from twinbeat.serving.lanes import Lanes


def test_only_a_kind_that_has_been_quick_runs_on_the_event_loop(monkeypatch):
    lanes, clock = Lanes(), [0.0]
    monkeypatch.setattr("twinbeat.serving.lanes.thread_time", lambda: clock[0])

    def on_loop(kind, seconds, times):
        def work():
            clock[0] += seconds
            return current_thread() is main_thread()

        return [asyncio.run(lanes.run(kind, work)) for _ in range(times)]

    quick = on_loop("a", 0.001, 10)
    assert (quick[0], quick[-1]) == (False, True)
    assert not any(on_loop("b", 0.05, 10))
    assert on_loop("a", 0.05, 3) == [True, False, False]
