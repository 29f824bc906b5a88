"""Handing the sweep's choice to retrain, as a table in `twinbeat.toml` that anyone can see."""

import re
import shutil

from twinbeat.core.errors import SettingsError
from twinbeat.core.storage import replacing
from twinbeat.pipeline.analysis_settings import Counts
from twinbeat.pipeline.settings import load_settings
from twinbeat.pipeline.workspace import Workspace

EARLIER = re.compile(r"^\[analysis\.chosen\].*(?:\n(?:item|user)_clusters\b.*){2}\n?", re.MULTILINE)
TABLE = """\
[analysis.chosen]  # From `twinbeat analyse --use-choice`. [models.c5] overrides it.
item_clusters = {item_clusters}
user_clusters = {user_clusters}
"""


def record_choice(workspace: Workspace, counts: Counts) -> None:
    """The rest of the file stays as it is written."""
    file, table = workspace.settings_file.resolve(), TABLE.format(**counts.model_dump())
    text, replaced = EARLIER.subn(table, file.read_text(encoding="utf-8"))
    with replacing(file) as scratch:
        scratch.write_text(text if replaced else f"{text.rstrip()}\n\n{table}", encoding="utf-8")
        shutil.copymode(file, scratch)
        try:
            load_settings(scratch)
        except SettingsError:
            raise SettingsError(
                f"Cannot add [analysis.chosen] to {file} as it is laid out. Set item_clusters = "
                f"{counts.item_clusters} and user_clusters = {counts.user_clusters} in [models.c5]."
            ) from None
