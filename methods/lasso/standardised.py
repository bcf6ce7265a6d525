"""The one copy of the data that all paths share."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.lasso.descent import Singles

_TILE_ROWS, _TILE_COLUMNS = 64, 80
_NUMBERS_IN_CACHE = 1 << 15


class Standardised:
    """A float32 copy, columns × samples: ones, the covariates, then the features."""

    def __init__(
        self, values: NDArray[Any], covariates: Floats | None, rows: Ints | None = None
    ) -> None:
        """`rows` picks samples of `values`; `covariates` are those of the picked samples."""
        rows = np.arange(len(values)) if rows is None else rows
        covariates = np.empty((len(rows), 0)) if covariates is None else covariates
        self.first_feature = 1 + covariates.shape[1]
        columns = self.first_feature + values.shape[1]
        self.matrix = np.empty((columns, len(rows)), dtype=np.float32)
        self.means, self.spreads = np.zeros(columns), np.zeros(columns)
        self.matrix[0] = self.spreads[0] = 1
        if covariates.size:
            self._fill(1, np.ascontiguousarray(covariates, dtype=float), np.arange(len(rows)))
        self._fill(self.first_feature, values, rows)

    def _fill(self, at: int, values: NDArray[Any], rows: Ints) -> None:
        tile = np.empty((_TILE_ROWS, _TILE_COLUMNS), dtype=np.float32)
        _standardise(values, rows, self.matrix[at:], self.means[at:], self.spreads[at:], tile)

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
    values: NDArray[Any], rows: Ints, out: Singles, means: Floats, spreads: Floats, tile: Singles
) -> None:
    """`means` and `spreads` come as zeros. A constant column becomes zeros, with a spread of 1."""
    for start in range(0, values.shape[1], _TILE_COLUMNS):
        width = min(_TILE_COLUMNS, values.shape[1] - start)
        origin, mean, spread = values[rows[0]][start:], means[start:], spreads[start:]
        for i in range(len(rows)):
            row = values[rows[i]][start:]
            for j in range(width):
                value = np.float64(row[j]) - origin[j]
                mean[j] += value
                spread[j] += value * value
        for j in range(width):
            variance = (spread[j] - mean[j] * mean[j] / len(rows)) / len(rows)
            mean[j] = origin[j] + mean[j] / len(rows)
            spread[j] = 1 / math.sqrt(variance) if variance > 0 else 1.0
        for top in range(0, len(rows), _TILE_ROWS):
            height = min(_TILE_ROWS, len(rows) - top)
            for i in range(height):
                row = values[rows[top + i]][start:]
                for j in range(width):
                    tile[i, j] = (row[j] - mean[j]) * spread[j]
            for j in range(width):
                column = out[start + j][top:]
                for i in range(height):
                    column[i] = tile[i, j]
        for j in range(width):
            spread[j] = 1 / spread[j]
