"""How far the classes can be expected to overlap on a panel, in samples not yet seen.

The classes are modelled as Gaussians with one covariance. Their means and that covariance are
computed once, for a pool of candidates, so a panel costs the same however many samples there are.
docs/search.md gives the formulas, and the studies on which the constants were chosen.
"""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.genetic.memberships import memberships_of, softened
from panelforge.methods.kernels import moments
from panelforge.methods.kernels.overlap import expected_errors, forward
from panelforge.methods.matrix import Matrix, blocks, by_columns
from panelforge.methods.resampling.design import Design

# Noise added to each feature, in samples' worth of its variance, so it fades in a tall study.
# Part is the instrument's, the same for all features before standardising: quiet ones get more.
_OWN_NOISE, _INSTRUMENT_NOISE = 30.0, 40.0
_QUIETEST = 2.0  # a feature counts as at most so many times quieter than the median one
_LEADERS = 20


def pool_sizes(classes: int, size: int) -> tuple[int, int]:
    """How many candidates are taken for their own strength, and how many more as partners."""
    strong = max(400, min(20 * classes, 1000), 2 * size)
    return strong, strong // 2


class Overlap:
    def __init__(
        self,
        x: Matrix,
        design: Design,
        size: int,
        units: Floats | float = 1.0,
        target: Floats | None = None,
    ) -> None:
        """For panels of up to `size` columns of `x`, which was divided by `units`.

        There must be two classes, or a target that varies. `x` is neither copied nor kept.
        """
        model = _Model(x, design, units, target)
        strong, partners = pool_sizes(model.classes, size)
        pool = np.arange(x.shape[1])
        if len(pool) > strong + partners:
            pool = _top(model.strengths(pool[:0]), strong)
            # A partner says little alone, but much beside the leaders, whose noise it shares.
            leaders = pool[forward(*model.moments(pool), _LEADERS, -1)]
            strengths = model.strengths(leaders)
            strengths[pool] = -1.0
            pool = np.r_[pool, _top(strengths, partners)]
        self.pool: Ints = pool
        """The only features that a panel may hold."""
        self._means, self._covariance = model.moments(pool)
        self._places = np.full(x.shape[1] + 1, -1)
        self._places[pool] = np.arange(len(pool))

    def expected_errors(self, panels: Ints) -> Floats:
        """The share of a class called wrongly, averaged over classes. Panels may be padded."""
        return expected_errors(self._means, self._covariance, self._places[panels])

    def paths(self, count: int, size: int) -> list[Ints]:
        """Features in the order of forward selection, from each of the best single features."""
        firsts = np.argsort(self.expected_errors(self.pool[:, None]), kind="stable")[:count]
        size = min(size, len(self.pool))
        return [self.pool[forward(self._means, self._covariance, size, at)] for at in firsts]


def _top(strengths: Floats, count: int) -> Ints:
    return np.sort(np.argpartition(-strengths, count)[:count])


class _Model:
    """Each standardised feature, regressed on the softened memberships.

    The fitted values give its class means, and the residuals its covariances.
    """

    def __init__(
        self, x: Matrix, design: Design, units: Floats | float, target: Floats | None
    ) -> None:
        self._x, memberships = x, memberships_of(design, target)
        self.classes = memberships.shape[1]
        soft = softened(x, design, memberships, numeric=target is not None)
        axes, lengths, _ = np.linalg.svd(soft - soft.mean(axis=0), full_matrices=False)
        self._axes = np.ascontiguousarray(axes[:, lengths > 1e-8].T)
        self._class_means = np.linalg.lstsq(memberships, self._axes.T)[0]
        self._freedom = max(len(x) - self.classes, 1)
        self._centres, scatters = moments.moments_of_all(x)
        varies = scatters > 1e-24 * len(x) * self._centres**2  # a constant's scatter is rounding
        deviations = np.where(varies, np.sqrt(scatters / (len(x) - 1)), np.inf)
        self._gains = 1 / deviations
        typical = np.median((deviations * units)[varies]) if varies.any() else 1.0
        quietness = np.minimum(typical / (deviations * units), _QUIETEST)
        self._noise = (_OWN_NOISE + _INSTRUMENT_NOISE * quietness**2) / len(x)

    def _standardised(self, rows: slice, features: Ints) -> Floats:
        values = self._x[rows, features] - self._centres[features]
        values *= self._gains[features]
        return values

    def moments(self, features: Ints) -> tuple[Floats, Floats]:
        """Classes × features of means, and the covariance within classes, noise included."""
        scatter = np.zeros((len(features), len(features)))
        fitted = np.zeros((len(self._axes), len(features)))
        for rows in blocks(len(self._x), len(features)):
            values = self._standardised(rows, features)
            scatter += values.T @ values
            fitted += self._axes[:, rows] @ values
        scatter -= fitted.T @ fitted
        scatter /= self._freedom
        scatter[np.diag_indices(len(features))] += self._noise[features]
        return self._class_means @ fitted, scatter

    def strengths(self, given: Ints) -> Floats:
        """How near each feature is to adding the most to the `given` ones, for some class."""
        means, covariance = self.moments(given)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        residuals = self._standardised(slice(None), given).T
        residuals = residuals - residuals @ self._axes.T @ self._axes
        # Every row sums to zero, so `x` needs no centring.
        probes = np.r_[self._axes, whitening @ residuals / self._freedom]
        to_means = np.c_[self._class_means, -means @ whitening.T]
        to_means -= to_means.mean(axis=0)
        shares = np.r_[np.full(len(self._axes), 1 / self._freedom), np.ones(len(given))]
        variances = (len(self._x) - 1) / self._freedom + self._noise
        effects = np.empty((self.classes, len(variances)), dtype=np.float32)
        for columns, block in by_columns(self._x):
            products = probes @ block
            products *= self._gains[columns]
            left = np.maximum(variances[columns] - shares @ products**2, 1e-12)
            effects[:, columns] = (to_means @ products) ** 2 / left
        effects[:, given] = 0.0
        effects /= np.maximum(effects.max(axis=1, keepdims=True), 1e-30)
        return np.asarray(effects.max(axis=0), dtype=np.float64)
