"""Explicit vectors and raw pointers for kernels whose rows are only a few vectors long.

A loop over 15 numbers is too short for the compiler's own vectoriser, which spends longer on
its checks and remainders than on the sums. LLVM maps `Vector` onto whatever registers the
processor has. Nothing here checks bounds, and it can be called from kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8

_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_POSITION_BITS = 0xFFFF


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name=f"Vector{LANES}")


Vector = _VectorType()
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES))


def _primitive(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)` callable from kernels, as `name(*arguments)`."""

    def register(emit: Callable[..., Any]) -> Any:
        def call(typing_context: Any, *kinds: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                value = emit(builder, *cgutils.unpack_tuple(builder, packed[0]))
                return context.get_dummy_value() if result is types.none else value

            return result(types.StarArgTuple.from_types(kinds)), generate

        call.__name__, call.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(call)

    return register


@intrinsic  # type: ignore[untyped-decorator]
def pointer(typing_context: Any, base: Any, offset: Any) -> Any:
    """The address `offset` items into an array or past another pointer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(base, types.Array):
            start = context.make_array(base)(context, builder, start).data
        return builder.gep(start, [arguments[1]])

    return types.CPointer(base.dtype)(base, types.intp), generate


def _vector_at(builder: Any, start: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), _DOUBLES.as_pointer())


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), LANES)(None))


def _positions(builder: Any, offset: Any) -> Any:
    return builder.add(_repeat(builder, offset), _WORDS(list(range(LANES))))


@_primitive(Vector)
def load(builder: Any, start: Any, offset: Any) -> Any:
    return builder.load(_vector_at(builder, start, offset), align=8)


@_primitive(types.none)
def store(builder: Any, start: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, _vector_at(builder, start, offset), align=8)


@_primitive(Vector)
def splat(builder: Any, scalar: Any) -> Any:
    """A float in every lane."""
    return _repeat(builder, scalar)


@_primitive(Vector)
def put(builder: Any, vector: Any, lane: Any, scalar: Any) -> Any:
    """The vector with one lane replaced, or unchanged when it has no such lane."""
    chosen = builder.icmp_signed("==", _repeat(builder, lane), _WORDS(list(range(LANES))))
    return builder.select(chosen, _repeat(builder, scalar), vector)


@_primitive(Vector)
def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_primitive(Vector)
def smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_primitive(Vector)
def where_positive(builder: Any, test: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _DOUBLES(None)), then, otherwise)


@_primitive(Vector)
def tagged(builder: Any, vector: Any, offset: Any) -> Any:
    """Each finite lane with its position, `offset + lane`, written over its last 16 bits.

    The largest tagged value then says where it came from, which spares a search.
    """
    words = builder.and_(builder.bitcast(vector, _WORDS), _WORDS([~_POSITION_BITS] * LANES))
    return builder.bitcast(builder.or_(words, _positions(builder, offset)), _DOUBLES)


@_primitive(types.int64)
def tag_of(builder: Any, scalar: Any) -> Any:
    return builder.and_(builder.bitcast(scalar, ir.IntType(64)), ir.IntType(64)(_POSITION_BITS))


@_primitive(types.float64)
def largest(builder: Any, vector: Any) -> Any:
    """The largest lane; none may be NaN."""
    kind = ir.FunctionType(ir.DoubleType(), [_DOUBLES])
    name = f"llvm.vector.reduce.fmax.v{LANES}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [vector], fastmath=("nnan", "nsz"))


@_primitive(types.float64)
def total(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _DOUBLES])
    name = f"llvm.vector.reduce.fadd.v{LANES}f64"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [ir.DoubleType()(0.0), vector], fastmath=("reassoc", "nsz"))


@_primitive(types.int64)
def lanes_above(builder: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which `left > right`."""
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@_primitive(types.int64)
def first_lane(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit; `bits &= bits - 1` then clears it."""
    return builder.cttz(bits, ir.IntType(1)(0))


@_primitive(Vector)
def where_known(builder: Any, test: Any, then: Any) -> Any:
    """`then`, with zero in the lanes where `test` is NaN."""
    return builder.select(builder.fcmp_ordered("ord", test, test), then, then.type(None))


@_primitive(Vector)
def root(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
    return builder.call(function, [vector])


def _define(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda context: lambda a, b: Vector if a == b == Vector else None)
    lower_builtin(symbol, Vector, Vector)(
        lambda context, builder, signature, arguments: getattr(builder, instruction)(
            *arguments, flags=("contract",)
        )
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
