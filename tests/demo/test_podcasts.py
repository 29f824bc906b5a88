from pathlib import Path

import numpy as np

from twinbeat.demo.podcasts import generate
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.event_files import read_events

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    settings = Workspace(EXAMPLES / name).settings
    [source] = settings.events
    return read_events(EXAMPLES / name / source.path, source, settings.kind)


def test_the_podcast_example_is_what_the_generator_makes():
    events = example("podcasts")["user", "item", "value"]
    assert events.equals(generate().events.cast(dict(events.schema)))
    assert (events["item"].n_unique(), events["user"].n_unique()) == (2_400, 140)
    assert 0.19 < len(events) / (2_400 * 140) < 0.21
    assert events["value"].mean() > 3 * events["value"].median()


def test_shows_of_one_shape_have_alike_audiences():
    podcasts = generate(200, 60, seed=1)
    grid = podcasts.grid()
    likeness = np.corrcoef(np.log1p(grid.drop("show").fill_null(0).to_numpy()))
    shapes = np.array([podcasts.shapes[show] for show in grid["show"]])
    same = shapes[:, None] == shapes
    assert likeness[same & ~np.eye(200, dtype=bool)].mean() > likeness[~same].mean() + 0.05


def test_the_ratings_workbook_reads_cleanly():
    events = example("ratings-grid")
    assert (events["user"].n_unique(), events["item"].n_unique()) == (12, 10)
    assert not events["fault"].count()
