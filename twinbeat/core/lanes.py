"""Arithmetic on table rows in SIMD lanes, for use inside kernels.

On rows this short, a compiled loop spends longer checking for overlap and remainders than adding.
These emit the vector instructions alone. Tables are C-ordered float32, a multiple of `LANES` wide.
"""

from collections.abc import Callable, Iterator
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
AHEAD = 8
"""How many turns of a loop a prefetch needs to arrive in time."""
_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_TABLE = types.Array(types.float32, 2, "C")
_FAST = ("reassoc", "contract")


def _operation(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], intrinsic(typer))


def _chunks(context: Any, builder: Any, *rows: Any) -> Iterator[list[Any]]:
    """Emit a loop along some (table, row) pairs. Its body gets a pointer to a chunk of each."""
    firsts = []
    for value, row in rows:
        table = context.make_array(_TABLE)(context, builder, value)
        width = builder.extract_value(table.shape, 1)
        first = builder.gep(table.data, [builder.mul(row, width)])
        firsts.append(builder.bitcast(first, _VECTOR.as_pointer()))
    with cgutils.for_range(builder, builder.udiv(width, width.type(LANES))) as loop:
        yield [builder.gep(first, [loop.index]) for first in firsts]


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, arguments, **options)


@_operation
def dot(typing: Any, one: Any, row: Any, other: Any, other_row: Any) -> Any:
    """`one[row] @ other[other_row]`"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = cgutils.alloca_once_value(builder, _VECTOR(None))
        for chunks in _chunks(context, builder, arguments[:2], arguments[2:]):
            product = builder.fmul(*(builder.load(at, align=4) for at in chunks), flags=_FAST)
            builder.store(builder.fadd(builder.load(sums), product, flags=_FAST), sums)
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), builder.load(sums), fastmath=_FAST)

    return types.float32(_TABLE, types.intp, _TABLE, types.intp), emit


@_operation
def add(typing: Any, target: Any, row: Any, source: Any, source_row: Any, scale: Any) -> Any:
    """`target[row] += source[source_row] * scale`"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        scales = _VECTOR(None)
        for lane in range(LANES):
            scales = builder.insert_element(scales, arguments[4], _INT(lane))
        for to, of in _chunks(context, builder, arguments[:2], arguments[2:4]):
            step = builder.fmul(builder.load(of, align=4), scales, flags=_FAST)
            builder.store(builder.fadd(builder.load(to, align=4), step, flags=_FAST), to, align=4)

    return types.void(_TABLE, types.intp, _TABLE, types.intp, types.float32), emit


@_operation
def clear(typing: Any, table: Any, row: Any) -> Any:
    """`table[row] = 0`"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for (chunk,) in _chunks(context, builder, arguments):
            builder.store(_VECTOR(None), chunk, align=4)

    return types.void(_TABLE, types.intp), emit


@_operation
def prefetch(typing: Any, table: Any, row: Any) -> Any:
    """Start to bring `table[row]` into the cache. Any width will do, and any row."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for (chunk,) in _chunks(context, builder, arguments):
            _prefetch(builder, chunk)

    return types.void(_TABLE, types.intp), emit


@_operation
def prefetch_entry(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the cache. The index may be out of range."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(array)(context, builder, arguments[0]).data
        _prefetch(builder, builder.gep(first, [arguments[1]]))

    return types.void(array, types.intp), emit


def _prefetch(builder: Any, pointer: Any) -> None:
    address = builder.bitcast(pointer, _VECTOR.as_pointer())
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))
