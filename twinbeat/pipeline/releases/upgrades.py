"""Reading the lookups of a format 1 release, which lacks what posts are weighed against."""

import numpy as np

from twinbeat.core.rows import Arrays
from twinbeat.data.clock import SECONDS_A_DAY, Clock
from twinbeat.data.eligibility import Availability
from twinbeat.data.kinds import Kind
from twinbeat.data.scale import Scale


def upgraded_lookups(arrays: Arrays) -> Arrays:
    """Its items stay as eligible as they were, and every entry of a history is a liking."""
    return {
        **arrays,
        **Availability.fixed(arrays["eligible"]).pack(),
        "good_until": np.array(np.inf),
        "history_neutral": np.array(-np.inf),
        "history_ordered": np.array(True),
    }


def upgraded_logs(arrays: Arrays, kind: Kind) -> Arrays:
    """Each entry of a history stands for one event, dated so that any post comes after it."""
    ages, values = (arrays[f"history_{name}"].astype(np.float64) for name in ("ages", "values"))
    ends = np.array([ages.max(initial=0) + 1, 0])
    columns = {
        "starts": arrays["history_starts"],
        "item": arrays["history_columns"],
        "time": -SECONDS_A_DAY * ages if ages.any() else np.array([np.nan]),
        "value": np.expm1(values) if kind == "counts" else values,
        "weight": np.ones(1, np.float32),
        "consumed": arrays["history_consumed"],
        "ordered": np.zeros(1, np.bool_),
        "posted": np.zeros(1, np.bool_),
        **{name: np.zeros(1, np.uint32) for name in ("event_id", "session_id", "type")},
        "clock": np.array(Clock(-SECONDS_A_DAY * ends, ends)),
        "scale": np.array(Scale()),
    }
    return arrays | {f"log_{name}": column for name, column in columns.items()}
