"""Vector primitives for loops that do little to most lanes and visit the few that stand out."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from panelforge.methods.simd import LANES, Vector, primitive


@primitive(types.int64)
def lanes_above(builder: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which `left > right`."""
    bits = builder.bitcast(builder.fcmp_ordered(">", left, right), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


@primitive(types.int64)
def first_lane(builder: Any, bits: Any) -> Any:
    """The position of the lowest set bit; `bits &= bits - 1` then clears it."""
    return builder.cttz(bits, ir.IntType(1)(0))


@primitive(Vector)
def where_known(builder: Any, test: Any, then: Any) -> Any:
    """`then`, with zero in the lanes where `test` is NaN."""
    return builder.select(builder.fcmp_ordered("ord", test, test), then, then.type(None))


@primitive(Vector)
def root(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(vector.type, [vector.type])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f64")
    return builder.call(function, [vector])
