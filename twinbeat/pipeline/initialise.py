"""Writing a new workspace's `twinbeat.toml`."""

from pathlib import Path
from typing import Any

from twinbeat.core.errors import SettingsError
from twinbeat.core.storage import replacing
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.guessing.guess import Guess, guess
from twinbeat.sources.guessing.template import sources_toml

HEAD = """\
# Twinbeat settings. What is commented out shows a default or an example.

# use = ["item-knn", "c5", "popular"]  # The models to fit. By default, all that suit the data.
# seed = 0
# scheduler = "tcp://127.0.0.1:8786"  # Fit, sweep and export on Dask. Needs the `dask` extra.
"""

TAIL = """
# [models.c5]
# item_clusters = 15
# user_clusters = 16

# [analysis]  # For `twinbeat analyse`.
# item_clusters = [3, 5, 10, 15, 20, 30]  # The counts that the sweep tries.
# user_clusters = [2, 4, 8, 12, 16, 24]
# seeds = 8
# weekday = "weekday"  # A catalogue column of release weekdays, or of episode dates.
# users = { path = "users.csv" }  # User attributes, to hold the user clusters against.

# [pretrained]  # Encoders for text and image columns. Needs the `pretrained` extra.
# title = "sentence-transformers/all-MiniLM-L6-v2"  # Downloaded from Hugging Face; or a folder.
# photo = "timm/resnet18.a1_in1k"

# [lists]
# max_age_days = 60  # Older items leave the lists. By default, only `expires` ends an item.
# block = ["ad-7", "ad-9"]  # Never listed.
# category = "category"  # The column that caps, alternatives and liked categories go by.
# max_per_category = 3  # In one list. By default, there is no cap.
# new_share = 0.2  # Of the places, for well-matched new arrivals. By default, none.
# new_days = 7  # An item is new until this long after its first event.
# repeats = false  # Whether a list may hold what the user has already taken.
# uncatalogued = false  # Whether a list may hold items that the catalogue lacks.

# [cadence]  # For `twinbeat up` and `twinbeat deploy`.
# refresh = "15m"
# retrain = "0 3 * * *"  # A cron line, or an interval such as "12h".
# retrain_features = "0 4 1 * *"  # For models that learn from the catalogue's features.
# models = { c5 = "6h" }  # Exceptions, by model.
# timezone = "UTC"  # Of the cron lines.
# stale_after = "1h"  # For `twinbeat status --check`. By default, four refresh periods.

# [cadence.early_retrain]
# arrivals = 0.3  # The share of events since the fit whose item or user is new.
# drift = 0.25  # The share of events since the fit that moved to other items.
# min_events = 200
# cool_down = "6h"
"""


def initialise(workspace: Workspace, events: Path, items: Path | None, **choices: Any) -> Guess:
    """Guess how to read the files, but for the columns and kind in `choices`."""
    if workspace.settings_file.exists():
        raise SettingsError(
            f"{workspace.settings_file} exists already. Edit it, or delete it to guess again."
        )
    paths = (str(path.expanduser().absolute()) if path else None for path in (events, items))
    guessed = guess(workspace.root, *paths, **choices)  # type: ignore[arg-type]
    with replacing(workspace.settings_file) as scratch:
        scratch.write_text(HEAD + sources_toml(guessed) + TAIL, encoding="utf-8")
    return guessed
