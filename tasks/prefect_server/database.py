"""How the server uses SQLite, and how much history it keeps. Only the child imports this."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from prefect.server.database import provide_database_interface
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.server.services import db_vacuum

PRUNE_SECONDS = 3600


class QueuedWrites(AioSqliteConfiguration):
    def begin_transaction(self, session: Any, with_for_update: bool = False) -> Any:
        """Every transaction waits for the write lock before it reads.

        Otherwise one that reads and then writes fails at once if another has written in between,
        and the request gets a 503, which the UI does not retry.
        """
        return super().begin_transaction(session, with_for_update=True)

    def setup_sqlite(self, conn: Any, record: Any) -> None:
        super().setup_sqlite(conn, record)
        cursor = conn.cursor()
        # A deleted block of users to forget is encrypted, but its key is in the same file.
        cursor.execute("PRAGMA secure_delete = ON")
        cursor.close()


def configure() -> None:
    set_database_config(QueuedWrites(provide_database_interface().database_config.connection_url))


@asynccontextmanager
async def pruning(_: object) -> AsyncIterator[None]:
    """Prefect's own schedule for this does not run in the brief server of a single command."""
    task = asyncio.create_task(_prune_history())
    yield
    task.cancel()


async def _prune_history() -> None:
    while True:
        try:
            db = provide_database_interface()
            await db_vacuum.vacuum_old_flow_runs(db=db)
            await db_vacuum.vacuum_orphaned_logs(db=db)
            await db_vacuum.vacuum_orphaned_artifacts(db=db)
            await db_vacuum.vacuum_stale_artifact_collections(db=db)
        except Exception:
            logging.getLogger(__name__).exception("Old runs were not deleted.")
        await asyncio.sleep(PRUNE_SECONDS)
