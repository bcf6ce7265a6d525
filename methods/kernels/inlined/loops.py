"""Plain loops that the compiler vectorises. They make no array, so helpers may call them."""

from typing import Any

from panelforge.methods.arrays import Floats
from panelforge.methods.jit import helper


@helper
def exp(x: float) -> float:
    """Within 1e-12 where it matters. Unlike the C library's, it vectorises."""
    x = min(max(x, -200.0), 200.0) / 1024
    x = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(10):
        x *= x
    return x


@helper
def dot(left: Any, right: Any) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@helper
def combine(out: Floats, left: Floats, factor: float, right: Floats) -> None:
    for i in range(len(out)):
        out[i] = left[i] + factor * right[i]


@helper
def add(out: Floats, factor: float, vector: Any) -> None:
    for i in range(len(out)):
        out[i] += factor * vector[i]


@helper
def copy(out: Any, vector: Any) -> None:
    for i in range(len(out)):
        out[i] = vector[i]
