"""The one copy of the data that all paths share."""

import math

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.moments import frozen
from panelforge.methods.lasso.descent import Singles
from panelforge.methods.matrix import Matrix, by_columns

_TILE_ROWS, _TILE_COLUMNS = 64, 80
_NUMBERS_IN_CACHE = 1 << 15


class Standardised:
    """A float32 copy, columns × samples: ones, the covariates, then the features."""

    def __init__(self, values: Matrix, covariates: Floats | None, rows: Ints | None = None) -> None:
        """`rows` picks samples of `values`; `covariates` are those of the picked samples."""
        samples = len(values if rows is None else rows)
        covariates = np.empty((samples, 0)) if covariates is None else covariates
        self.first_feature = 1 + covariates.shape[1]
        columns = self.first_feature + values.shape[1]
        self.matrix = np.empty((columns, samples), dtype=np.float32)
        self.means, self.spreads = np.zeros(columns), np.zeros(columns)
        self.matrix[0] = self.spreads[0] = 1
        self._fill(1, covariates)
        for part, block in by_columns(values, slice(None) if rows is None else rows):
            self._fill(self.first_feature + part.start, block)

    def _fill(self, at: int, values: Floats) -> None:
        tile = np.empty((_TILE_ROWS, _TILE_COLUMNS), dtype=np.float32)
        _standardise(frozen(values), self.matrix[at:], self.means[at:], self.spreads[at:], tile)

    def precisions(self, weights: Floats) -> Singles:
        """One over each feature's variance under each row of weights; zero where it is constant."""
        found = np.zeros((len(weights), len(self.matrix)), dtype=np.float32)
        width = max(16, _NUMBERS_IN_CACHE // weights.shape[1])
        for start in range(self.first_feature, len(self.matrix), width):
            block = self.matrix[start : start + width].astype(float).T
            means = weights @ block
            squares = weights @ np.square(block, out=block)
            variances = squares - means**2
            varies = variances > 1e-10 * squares + 1e-20
            found[:, start : start + width] = varies / np.maximum(variances, 1e-20)
        return found


@kernel
def _standardise(
    values: Floats, out: Singles, means: Floats, spreads: Floats, tile: Singles
) -> None:
    """`means` and `spreads` come as zeros. A constant column becomes zeros, with a spread of 1."""
    for start in range(0, values.shape[1], _TILE_COLUMNS):
        width = min(_TILE_COLUMNS, values.shape[1] - start)
        origin, mean, spread = values[0][start:], means[start:], spreads[start:]
        for i in range(len(values)):
            row = values[i][start:]
            for j in range(width):
                value = row[j] - origin[j]
                mean[j] += value
                spread[j] += value * value
        for j in range(width):
            variance = (spread[j] - mean[j] * mean[j] / len(values)) / len(values)
            mean[j] = origin[j] + mean[j] / len(values)
            spread[j] = 1 / math.sqrt(variance) if variance > 0 else 1.0
        for top in range(0, len(values), _TILE_ROWS):
            height = min(_TILE_ROWS, len(values) - top)
            for i in range(height):
                row = values[top + i][start:]
                for j in range(width):
                    tile[i, j] = (row[j] - mean[j]) * spread[j]
            for j in range(width):
                column = out[start + j][top:]
                for i in range(height):
                    column[i] = tile[i, j]
        for j in range(width):
            spread[j] = 1 / spread[j]
