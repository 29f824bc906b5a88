from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from twinbeat.core.workers import employing, names_scheduler, spread


class Crew:
    def __init__(self, workers):
        self.workers, self.errands = workers, 0

    def size(self):
        return self.workers

    def run(self, label, errands):
        self.errands += len(errands)
        return [errand() for errand in errands]


@given(st.lists(st.integers(0, 50)), st.integers(1, 9))
def test_results_keep_their_order_however_the_jobs_are_dealt(jobs, workers):
    with employing(crew := Crew(workers)):
        assert spread("Powers", partial(pow, 2), jobs) == [2**job for job in jobs]
    assert crew.errands == (min(workers, len(jobs)) if len(jobs) > 1 else 0)


def test_only_a_readable_setting_names_a_scheduler(tmp_path):
    file = tmp_path / "twinbeat.toml"
    assert not names_scheduler(file)
    for text, named in ('# scheduler = "a:1"', False), ("[[", False), ('scheduler = "a:1"', True):
        file.write_text(text)
        assert names_scheduler(file) == named
