"""A small workspace for the warehouse tests to write files into."""

import json
import time
from datetime import UTC, date, datetime, timedelta

import tomli_w

from twinbeat.core.errors import GateError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.backfill import Window
from twinbeat.warehouse.connection import connect
from twinbeat.warehouse.inbox.batches import event_batch, item_batch
from twinbeat.warehouse.inbox.segments import Batch, Segments
from twinbeat.warehouse.inbox.tail import Tail
from twinbeat.warehouse.intake import pending_files, take_in
from twinbeat.warehouse.posts import seal_posts, take_in_posts
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot

START = int(datetime(2020, 1, 1, tzinfo=UTC).timestamp())
D = 86_400
LOG = {"path": "log/*.csv", "user": "u", "item": "i", "time": "t", "time_format": "epoch-s"}
TOTALS = {"path": "log/*.csv", "user": "u", "item": "i", "value": "v"}
CATALOGUE = {"path": "items/*.csv", "item": "i", "title": "title"}


def day(number):
    return date(2020, 1, 1) + timedelta(number)


def backfill(shop, first=0, last=9, dry_run=False):
    """(added, removed) for each day that changes, and None for a refused one."""
    window, changes, refused = Window(shop.workspace, day(first), day(last)), {}, []
    window.read()
    for each in window.days:
        try:
            report = window.mend(each, refused, dry_run)
            changes[(each - day(0)).days] = report.added, report.removed
        except GateError:
            refused.append(each)
            changes[(each - day(0)).days] = None
    return {number: change for number, change in changes.items() if change != (0, 0)}


class Shop:
    def __init__(self, root, *events, **settings):
        self.root = Workspace.at(root).root
        self.root.mkdir(exist_ok=True)
        self.configure(*events, **settings)

    @property
    def workspace(self):
        """A new one each time, as each run has."""
        return Workspace(self.root)

    def configure(self, *events, kind="clicks", **settings):
        document = {"kind": kind, "events": list(events), **settings}
        self.workspace.settings_file.write_text(tomli_w.dumps(document))

    def write(self, name, *lines, end="\n"):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(lines) + end)
        return path

    def log(self, name, *rows, header="u,i,t"):
        """Rows are (user, item, seconds after START, anything else)."""
        lines = (",".join(map(str, (u, i, START + t, *rest))) for u, i, t, *rest in rows)
        return self.write(f"log/{name}.csv", header, *lines)

    def append(self, batch):
        accepted = Tail(Segments(self.workspace.inbox)).append(batch)
        time.sleep(0.02)  # Files are dated by a coarser clock.
        return accepted

    def post_events(self, *rows, key=None):
        return self.append(event_batch(json.dumps(rows).encode(), self.workspace.settings, key))

    def post_items(self, *rows):
        self.append(item_batch(json.dumps(rows).encode(), self.workspace.settings, self.root))

    def withdraw(self, item):
        self.append(Batch(at=time.time(), withdrawn=[item]))

    def ingest(self):
        reports = [take_in_posts(self.workspace)] if seal_posts(self.workspace) else []
        reports += [take_in(self.workspace, file) for file in pending_files(self.workspace)]
        for r in reports:
            assert r.rows == r.stored + r.duplicate + r.filtered + r.quarantined
            assert r.duplicate >= 0
        return reports

    def snapshot(self):
        return Snapshot(take_snapshot(self.workspace))

    def events(self, column="time"):
        """(user, item, seconds after START or value), in the snapshot's order."""
        snapshot = self.snapshot()
        events = snapshot.dataset().events
        users, items = [*snapshot.user_ids(), None], snapshot.item_ids().to_list()
        third = events.time - START if column == "time" else getattr(events, column)
        rows = zip(events.user, events.item, third.tolist(), strict=True)
        return [(users[user], items[item], value) for user, item, value in rows]

    def removals(self):
        with connect(self.workspace) as db:
            return dict(db.sql("SELECT reason, sum(events) FROM removals GROUP BY ALL").fetchall())

    def versions(self):
        snapshot = self.snapshot()
        ids = snapshot.item_ids()
        versions = snapshot.dataset().catalogue.versions.select("item", "listed", "title")
        return [(ids[item], listed, title) for item, listed, title in versions.rows()]
