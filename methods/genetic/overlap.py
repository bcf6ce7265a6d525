"""How far the classes can be expected to overlap on a panel, in samples not yet seen.

A leave-one-out score rewards features whose noise happens to fit these samples. This one models
the classes as Gaussians and shrinks what chance inflates: differences of means towards zero,
correlations towards none, and variances towards the typical one. Differences count for more
where SVM-RFE, which errs in other ways, agrees. The constants were chosen on
some studies and confirmed on others; docs/search.md lists both.
"""

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.jit import kernel
from panelforge.methods.kernels.inlined.simd import LANES, load, pointer, splat, store

_WINSOR = 2.5  # standard deviations
_THRESHOLD = 1.6  # standard errors taken off each difference of means
_LEAST_KEPT = 0.1  # of a difference, so that a study without clear markers still has an order
_VARIANCE_POOLING = 0.5
_DIAGONAL_SHARE = 0.45
_MEASUREMENT_NOISE = 0.15  # of the typical feature's variance, so quiet features count for less
_UNRANKED_TRUST = 0.4  # in the differences of a feature that SVM-RFE drops first
_RANK_OF_HALF_TRUST = 150
_DECAY = 5.0  # of a pair's overlap with its squared Mahalanobis distance
_FORWARD_CELLS = 2**18  # features × pairs that a forward step weighs
_FEATURES_AT_ONCE = 1024


def _typical(spreads: Floats) -> float:
    return float(np.median(spreads[spreads > 0])) if spreads.any() else 1.0


