"""The one copy of the data that all paths share."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined.sums import scale_row
from panelforge.methods.kernels.moments import frozen, moments_of_all
from panelforge.methods.lasso.descent import Singles
from panelforge.methods.matrix import Matrix, by_columns

_NUMBERS_IN_CACHE = 1 << 15


class Standardised:
    """A float32 copy, samples × columns: ones, the covariates, then the features."""

    def __init__(self, values: Matrix, covariates: Floats | None, rows: Ints | None = None) -> None:
        """`rows` picks samples of `values`; `covariates` are those of the picked samples."""
        samples = len(values if rows is None else rows)
        covariates = np.empty((samples, 0)) if covariates is None else covariates
        self.first_feature = 1 + covariates.shape[1]
        columns = self.first_feature + values.shape[1]
        self.matrix = np.empty((samples, columns), dtype=np.float32)
        self.means, self.spreads = np.zeros(columns), np.zeros(columns)
        self.matrix[:, 0] = self.spreads[0] = 1
        self._fill(1, covariates)
        for part, block in by_columns(values, slice(None) if rows is None else rows):
            self._fill(self.first_feature + part.start, block)

    def _fill(self, at: int, values: Floats) -> None:
        """A constant column becomes zeros, with a spread of 1."""
        own, (means, scatters) = slice(at, at + values.shape[1]), moments_of_all(values)
        self.means[own] = means
        self.spreads[own] = np.sqrt(np.where(scatters > 0, scatters / len(values), 1.0))
        _standardise(frozen(values), means, 1 / self.spreads[own], self.matrix, at)

    def precisions(self, weights: Floats) -> Singles:
        """One over each feature's variance under each row of weights; zero where it is constant."""
        found = np.zeros((len(weights), self.matrix.shape[1]), dtype=np.float32)
        if not np.ptp(weights):  # as they were standardised; a constant one has no gradient
            found[:, self.first_feature :] = 1
            return found
        width = max(64, _NUMBERS_IN_CACHE // weights.shape[1])
        for start in range(self.first_feature, self.matrix.shape[1], width):
            block = self.matrix[:, start : start + width].astype(float)
            means = weights @ block
            squares = weights @ np.square(block, out=block)
            variances = squares - means**2
            varies = variances > 1e-10 * squares + 1e-20
            found[:, start : start + width] = varies / np.maximum(variances, 1e-20)
        return found


@kernel
def _standardise(values: Floats, means: Floats, gains: Floats, out: Singles, at: int) -> None:
    for i in range(len(values)):
        scale_row(values[i], -np.inf, means, means, gains, out[i][at : at + len(means)])
