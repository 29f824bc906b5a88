"""Prefect flows. Each takes the workspace folder first, and can be called like a function."""

from twinbeat.core.memory import share_heaps
from twinbeat.tasks.prefect_server import turn_telemetry_off

turn_telemetry_off()
share_heaps()  # Before any thread has made its own.

from twinbeat.flows import forget_request  # noqa: E402
from twinbeat.flows.analyse import analyse  # noqa: E402
from twinbeat.flows.backfill import backfill  # noqa: E402
from twinbeat.flows.beats import refresh, retrain, rollback  # noqa: E402
from twinbeat.flows.dead_runs import watch  # noqa: E402
from twinbeat.flows.evaluate import evaluate  # noqa: E402
from twinbeat.flows.export import export  # noqa: E402
from twinbeat.flows.forget import erase_forgotten, forget  # noqa: E402
from twinbeat.flows.intake import ingest  # noqa: E402

# Every deployed flow must be here, or its runs on a work pool would be taken for dead.
for _flow in (analyse, backfill, evaluate, forget_request.forget, refresh, retrain, rollback):
    watch(_flow)

__all__ = [
    "analyse",
    "backfill",
    "erase_forgotten",
    "evaluate",
    "export",
    "forget",
    "ingest",
    "refresh",
    "retrain",
    "rollback",
]
