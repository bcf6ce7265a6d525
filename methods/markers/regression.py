"""Each feature's least-squares fit on the strata, the covariates and the outcome.

A feature is fitted on the rows where it has values, as `limma::lmFit` does.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.markers.observations import Observations

_ALIASED = 1e-9


@dataclass(frozen=True, eq=False)
class Fits:
    """The last axis runs over features. All but the first two allow for strata and covariates."""

    seen: Floats
    means: Floats
    slopes: Floats
    """On each of `Regression.covariates`, without the outcome."""
    totals: Floats
    """The sum of squares that is left for the outcome to explain; 0 for a constant."""
    freedoms: Floats
    """Its degrees of freedom."""
    scores: Floats
    """The product with each term of the outcome."""
    information: Floats
    """Each such term's own sum of squares; 0 where the feature's rows cannot show its effect."""
    explained: Floats
    """By all those terms together."""
    ranks: Floats
    """How many of them are independent."""

    @classmethod
    def joined(cls, parts: Sequence["Fits"]) -> "Fits":
        names = [item.name for item in fields(cls)]
        return cls(*(np.concatenate([vars(p)[name] for p in parts], axis=-1) for name in names))


@dataclass(frozen=True, eq=False)
class Regression:
    observations: Observations
    covariates: Floats
    """Rows × terms, from `independent_terms`."""
    outcome: Floats
    """Rows × terms: one for two classes or a number, else one for each class."""
    labels: Ints | None
    """Each row's class, where the outcome is classes."""

    @classmethod
    def of(cls, observations: Observations, covariates: Floats, outcome: Floats) -> "Regression":
        """On each row's measured outcome."""
        return cls(observations, covariates, (outcome - outcome.mean())[:, None], None)

    @classmethod
    def of_classes(
        cls, observations: Observations, covariates: Floats, labels: Ints, n_classes: int
    ) -> "Regression":
        codes = np.arange(n_classes) if n_classes > 2 else 1
        return cls(observations, covariates, (labels[:, None] == codes) * 1.0, labels)

    @cached_property
    def adjusted(self) -> Floats:
        """`outcome` less what the strata and covariates explain."""
        centred = self.observations.centre(self.outcome.copy())
        centred -= self.covariates @ (self.covariates.T @ centred)
        return np.asarray(centred * (_lengths(centred) ** 2 > _ALIASED * self._own_squares))

    @cached_property
    def joint_basis(self) -> Floats:
        return _basis(self.adjusted, _lengths(self.outcome))

    @property
    def freedom(self) -> int:
        """Of the residuals of a feature with no gaps."""
        rows = self.observations
        terms = self.covariates.shape[1] + self.joint_basis.shape[1]
        return int(len(rows) - len(rows.sizes) - terms)

    @cached_property
    def _own_squares(self) -> Floats:
        return _lengths(self.outcome) ** 2

    @cached_property
    def _terms(self) -> Floats:
        return np.hstack([self.covariates, self.observations.centre(self.outcome.copy())])

    @cached_property
    def _products(self) -> Floats:
        return np.asarray(self._terms.T @ self._terms)[:, :, None]

    def fit(self, block: Floats) -> Fits:
        """From rows × features, which it overwrites."""
        rows, given, width = self.observations, self.covariates.shape[1], block.shape[1]
        known = _zero_gaps(block)
        counts = rows.sizes[:, None].astype(np.float64) if known is None else rows.sums(known)
        seen = counts.sum(axis=0) + np.zeros(width)
        means, raw = block.sum(axis=0) / np.maximum(seen, 1), _lengths(block) ** 2
        rows.centre(block, known)
        scores, centred = self._terms.T @ block, _lengths(block) ** 2
        products = self._products.copy() if known is None else self._products_on(known, counts)
        scales = np.concatenate([np.ones(given), self._own_squares])
        taken, rank = _eliminate(products, scores, range(given), scales)
        totals = centred - taken
        totals *= totals > 1e-12 * centred + 1e-24 * raw
        slopes, own = scores[:given].copy(), scores[given:].copy()
        information = np.diagonal(products).T[given:] + np.zeros(width)
        information *= information > _ALIASED * scales[given:, None]
        explained, ranks = _eliminate(products, scores, range(given, len(scores)), scales)
        freedoms = seen - (counts > 0).sum(axis=0) - rank
        return Fits(seen, means, slopes, totals, freedoms, own, information, explained, ranks)

    def residuals(self, block: Floats, slopes: Floats) -> Floats:
        """Take the strata and covariates off rows × features, in place; gaps become 0."""
        if len(slopes):
            block -= self.covariates @ slopes
        known = _zero_gaps(block)
        # The second pass takes off what rounding left of a large mean.
        return self.observations.centre(self.observations.centre(block, known), known)

    def _products_on(self, known: Floats, counts: Floats) -> Floats:
        """Terms × terms × features, about each stratum's mean over the rows that are known."""
        terms, rows = self._terms.T, self.observations
        products = np.array([(terms * term) @ known for term in terms])
        if len(counts) == 1:
            sums = (terms @ known)[:, None]
        else:
            sums = np.array([rows.sums(known * term[:, None]) for term in terms])
        return np.asarray(products - np.einsum("asf,bsf->abf", sums / np.maximum(counts, 1), sums))


def independent_terms(observations: Observations, covariates: Floats) -> Floats:
    """Orthonormal columns, centred in each stratum, that say all that the rows' covariates do."""
    return _basis(observations.centre(covariates.copy()), _lengths(covariates))


def _zero_gaps(block: Floats) -> Floats | None:
    """Returns 1 where there was a value, or None if there was one everywhere."""
    missing = np.isnan(block)
    if not missing.any():
        return None
    np.copyto(block, 0.0, where=missing)
    return np.asarray(~missing, dtype=np.float64)


def _eliminate(
    products: Floats, scores: Floats, terms: range, scales: Floats
) -> tuple[Floats, Floats]:
    """Gauss–Jordan elimination of some terms, in place, which leaves their coefficients in
    `scores`. Returns the sum of squares that they explain, and their rank.
    """
    explained, rank = np.zeros((2, scores.shape[1]))
    for term in terms:
        free = products[term, term] > _ALIASED * scales[term]
        inverse = free / np.where(free, products[term, term], 1.0)
        column, row, slope = (
            products[:, term].copy(),
            products[term] * inverse,
            scores[term] * inverse,
        )
        explained += scores[term] * slope
        rank += free
        products -= column[:, None] * row
        scores -= column * slope
        products[term], scores[term] = row, slope
    return explained, rank


def _lengths(columns: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->j", columns, columns)))


def _basis(columns: Floats, scales: Floats) -> Floats:
    """Orthonormal columns that span these, less any that is rounding beside its scale."""
    basis = np.empty((len(columns), 0))
    for column, scale in zip(columns.T, scales, strict=True):
        for _ in range(2):
            column = column - basis @ (basis.T @ column)
        if column @ column > _ALIASED * scale**2:
            basis = np.column_stack([basis, column / np.linalg.norm(column)])
    return basis
