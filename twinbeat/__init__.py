"""Twinbeat: *similar items* and *for you* lists that stay fresh.

`open` answers from a workspace; `fit` answers from frames, and `evaluate` measures on them.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from twinbeat.core.errors import NotFoundError, TwinbeatError

if TYPE_CHECKING:
    from twinbeat.pipeline.in_memory import evaluate, fit
    from twinbeat.pipeline.releases.live import open_workspace as open

__all__ = ["NotFoundError", "TwinbeatError", "evaluate", "fit", "open"]

# Loaded on first use, so that a command imports only what it needs.
_LAZY = {
    "evaluate": "twinbeat.pipeline.in_memory:evaluate",
    "fit": "twinbeat.pipeline.in_memory:fit",
    "open": "twinbeat.pipeline.releases.live:open_workspace",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'twinbeat' has no attribute {name!r}")
    return resolve_name(_LAZY[name])
