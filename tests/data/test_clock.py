import numpy as np
import pytest

from twinbeat.data.clock import SECONDS_A_DAY, Clock


@pytest.mark.parametrize("ahead_days", [0, 0.9, 400])
def test_a_clock_that_is_extended_keeps_up_whatever_one_visitor_sends(ahead_days):
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 30 * SECONDS_A_DAY, 60_000))
    visitors = rng.integers(1, 5_000, len(times), np.int32)
    clock = Clock.of(times[:50_000], visitors[:50_000])

    for batch in np.split(np.arange(50_000, 60_000), 50):
        stray = times[batch[-1]] + ahead_days * SECONDS_A_DAY
        clock = clock.extended(np.append(times[batch], stray), np.append(visitors[batch], 0))

    ages = clock.ages_of(times[::500])
    np.testing.assert_allclose(ages, (times[-1] - times[::500]) / SECONDS_A_DAY, atol=0.6)
    assert (np.diff(clock.times) >= 0).all() and (np.diff(clock.ages) <= 0).all()
