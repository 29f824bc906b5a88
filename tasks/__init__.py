"""Prefect tasks. Each is thin: paths and names in, paths and small summaries out."""

from twinbeat.tasks.prefect_server import turn_telemetry_off

turn_telemetry_off()
