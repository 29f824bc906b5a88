"""The kinds of log, which differ in what their values mean."""

from typing import Literal

Kind = Literal["clicks", "ratings", "counts"]
