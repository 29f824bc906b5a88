import numpy as np
import polars as pl
import pytest
from prefect.client.schemas.filters import ArtifactFilter

from tests.support import Shop, command
from twinbeat.core.errors import NotFoundError
from twinbeat.flows import analyse, forget, retrain
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.releases.active import read_active
from twinbeat.tasks.prefect_server.keys import workspace_key

DAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
APPS = [f"=app-{number:02}" for number in range(20)]
SHOWS = [f"show-{number:02}" for number in range(63)]
LIFT = np.where(np.arange(63)[:, None] % 3 == np.arange(20) % 2, 2.5, 0)
COUNTS = np.exp(4 + LIFT + np.random.default_rng(0).normal(0, 0.2, LIFT.shape)).round()
SWEEP = {"item_clusters": [1, 3], "user_clusters": [2], "seeds": 2}


@pytest.fixture
def podcasts(tmp_path, prefect):
    """Three planted kinds of show, of which two each favour one of two kinds of app."""
    shop = Shop(tmp_path / "podcasts")
    cells = [(APPS[app], SHOWS[show], int(n)) for (show, app), n in np.ndenumerate(COUNTS)]
    shop.write("counts.csv", pl.DataFrame(cells, ["user", "item", "count"], orient="row"))
    shows = {"item": SHOWS, "title": [f"<b>{show}" for show in SHOWS], "weekday": DAYS * 9}
    shop.write("shows.csv", pl.DataFrame(shows | {"genre": list("abc") * 21}))
    shop.write("apps.csv", pl.DataFrame({"app": APPS, "platform": ["phone", "web"] * 10}))
    initialise(shop, shop.root / "counts.csv", shop.root / "shows.csv")
    shop.configure(top='use = ["c5"]')
    return shop


def table(shop, name):
    return pl.read_csv(shop.analysis_report.with_name(f"{name}.csv"))


def test_planted_structure_is_found_and_only_the_files_name_users(podcasts, prefect):
    podcasts.configure("[models.c5]\nitem_clusters = 3\nuser_clusters = 2")
    found = analyse(podcasts.root, "show-00", users="apps.csv", **SWEEP)

    indices = {row["against"]: row["adjusted_rand"] for row in found.tracks}
    assert indices["genre"] == indices["platform"] == found.stability["items"] == 1
    assert indices["weekday"] < 0.05
    shares = sorted(row["share_of_volume"] for row in found.item_clusters)
    assert shares == pytest.approx(sorted(COUNTS[n::3].sum() / COUNTS.sum() for n in range(3)))

    labels = {side: {(t.label, t.share) for t in each} for side, each in found.traits.items()}
    assert labels["items"] >= {("genre a", 1), ("genre b", 1), ("genre c", 1)}
    assert labels["users"] >= {("platform phone", 1), ("platform web", 1)}
    assert len(table(podcasts, "item-traits")) == len(found.traits["items"])

    cohort = found.cohort
    assert {day["id"] for day in cohort.week} <= set(SHOWS[::3])
    assert [DAYS[SHOWS.index(day["id"]) % 7] for day in cohort.week] == DAYS
    assert [day["nearest"] for day in cohort.crowding] == [2, 3, 3, 3, 3, 3, 3]
    apart = table(podcasts, "item-distinguishing").filter(cluster=cohort.cluster)
    assert len(apart) == 4
    assert set(apart["id"]) <= {f"'{app}" for app in APPS[::2]}
    mixes = COUNTS / COUNTS.sum(axis=1, keepdims=True)
    mix = table(podcasts, "mix-by-user").sort("user")
    assert mix["share_of_item"].to_list() == pytest.approx(mixes[0], rel=1e-4)
    assert mix["share_of_cohort"].to_list() == pytest.approx(mixes[3::3].mean(axis=0), rel=1e-4)

    page = podcasts.analysis_report.read_text()
    assert ("=app-" in page, "<b>" in page, page.count("<img")) == (True, False, 3)
    assert "</h1>\n<p>Of the 3 item clusters, 3 are each mostly one genre" in page
    key = f"analyse-{workspace_key(podcasts)}"
    (artifact,) = (
        each.data
        for each in prefect.read_artifacts(artifact_filter=ArtifactFilter(key={"any_": [key]}))
    )
    assert "share a topic" in artifact
    assert "=app-" not in artifact + found.model_dump_json()

    analyse(podcasts.root, **SWEEP)
    assert not list(podcasts.reports.rglob("mix*"))
    forget(podcasts.root, APPS[0])
    assert not [file for file in podcasts.reports.rglob("*") if "analysis" in file.parts]


def test_retrain_uses_the_choice_and_the_next_report_describes_it(podcasts, tmp_path):
    counts = "--item-clusters", "1,3", "--user-clusters", "2", "--seeds", "2"
    done = command("analyse", "-w", podcasts.root, "--use-choice", *counts, "--out", tmp_path / "o")
    assert "chooses 3 item clusters by 2" in done.stdout
    assert pl.read_csv(tmp_path / "o/sweep.csv")["model"].to_list()[-2:] == ["biases alone", "svd"]
    retrain(podcasts.root)
    found = analyse(podcasts.root, **SWEEP)
    assert found.version == read_active(podcasts).models["c5"].version
    assert f"c5 version {found.version}" in podcasts.analysis_report.read_text()
    assert found.counts == found.sweep.best
    with pytest.raises(NotFoundError, match="show-99"):
        analyse(podcasts.root, "show-99")


def test_a_click_log_with_a_new_arrival_has_no_svd_to_compare(trained):
    trained.add_events("late", [("visitor", "novelty")])
    found = analyse(trained.root, "novelty", **SWEEP)
    assert list(found.sweep.yardsticks) == ["biases alone"]
    assert (found.cohort.cluster, found.unclustered) == (None, {"items": 1, "users": 1})


def test_a_tiny_table_is_too_little_to_measure(tmp_path, prefect):
    shop = Shop(tmp_path)
    cells = [(user, item, 1 + (user + item) % 5) for user in range(4) for item in range(4)]
    shop.write("ratings.csv", pl.DataFrame(cells, ["user", "item", "rating"], orient="row"))
    initialise(shop, tmp_path / "ratings.csv", None)
    assert analyse(tmp_path, "0", use_choice=True).sweep is None
    assert shop.analysis_report.read_text().count("too little data to measure") == 4
    assert shop.settings.analysis.chosen is None
