from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from twinbeat.core.workers import distribute, names_scheduler, using_pool


class WorkerPool:
    def __init__(self, workers):
        self.workers, self.calls = workers, 0

    def size(self):
        return self.workers

    def run(self, label, calls):
        self.calls += len(calls)
        return [call() for call in calls]


@given(st.lists(st.integers(0, 50)), st.integers(1, 9))
def test_results_keep_their_order_however_the_jobs_are_dealt(jobs, workers):
    with using_pool(pool := WorkerPool(workers)):
        assert distribute("Powers", partial(pow, 2), jobs) == [2**job for job in jobs]
    assert pool.calls == (min(workers, len(jobs)) if len(jobs) > 1 else 0)


def test_only_a_readable_setting_names_a_scheduler(tmp_path):
    file = tmp_path / "twinbeat.toml"
    assert not names_scheduler(file)
    for text, named in ('# scheduler = "a:1"', False), ("[[", False), ('scheduler = "a:1"', True):
        file.write_text(text)
        assert names_scheduler(file) == named
