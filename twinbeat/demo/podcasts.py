"""Generated downloads of podcast shows by listening app. No show, app or count is real.

`python -m twinbeat.demo.podcasts FOLDER` writes the files of examples/podcasts.
"""

import gzip
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

GENRES = ("news", "comedy", "sport", "history", "science", "business", "music", "fiction")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
WEEKDAY_SHARES = (0.22, 0.2, 0.19, 0.18, 0.12, 0.04, 0.05)
SHAPES = 8
FAMILIES = 6
FILLED = 0.2
FOLLOWS_SHAPE = 0.3
"""The share of shows whose genre goes with their audience shape. The others' is drawn freely."""


@dataclass(frozen=True)
class Podcasts:
    events: pl.DataFrame
    """`user` (an app), `item` (a show) and `value` (downloads)."""
    items: pl.DataFrame
    """`item`, `title`, `genre` and `weekday`."""
    shapes: dict[str, int]
    """The planted cluster of each show."""
    families: dict[str, int]
    """The planted cluster of each app."""

    def grid(self) -> pl.DataFrame:
        """A row for each show and a column for each app."""
        grid = self.events.pivot("user", index="item", values="value", sort_columns=True)
        return grid.rename({"item": "show"})


def generate(shows: int = 2_400, apps: int = 140, seed: int = 0) -> Podcasts:
    """log downloads = the show's size + the app's reach + taste[shape, family] + noise."""
    random = np.random.default_rng(seed)
    shape, family = random.integers(SHAPES, size=shows), np.arange(apps) % FAMILIES
    size, reach = random.normal(0, 1.2, shows), -1.1 * np.log(np.arange(1, apps + 1))
    taste = random.normal(0, 0.9, (SHAPES, FAMILIES))
    expected = size[:, None] + reach + taste[shape][:, family]
    # Large audiences are the likeliest to show up at all, and every show and app has one.
    visibility = expected + random.logistic(0, 1.0, expected.shape)
    filled = visibility > np.quantile(visibility, 1 - FILLED)
    filled[np.arange(shows), visibility.argmax(axis=1)] = True
    filled[visibility.argmax(axis=0), np.arange(apps)] = True
    downloads = np.ceil(np.exp(7 + expected + random.normal(0, 0.35, expected.shape)))

    show_ids = np.array([f"show-{number:04}" for number in range(1, shows + 1)])
    app_ids = np.array([f"app-{number:03}" for number in range(1, apps + 1)])
    show, app = filled.nonzero()
    events = {"user": app_ids[app], "item": show_ids[show], "value": downloads[filled].astype(int)}
    follows = random.random(shows) < FOLLOWS_SHAPE
    genres = np.array(GENRES)[np.where(follows, shape, random.integers(len(GENRES), size=shows))]
    items = {
        "item": show_ids,
        "title": [f"{genre.title()} show {number}" for number, genre in enumerate(genres, 1)],
        "genre": genres,
        "weekday": random.choice(WEEKDAYS, shows, p=WEEKDAY_SHARES),
    }
    return Podcasts(
        pl.DataFrame(events),
        pl.DataFrame(items),
        dict(zip(show_ids.tolist(), shape.tolist(), strict=True)),
        dict(zip(app_ids.tolist(), family.tolist(), strict=True)),
    )


def write(podcasts: Podcasts, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    grid = gzip.compress(podcasts.grid().write_csv().encode(), mtime=0)
    (folder / "generated-downloads.csv.gz").write_bytes(grid)
    podcasts.items.rename({"item": "show"}).write_csv(folder / "generated-shows.csv")


if __name__ == "__main__":
    write(generate(), Path(sys.argv[1]))
