"""numba's cache of machine code, made quick to load and safe across upgrades."""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import CodeType, FunctionType
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, context: object) -> object:
        """Without setting up the compiler, which is half of a query's start-up."""
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except (AttributeError, ImportError, EOFError, UnpicklingError):
            # numba unpickles its index before it checks it, and an upgrade may rename a type there.
            self.flush()
            return None

    def _index_key(self, signature: object, codegen: object) -> tuple[Any, ...]:
        """numba watches only the kernel's own file, but compiles in what it uses from others."""
        used = "\n".join(sorted(_dependencies(self._py_func, set())))
        return *super()._index_key(signature, codegen), hashlib.sha256(used.encode()).hexdigest()


def _dependencies(function: FunctionType, seen: set[FunctionType]) -> Iterator[str]:
    """The constants that it reads, and the files of its own package's functions and classes."""
    seen.add(function)
    package = function.__module__.partition(".")[0]
    for name in _names(function.__code__):
        used = function.__globals__.get(name)
        used = getattr(used, "__wrapped__", used)
        if isinstance(used, int | float | str | tuple | range):
            yield f"{name}={used!r}"
        elif isinstance(used, FunctionType | type) and used.__module__.partition(".")[0] == package:
            yield _digest(used.__module__)
            if isinstance(used, FunctionType) and used not in seen:
                yield from _dependencies(used, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


@cache
def _digest(module: str) -> str:
    return hashlib.sha256(Path(inspect.getfile(sys.modules[module])).read_bytes()).hexdigest()
