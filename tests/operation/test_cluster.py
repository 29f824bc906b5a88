import os
import pickle
import socket
from collections import Counter
from contextlib import contextmanager

import numpy as np
import polars as pl
import pytest
from distributed import get_task_stream
from polars.testing import assert_frame_equal
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.settings import temporary_settings

from tests.dask_cluster import Cluster
from tests.support import Shop, command, eventually
from twinbeat.core.errors import SettingsError, TwinbeatError
from twinbeat.core.storage import finished_folders
from twinbeat.flows import analyse, export, refresh, retrain
from twinbeat.pipeline import exports
from twinbeat.pipeline.releases.active import read_active
from twinbeat.tasks import cluster as placing
from twinbeat.tasks import dask_pool
from twinbeat.warehouse import snapshotting
from twinbeat.warehouse.snapshot import Snapshot

SWEEP = {"item_clusters": [2, 5], "user_clusters": [2, 3], "seeds": 2}


@pytest.fixture(scope="module")
def standing(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def cluster(standing):
    standing.have_two_workers()
    return standing


@pytest.fixture(autouse=True)
def several_partitions(monkeypatch):
    monkeypatch.setattr(snapshotting, "EVENTS_A_PARTITION", 1_000)


def on(address, shop):
    shop.configure(top=f'scheduler = "{address}"')
    return shop


@contextmanager
def ran_on_workers(cluster):
    """Fills a count of the tasks that workers finished, by function."""
    counts = Counter()
    with get_task_stream(cluster.client) as stream:
        yield counts
    counts.update(task["key"].split("-")[0] for task in stream.data)


def assert_same_models(shop, other):
    ours, theirs = read_active(shop).models, read_active(other).models
    assert ours.keys() == theirs.keys() == {"c5", "item-knn", "popular"}
    for name in ours:
        np.testing.assert_equal(dict(ours[name].fitted(shop)), dict(theirs[name].fitted(other)))


def test_workers_fit_the_same_models_and_the_run_tells_of_them(
    cluster, tmp_path, trained_once, prefect
):
    shop = on(cluster.address, Shop.create(tmp_path / "shop", ["item-knn", "c5", "popular", "svd"]))
    with ran_on_workers(cluster) as counts:
        state = retrain(shop.root, return_state=True)
    assert state.result().left_out == {"svd": "It cannot be fitted: clicks have no values."}
    assert_same_models(shop, trained_once)
    assert counts["fit_model"] == 3
    assert counts["run_call"] == 2
    run = {"any_": [state.state_details.flow_run_id]}
    [story] = prefect.read_artifacts(artifact_filter=ArtifactFilter(flow_run_id=run))
    assert "| c5 |" in story.data

    def recorded():
        return {task.name for task in prefect.read_task_runs(flow_run_filter=FlowRunFilter(id=run))}

    eventually(lambda: {"Fit c5", "Arrange partitions, part 2"} <= recorded())


def test_the_sweep_is_the_same(cluster, trained):
    alone = analyse(trained.root, **SWEEP)
    with ran_on_workers(cluster) as counts:
        together = analyse(on(cluster.address, trained).root, **SWEEP)
    assert len(alone.sweep.cells) == 4
    assert together.sweep == alone.sweep
    assert counts["run_call"] >= 2


def test_exports_are_the_same_though_a_worker_dies(cluster, trained, tmp_path, monkeypatch):
    pairs, out = tmp_path / "pairs.csv", tmp_path / "out.parquet"
    asked = [(f"user-{n % 160}", f"ad-{n % 211}") for n in range(9_000)]
    pl.DataFrame(asked, ["user", "item"], orient="row").write_csv(pairs)
    monkeypatch.setattr(exports, "BATCH", 32)

    def alone(what, **options):
        exports.export(trained, exports.Order(what, tmp_path / "alone.parquet", **options))
        return pl.read_parquet(tmp_path / "alone.parquet")

    on(cluster.address, trained)
    with ran_on_workers(cluster) as counts:
        done = command("export", "values", "--pairs", pairs, "--out", out, "-w", trained.root)
        assert "Wrote 9,000 rows" in done.stderr
        assert_frame_equal(pl.read_parquet(out), alone("values", pairs=pairs), check_exact=True)
        export(trained.root, "similar", out)
        assert_frame_equal(pl.read_parquet(out), alone("similar"), check_exact=True)
    assert counts == {"run_call": 4}
    with cluster.losing_the_worker_of("run_call"):
        export(trained.root, "for-you", out)
    assert_frame_equal(pl.read_parquet(out), alone("for-you"), check_exact=True)


@pytest.mark.parametrize("task", ["run_call", "fit_model"])
def test_models_are_the_same_though_a_worker_dies(cluster, shop, trained_once, prefect, task):
    with cluster.losing_the_worker_of(task):
        retrain(on(cluster.address, shop).root)
    assert_same_models(shop, trained_once)


def test_a_scheduler_that_is_down_stops_a_retrain_but_no_refresh(trained, monkeypatch):
    monkeypatch.setattr(dask_pool, "PATIENCE_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        on(f"127.0.0.1:{deaf.getsockname()[1]}", trained)
        with pytest.raises(TwinbeatError, match=r"No Dask scheduler answers at 127\.0\.0\.1"):
            retrain(trained.root)
        trained.add_events("today", [("user-1", "ad-2")])
        assert refresh(trained.root).published


def test_the_missing_extra_is_named(shop, monkeypatch):
    monkeypatch.setattr(placing, "find_spec", lambda name: None)
    with pytest.raises(SettingsError, match=r"twinbeat\[dask\]"):
        placing.cluster(on("127.0.0.1:8786", shop)).__enter__()


def test_an_address_needs_a_port(shop):
    with pytest.raises(SettingsError, match="a host and a port"):
        on("scheduler", shop).checked()


def test_workers_elsewhere_need_a_prefect_server_that_they_can_reach():
    with temporary_settings({"api.url": "http://127.0.0.1:4200/api"}):
        dask_pool._check_reach(["tcp://127.0.0.1:4000"])
        with pytest.raises(SettingsError, match="PREFECT_API_URL"):
            dask_pool._check_reach(["tcp://worker.invalid:4000"])


def test_a_snapshot_travels_without_its_arrays(trained_once):
    snapshot = Snapshot(finished_folders(trained_once.snapshots)[-1])
    snapshot.dataset()
    assert len(pickle.dumps(snapshot)) < 1_000


def test_without_a_scheduler_an_export_does_not_import_prefect(trained_once, tmp_path):
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    words = "export", "similar", "--out", tmp_path / "similar.csv", "-w", trained_once.root
    imported = {line.split()[-1] for line in command(*words, env=timed).stderr.splitlines()}
    assert "polars" in imported
    assert not imported & {"prefect", "distributed"}
