import subprocess
import sys

from tests.warehouse.shop import LOG, Shop
from twinbeat.warehouse.connection import connect

# The limit holds for a whole process, so it is set in a child.
FULL_AT_COMMIT = """
import resource, sys
from twinbeat.core.errors import DamagedError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.connection import connect, transaction

try:
    with connect(Workspace.at(sys.argv[1])) as db, transaction(db):
        db.execute("DELETE FROM events")
        db.execute("CREATE TABLE filler AS SELECT random() FROM range(10000)")
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
except DamagedError as error:
    print(type(error.__cause__).__name__, error)
"""


def test_a_commit_that_meets_a_full_disk_says_so_and_loses_nothing(tmp_path, open_gate):
    shop = Shop(tmp_path, LOG)
    shop.log("a", ("ann", "x", 0), ("bob", "y", 1))
    shop.ingest()
    words = [sys.executable, "-c", FULL_AT_COMMIT, shop.root]
    done = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith(f"TransactionException Cannot use {shop.workspace.warehouse}.")
    assert "check that the disk has room" in done.stdout

    with connect(shop.workspace) as db:
        assert ("filler",) not in db.sql("SHOW TABLES").fetchall()
    shop.log("b", ("cy", "z", 2))
    shop.ingest()
    assert shop.events() == [("ann", "x", 0), ("bob", "y", 1), ("cy", "z", 2)]
