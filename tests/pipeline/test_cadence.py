import re
from datetime import timedelta

import pytest

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import validate
from twinbeat.models.c5.c5 import C5
from twinbeat.pipeline.cadence import MONTHLY, NIGHTLY, Cadence, describe, period
from twinbeat.pipeline.registry import Registry
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.keys import workspace_key

MODELS = Registry.of(["c5", "item-knn", "popular"], {}, seed=0)


def test_by_default_feature_models_are_monthly_and_the_others_nightly(monkeypatch):
    monkeypatch.setattr(C5, "needs", frozenset({"features"}))
    groups = list(Cadence().retrains(MODELS).items())
    assert groups == [(NIGHTLY, ["item-knn", "popular"]), (MONTHLY, ["c5"])]


def test_models_share_a_cadence_however_it_is_written_and_the_most_frequent_is_first():
    cadence = Cadence(models={"item-knn": "120m", "popular": "2h", "c5": "0  3 * * 1"})
    groups = [(describe(timing), names) for timing, names in cadence.retrains(MODELS).items()]
    assert groups == [("every 2h", ["item-knn", "popular"]), ("cron 0 3 * * 1", ["c5"])]
    assert period("0 3 * * 1") == timedelta(7)


def test_staleness_follows_the_refresh_unless_chosen():
    assert Cadence().stale_after == timedelta(hours=1)
    assert Cadence(refresh="1m").stale_after == timedelta(minutes=4)
    assert Cadence(stale_after="2d").stale_after == timedelta(2)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"refresh": 15}, "`refresh`: 15 is not an interval"),
        ({"refresh": "0m"}, "not an interval"),
        ({"retrain": "nightly"}, "neither an interval"),
        ({"retrain": "0 25 * * *"}, "nor a cron line"),
        ({"retrain": "0 0 30 2 *"}, "nor a cron line"),
        ({"timezone": "Paris"}, "not a time zone"),
        ({"early_retrain": {"cooldown": "1h"}}, "Did you mean `cool_down`?"),
    ],
)
def test_a_mistake_is_named(values, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        validate(Cadence, values)


def test_keys_are_readable_and_tell_namesakes_apart():
    one, other, odd = (workspace_key(Workspace.at(p)) for p in ("/a/My Shop", "/b/My Shop", "/店"))
    assert one != other
    assert re.fullmatch("my-shop-[0-9a-f]{8}", one)
    assert re.fullmatch("workspace-[0-9a-f]{8}", odd)
