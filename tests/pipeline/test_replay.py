import numpy as np
import polars as pl
import pytest

from twinbeat.core.errors import SettingsError
from twinbeat.evaluation.split import choose_split
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.replay import replay
from twinbeat.reports.replay_report import advice


def daily_visits(turnover):
    """Each day, every user takes three of forty items, of which `turnover` are new that day."""
    rng = np.random.default_rng(0)
    rows = [
        (f"{user}-{day // 2}", day * turnover + item, day * 86_400 + user * 600 + place)
        for day in range(24)
        for user in range(140)
        for place, item in enumerate(rng.choice(40, 3, replace=False))
    ]
    return pl.DataFrame(rows, ["user", "item", "time"], orient="row")


def replayed(events, shop):
    return replay(choose_split(from_frames(events)[0]), shop.settings.registry, ["popular"])


def test_refresh_wins_back_all_that_a_counting_model_loses(shop):
    shop.configure("[models.popular]\nhalf_weight_days = 0.01")
    found = replayed(daily_visits(turnover=5), shop)
    decays = found.tasks["similar"]
    assert [decay.days for decay in decays] == [1, 2, 4, 8]
    assert [decay.refreshed.value for decay in decays] == [1] * 4
    stale = [decay.unrefreshed.value for decay in decays]
    assert stale == sorted(stale, reverse=True)
    assert stale[-1] == 0
    assert advice(decays).startswith("Retrain: waiting 8 days shows no clear loss. Refresh more")


def test_nothing_is_lost_where_nothing_changes(shop):
    decays = replayed(daily_visits(turnover=0), shop).tasks["similar"]
    assert [decay.unrefreshed.value for decay in decays] == pytest.approx([1] * 4, abs=0.1)


def test_a_replay_needs_times_that_differ(shop):
    with pytest.raises(SettingsError, match="have no times"):
        replayed(daily_visits(0).drop("time"), shop)
    with pytest.raises(SettingsError, match="too little time"):
        replayed(daily_visits(0).with_columns(time=1_000), shop)
