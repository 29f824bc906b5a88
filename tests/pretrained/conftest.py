import polars as pl
import pytest

from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.pretrained.columns import encode_column

SETTINGS = """
[[events]]
path = "events.csv"
user = "user"
item = "item"
[[items]]
path = "items.csv"
item = "item"
columns = {{ title = "text", photo = "image" }}
[pretrained]
{column} = "{encoder}"
"""


@pytest.fixture
def encode(tmp_path):
    """Encodes values in a workspace at `tmp_path`, and gives their vectors and the report."""

    def encode(column, encoder, values):
        workspace = Workspace(tmp_path)
        workspace.settings_file.write_text(SETTINGS.format(column=column, encoder=encoder))
        values = pl.Series(column, values, pl.String)
        encoded = encode_column(workspace, values)
        return encoded.vectors(values), encoded.report

    return encode
