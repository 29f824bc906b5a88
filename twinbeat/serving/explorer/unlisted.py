"""Why an item is in no list."""

from typing import NamedTuple

import numpy as np

from twinbeat.data.clock import SECONDS_A_DAY
from twinbeat.data.eligibility import Availability


class Obstacle(NamedTuple):
    label: str
    explanation: str


UNRECORDED = Obstacle("Not listed", "This release does not record why. The next one will.")


def obstacles(availability: Availability, item: int, now: float) -> list[Obstacle]:
    """All that apply, since removing one of several would not get the item listed."""
    created, expires = availability.created[item], availability.expires[item]
    born = availability.first_event[item] if np.isnan(created) else created
    found = []
    if not availability.described[item]:
        if not (availability.uncatalogued and availability.seen[item]):
            found.append(Obstacle("Not in the catalogue", "No catalogue row has this id."))
    elif not availability.listed[item]:
        why = "It left the catalogue, was withdrawn through the API, or fails the `keep` rule."
        found.append(Obstacle("Withdrawn", why))
    if availability.blocked[item]:
        found.append(Obstacle("Blocked", "`lists.block` in the settings names it."))
    if created > now:
        found.append(Obstacle("Not yet published", f"Its time comes on {moment(created)}."))
    if expires <= now:
        found.append(Obstacle("Expired", f"It expired on {moment(expires)}."))
    if born + availability.max_age <= now:
        days = availability.max_age / SECONDS_A_DAY
        why = f"It dates from {moment(born)}, and `lists.max_age_days` is {days:g}."
        found.append(Obstacle("Too old", why))
    return found


def moment(seconds: float) -> str:
    """Through NumPy, because a catalogue's "never" may lie beyond the years of `datetime`."""
    return f"{np.datetime64(int(seconds // 60), 'm')} UTC".replace("T", " ", 1)
