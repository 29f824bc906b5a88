"""Kernels that only borrow their arrays."""

from typing import Any, cast

from twinbeat.core.kernels import Function


def borrowing(compiled: Function) -> Function:
    """Count no references to arrays, for a kernel that neither makes nor returns one.

    numba counts at each call and each access to a record's field, and fails to prune that around
    branches. In a short loop the counting can cost ten times the work.
    """
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled
