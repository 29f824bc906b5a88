"""What a model of your own is written with. See docs/own-models.md."""

from twinbeat.core.rows import UNKNOWN, Floats, Rows, look_up
from twinbeat.core.schema import Section
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.dataset import Dataset
from twinbeat.data.event_types import type_code
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.data.timelines import Timelines
from twinbeat.models.base import Model, Predictions
from twinbeat.models.dense import DenseModel

__all__ = [
    "UNKNOWN",
    "Arrivals",
    "Dataset",
    "DenseModel",
    "Floats",
    "Histories",
    "Increment",
    "Model",
    "Predictions",
    "Query",
    "Rows",
    "Section",
    "Timelines",
    "look_up",
    "type_code",
]
