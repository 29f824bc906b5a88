"""The beats without Prefect or gates, for tests that need many of them."""

from twinbeat.pipeline.releases import draft as drafts
from twinbeat.pipeline.releases.active import activate
from twinbeat.pipeline.releases.live import live_release
from twinbeat.pipeline.releases.neighbours import store_neighbours
from twinbeat.pipeline.releases.pruning import prune
from twinbeat.pipeline.training.fit import fit_version
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot


def retrain(shop, *names):
    shop.ingest()
    versions, trials = {}, StoredTrials(shop.workspace, shop.snapshot())
    for name in names:
        versions[name] = fit_version(trials, name, dict(versions))
    activate(shop.workspace, list(versions.values()), {})
    refresh(shop)


def refresh(shop):
    shop.ingest()
    workspace = shop.workspace
    snapshot = Snapshot(take_snapshot(workspace, after=drafts.extensible(workspace)))
    draft = drafts.start_draft(workspace, snapshot)
    for name in draft.manifest.models:
        drafts.place_arrivals(workspace, snapshot, draft, name)
    store_neighbours(draft, live_release(workspace), thorough=True)
    assert drafts.publish(workspace, draft)
    prune(workspace, snapshot.name, releases_kept=1)
    return snapshot
