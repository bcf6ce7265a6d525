"""Soft-margin SVMs on a Gram matrix, for every scheme that combines them."""

from dataclasses import dataclass
from math import prod
from typing import Literal

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Floats, Ints, aligned
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined import active_set, product_form
from panelforge.methods.kernels.inlined.simd import pointer

# The solver's memory grows with the square of the samples.
MOST_SAMPLES = 10_000


@dataclass(frozen=True)
class Kernel:
    """linear: x·z. poly: (gamma x·z + 1)^degree. rbf: exp(−gamma |x − z|²)."""

    name: Literal["linear", "poly", "rbf"] = "linear"
    gamma: float | None = None
    """None is 1 over the number of features, which suits standardised ones."""
    degree: int = 3

    def matrix(self, x: Floats, z: Floats) -> Floats:
        """Rows of `x` against rows of `z`."""
        if self.name == "linear":
            return x @ z.T
        squares = (x * x).sum(axis=1)[:, None], (z * z).sum(axis=1)
        return self.of_products(x @ z.T, *squares, x.shape[1])

    def of_products(self, xz: Floats, xx: Floats, zz: Floats, features: int | Ints) -> Floats:
        """A non-linear kernel from inner products, in arrays that broadcast together."""
        gamma = self.gamma or 1 / features
        if self.name == "poly":
            base = gamma * xz + 1
            return np.asarray(prod([base] * self.degree))  # NumPy's power is ten times slower
        return np.asarray(np.exp(-gamma * np.maximum(xx + zz - 2 * xz, 0)))


def check_samples(samples: int) -> None:
    if samples > MOST_SAMPLES:
        raise InputError(f"SVMs take at most {MOST_SAMPLES:,} samples, not {samples:,}.")


def fit_svms(gram: Floats, signs: Floats, c: float) -> tuple[Floats, Floats]:
    """Coefficients (SVMs × samples) and intercepts: a decision is `gram @ coefficients.T +
    intercepts`. A sign of 0 keeps a sample out of an SVM. An SVM that has only one class
    decides ±1 for it everywhere, and one that has none decides 0.
    """
    svms, samples = signs.shape
    check_samples(samples)
    largest = int(np.count_nonzero(signs, axis=1).max())
    out = np.zeros((svms, samples + 1))
    _solve(
        np.ascontiguousarray(gram, dtype=np.float64),
        np.ascontiguousarray(signs, dtype=np.float64),
        float(c),
        aligned((product_form.memory_needed(largest),), zeros=False),
        np.empty(samples, dtype=np.int64),
        np.zeros(product_form.COUNTERS, dtype=np.int64),
        out,
    )
    return out[:, :-1], out[:, -1]


@kernel
def _solve(
    gram: Floats,
    signs: Floats,
    cost: float,
    memory: Floats,
    members: Ints,
    counters: Ints,
    out: Floats,
) -> None:
    """Write each SVM's coefficients, then its intercept, into its row of the zeroed `out`.

    A sign of 0 leaves a sample out. The other arrays are scratch space.
    """
    svms, samples = signs.shape
    for svm in range(svms):
        size, balance = 0, 0.0
        for sample in range(samples):
            if signs[svm, sample] != 0:
                members[size] = sample
                size += 1
                balance += signs[svm, sample]
        if abs(balance) == size:  # one class, or none: it always wins
            out[svm, samples] = np.sign(balance)
            continue
        m = product_form.svm_at(size, pointer(memory, 0), pointer(counters, 0))
        for sample in range(size):
            m.sign[sample] = signs[svm, members[sample]]
        active_set.fit(m, pointer(gram, 0), samples, pointer(members, 0), cost)
        for sample in range(size):
            out[svm, members[sample]] = active_set.weight(m, sample)
        out[svm, samples] = active_set.intercept(m)
