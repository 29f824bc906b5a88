"""Which items may be shown."""

import numpy as np

from twinbeat.dataset import SECONDS_A_DAY, Dataset
from twinbeat.rows import Doubles, Mask


def closing_times(data: Dataset, max_age_days: float | None = None) -> Doubles:
    """When each item stops being eligible: infinity for never, minus infinity for withdrawn.

    An item is eligible while the clock is before this. Its age runs from its `created` column,
    else from its first event.
    """
    catalogue, n_items = data.catalogue, data.n_items
    closing = catalogue.column("expires", n_items).fill_null(np.inf).to_numpy()
    if max_age_days is not None:
        first_event = np.full(n_items, np.inf)
        np.fmin.at(first_event, data.events.item, data.events.time)
        created = catalogue.column("created", n_items).to_numpy()
        born = np.where(np.isnan(created), first_event, created)
        closing = np.minimum(closing, born + max_age_days * SECONDS_A_DAY)
    listed: Mask = catalogue.column("listed", n_items).fill_null(False).to_numpy()
    only_in_events = ~catalogue.holds(n_items) & (data.item_counts > 0)
    return np.where(listed | only_in_events, closing, -np.inf)
