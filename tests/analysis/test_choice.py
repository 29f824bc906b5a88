import pytest

from twinbeat.analysis.choice import record_choice
from twinbeat.core.errors import SettingsError
from twinbeat.pipeline.analysis_settings import Counts


def test_a_choice_replaces_the_last_and_yields_to_the_models_own_counts(shop):
    before = shop.settings_file.read_text()
    record_choice(shop, Counts(item_clusters=3, user_clusters=4))
    shop.configure("[models.c5]\nuser_clusters = 9")
    record_choice(shop, Counts(item_clusters=5, user_clusters=6))
    settings = shop.settings.registry.settings_of("c5")
    assert (settings.item_clusters, settings.user_clusters) == (5, 9)
    assert before.strip() in shop.settings_file.read_text()


def test_a_file_that_cannot_take_the_table_is_left_alone(shop):
    shop.configure(top="analysis = { seeds = 2 }")
    before = shop.settings_file.read_text()
    with pytest.raises(SettingsError, match="item_clusters = 3"):
        record_choice(shop, Counts(item_clusters=3, user_clusters=4))
    assert shop.settings_file.read_text() == before
