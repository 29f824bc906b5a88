"""Asking for memory before a kernel needs it, so that scattered reads overlap."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from twinbeat.core.kernels import inline_kernel

AHEAD = 8
"""How many turns of a loop a prefetch needs to arrive in time."""
CACHE_LINE = 64
"""In bytes."""


@inline_kernel
def prefetch(table: NDArray[Any], row: int) -> None:
    """Start to bring `table[row]` into the cache. The row may be out of range."""
    first = table.ctypes.data + row * table.strides[0]
    for line in range((table.strides[0] + CACHE_LINE - 1) // CACHE_LINE):
        _prefetch(first + line * CACHE_LINE)


@inline_kernel
def prefetch_entry(array: NDArray[Any], index: int) -> None:
    """Start to bring `array.flat[index]` into the cache. The index may be out of range."""
    _prefetch(array.ctypes.data + index * array.itemsize)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = ir.PointerType(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        # The numbers say: for reading, into every level of the cache, as data.
        options = [number(0), number(3), number(1)]
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *options])

    return types.void(types.intp), emit
