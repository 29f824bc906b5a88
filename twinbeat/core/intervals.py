"""Intervals as settings write them, such as "15m"."""

import re
from datetime import timedelta
from typing import Annotated

from pydantic import BeforeValidator

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def read_interval(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if not (match := re.fullmatch(r"([1-9]\d{0,4}) ?([smhd])", str(text))):
        raise ValueError(f'{text!r} is not an interval such as "90s", "15m", "6h" or "7d"')
    return timedelta(**{UNITS[match[2]]: int(match[1])})


Interval = Annotated[timedelta, BeforeValidator(read_interval)]
