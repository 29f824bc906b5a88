"""The names that a workspace has on a Prefect server."""

import hashlib
import re

from twinbeat.pipeline.workspace import Workspace


def workspace_key(workspace: Workspace) -> str:
    """The folder's name to read it by, and a hash of its path to tell namesakes apart."""
    name = "-".join(re.findall("[a-z0-9]+", workspace.root.name.lower()))[:40] or "workspace"
    return f"{name}-{hashlib.sha256(bytes(workspace.root)).hexdigest()[:8]}"


def resource_id(key: str) -> str:
    """What a workspace's events are about."""
    return f"twinbeat.workspace.{key}"


def workspace_tag(key: str) -> str:
    """On a workspace's deployments, and so on their runs."""
    return f"twinbeat:{key}"
