import re
import tomllib

import pytest

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import validate
from twinbeat.pipeline.initialise import HEAD, TAIL
from twinbeat.pipeline.settings import Settings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"top": "sead = 1"}, "Unknown key `sead`. Did you mean `seed`?"),
        ({"tables": "[models.c5]\nrestart = 2"}, "`models.c5.restart`. Did you mean `restarts`?"),
        ({"tables": "[models.c6]"}, "no model 'c6'"),
        ({"tables": "[keep]\nreleases = 0"}, "`keep.releases`"),
        ({"tables": "[[events]]\npath = 'x'\nuser = 1\nitem = 2"}, "`name` of its own"),
        ({"tables": "[pretrained]\nprice = 'a/b'"}, "`pretrained.price` must be a text or image"),
        ({"tables": "[lists]\ncategory = 'price'"}, "`lists.category` must name a category"),
        ({"tables": "[oops"}, "twinbeat.toml"),
    ],
)
def test_a_mistake_is_named(shop, change, message):
    shop.configure(**change)
    with pytest.raises(SettingsError, match=re.escape(message)):
        shop.checked()


def test_the_commented_examples_are_valid():
    text = re.sub(r"^# (?=\[|[\w-]+ = )", "", HEAD + TAIL, flags=re.MULTILINE)
    values = tomllib.loads(text) | {"events": [{"path": "log.csv", "user": 1, "item": 2}]}
    columns = {"title": "text", "photo": "image", "category": "category"}
    values["items"] = [{"path": "a.csv", "item": 1, "columns": columns}]
    assert validate(Settings, values).registry.settings_of("c5").item_clusters == 15