class Overlap:
    def __init__(self, x: Floats, labels: Ints, ranking: Ints, units: Floats | float = 1.0) -> None:
        """`x` is samples × features, already divided by `units`; `ranking` is SVM-RFE's.

        One more feature, which says nothing, pads short panels.
        """
        labels = np.unique(labels, return_inverse=True)[1]
        counts = np.bincount(labels)
        spread = x.std(axis=0)
        columns = np.zeros((x.shape[1] + 1, len(x)))
        np.subtract(x.T, x.mean(axis=0)[:, None], out=columns[:-1])
        columns[:-1] /= np.where(spread > 0, spread, 1)[:, None]
        np.clip(columns, -_WINSOR, _WINSOR, out=columns)
        self._means = columns @ ((labels[:, None] == np.arange(len(counts))) / counts)
        for start in range(0, len(columns), _FEATURES_AT_ONCE):
            some = slice(start, start + _FEATURES_AT_ONCE)
            columns[some] -= self._means[some][:, labels]
        columns /= np.sqrt(max(len(x) - len(counts), 1))
        variances = np.einsum("ij,ij->i", columns, columns)
        typical = max(_typical(variances), 1e-6)
        moderated = (1 - _VARIANCE_POOLING) * variances + _VARIANCE_POOLING * typical
        measured = np.append(spread * units, 0.0)
        noise = _typical(measured) / np.where(measured > 0, measured, np.inf)
        moderated += _MEASUREMENT_NOISE * np.minimum(noise, 10) ** 2
        places = np.append(np.argsort(ranking), 0) / _RANK_OF_HALF_TRUST
        self._trust = _UNRANKED_TRUST + (1 - _UNRANKED_TRUST) / (1 + places)
        self._deviations = np.sqrt(moderated)
        self._ridge = _DIAGONAL_SHARE * moderated
        columns *= np.sqrt(1 - _DIAGONAL_SHARE)
        self._residuals = columns
        self._first, self._second = np.triu_indices(len(counts), 1)
        self._errors = np.sqrt(1 / counts[self._first] + 1 / counts[self._second])
        # Two classes that cannot be told apart cost about this many wrong calls.
        self._weights = np.sqrt(counts[self._first] * counts[self._second])

    def _differences(self, features: Ints) -> Floats:
        """Shrunken differences of means, with a last axis of pairs of classes."""
        model = (self._means, self._deviations, self._trust, self._errors)
        return _shrunken(*model, features.ravel()).reshape(*features.shape, -1)

    def expected_errors(self, panels: Ints) -> Floats:
        residuals = self._residuals[panels]
        covariances = residuals @ residuals.transpose(0, 2, 1).copy()
        distances = _mahalanobis(covariances, self._ridge[panels], self._differences(panels))
        return np.asarray((np.exp(-distances / _DECAY) * self._weights).sum(axis=1))

    def strongest(self, count: int) -> Ints:
        """The features that come nearest to being the best single one for some pair of classes."""
        nearness = np.zeros(len(self._means) - 1)
        effects = np.array((self._means / self._deviations[:, None])[:-1].T, order="C")
        for first, second in zip(self._first, self._second, strict=True):
            strength = np.abs(effects[first] - effects[second])
            np.maximum(nearness, strength / (strength.max() or 1), out=nearness)
        return np.argsort(-nearness, kind="stable")[:count]

    def forward(self, size: int) -> Ints:
        """Add, one at a time, the feature that lowers the expected errors most."""
        pool = np.sort(self.strongest(max(size, _FORWARD_CELLS // len(self._weights))))
        whole = len(pool) == len(self._residuals) - 1
        residuals = self._residuals[:-1] if whole else self._residuals[pool]
        differences = self._differences(pool)
        variances = np.einsum("ij,ij->i", residuals, residuals) + self._ridge[pool]
        factors, distances = np.zeros((size, len(pool))), np.zeros(len(self._weights))
        chosen: list[int] = []
        for step in range(size):
            # `differences` and `variances` are what the chosen features leave unexplained.
            gains = differences**2 / variances[:, None]
            weights = self._weights * np.exp((distances.min() - distances) / _DECAY)
            left = np.exp(-gains / _DECAY) @ weights
            left[chosen] = np.inf
            best = int(left.argmin())
            chosen.append(best)
            distances += gains[best]
            root = np.sqrt(variances[best])
            factors[step] = (
                residuals @ residuals[best] - factors[:step, best] @ factors[:step]
            ) / root
            differences -= np.outer(factors[step], differences[best] / root)
            variances = np.maximum(variances - factors[step] ** 2, 1e-9)
        return pool[chosen]


@kernel
def _shrunken(
    means: Floats, deviations: Floats, trust: Floats, errors: Floats, features: Ints
) -> Floats:
    differences = np.empty((len(features), len(errors)))
    for row, feature in enumerate(features):
        pair, threshold = 0, _THRESHOLD * deviations[feature]
        for first in range(means.shape[1]):
            for second in range(first + 1, means.shape[1]):
                plain = means[feature, first] - means[feature, second]
                size = max(abs(plain) - threshold * errors[pair], _LEAST_KEPT * abs(plain))
                differences[row, pair] = np.copysign(size, plain) * trust[feature]
                pair += 1
    return differences


@kernel
def _mahalanobis(covariances: Floats, ridges: Floats, differences: Floats) -> Floats:
    """Squared distances, panels × pairs, by a Cholesky factor that carries the differences."""
    panels, size, pairs = differences.shape
    width = -(-(size + pairs) // (2 * LANES)) * 2 * LANES
    factor, distances = np.zeros((size, width + LANES)), np.zeros((panels, pairs))
    for panel in range(panels):
        for feature in range(size):
            row = pointer(factor, feature * (width + LANES))
            for other in range(size):
                row[other] = covariances[panel, feature, other]
            for pair in range(pairs):
                row[size + pair] = differences[panel, feature, pair]
            for at in range(feature & -LANES, width, 2 * LANES):
                left, right = load(row, at), load(row, at + LANES)
                for earlier in range(feature):
                    done = pointer(factor, earlier * (width + LANES))
                    share = splat(done[feature])
                    left = left - share * load(done, at)
                    right = right - share * load(done, at + LANES)
                store(row, at, left)
                store(row, at + LANES, right)
            scale = splat(1 / np.sqrt(row[feature] + ridges[panel, feature]))
            for at in range(feature & -LANES, width, LANES):
                store(row, at, load(row, at) * scale)
            for pair in range(pairs):
                distances[panel, pair] += row[size + pair] ** 2
    return distances
