import os
import sqlite3
import subprocess
import sys
from contextlib import closing

from tests.support import command
from twinbeat.tasks.prefect_server.process import RUN_DAYS

TABLES = ["flow_run", "task_run", "log", "artifact"]


def test_commands_and_calls_keep_to_the_workspace_and_delete_old_runs(shop, team):
    options = {"cwd": team.folder, "env": os.environ | team.environment}

    def ids():
        return [{id for (id,) in db.execute(f"SELECT id FROM {table}")} for table in TABLES]

    def age(days):
        db.execute("UPDATE flow_run SET end_time = datetime(end_time, ?)", [f"-{days} days"])
        db.commit()

    command("retrain", "-w", shop.root, "--model", "popular", **options)
    with closing(sqlite3.connect(shop.prefect_home / "prefect.db")) as db:
        old = ids()
        assert all(old) and len(old[0]) > 1  # With subflows.
        age(RUN_DAYS - 1)
        call = "import sys, twinbeat.flows; twinbeat.flows.refresh(sys.argv[1])"
        subprocess.run([sys.executable, "-c", call, shop.root], check=True, timeout=400, **options)
        recent = [now - before for now, before in zip(ids(), old, strict=True)]
        assert all(recent) and all(map(set.issubset, old, ids()))

        age(2)
        command("refresh", "-w", shop.root, **options)
        assert all(map(set.isdisjoint, old, ids()))
        assert all(map(set.issubset, recent, ids()))
    assert (team.proxied, team.databases()) == ([], [])
