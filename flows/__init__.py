"""Prefect flows. Each takes the workspace folder first, and can be called like a function."""

from twinbeat.prefect_server import turn_telemetry_off

turn_telemetry_off()

from twinbeat.flows.beats import refresh, retrain  # noqa: E402
from twinbeat.flows.intake import ingest  # noqa: E402

__all__ = ["ingest", "refresh", "retrain"]
