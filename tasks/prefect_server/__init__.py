"""A Prefect server as a child process, on state inside the workspace.

Only the child imports Prefect, so a command can start the server first and import while it boots.
"""

import os

LOOPBACK = "127.0.0.1"
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def turn_telemetry_off() -> None:
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)
