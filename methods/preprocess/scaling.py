"""What is learnt from training samples once they are transformed: the floor, the filters, the
filling of gaps and the standardising."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from panelforge.core.errors import InputError
from panelforge.methods.arrays import Bools, Floats, Ints
from panelforge.methods.kernels import moments
from panelforge.methods.matrix import Part, weighted_sums
from panelforge.methods.preprocess import spectra
from panelforge.methods.preprocess.profiles import Profiles

_SUMMARY_CELLS = 600_000


@dataclass(frozen=True, eq=False)
class Scaling:
    """What training samples taught: which features stay, and how their values are scaled."""

    features: Ints
    """Ascending columns of the profiles, unless `take` reordered them."""
    floor: float
    """On the transformed scale: after a log, the smallest one among the training samples."""
    fill: Floats
    centre: Floats
    spread: Floats
    constant: int = 0
    """How many of all the features did not vary."""

    def apply(self, values: Floats, rows: Ints | None = None) -> Floats:
        """`Profiles.values`, or some `rows` of it, as samples × kept features with no gaps."""
        rows = np.arange(len(values)) if rows is None else np.ascontiguousarray(rows)
        out = np.empty((len(rows), len(self.features)))
        steps = (self.floor, self.fill, self.centre, 1 / self.spread)
        moments.rescale(moments.frozen(values), rows, self.features, *steps, out)
        return out

    def unstandardized(self) -> "Scaling":
        return replace(self, centre=np.zeros_like(self.centre), spread=np.ones_like(self.spread))

    def take(self, positions: Part) -> "Scaling":
        """The same for some of the kept features."""
        fill, centre, spread = (part[positions] for part in (self.fill, self.centre, self.spread))
        return Scaling(self.features[positions], self.floor, fill, centre, spread)


@dataclass(frozen=True, eq=False)
class Scaled:
    """The `Matrix` that `scaling.apply(values, rows)` would give."""

    values: Floats
    rows: Ints
    scaling: Scaling
    explained: tuple[Floats, Floats] | None = None
    """Samples × terms and terms × features, whose product is taken off."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.scaling.features)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows_and_columns: tuple[Part, Part], /) -> Floats:
        rows, columns = rows_and_columns
        block = self.scaling.take(columns).apply(self.values, self.rows[rows])
        if self.explained:
            block -= self.explained[0][rows] @ self.explained[1][:, columns]
        return block

    def without(self, terms: Floats) -> "Scaled":
        """With the terms regressed out of every feature."""
        return replace(self, explained=(terms, weighted_sums(np.linalg.pinv(terms), self)))


def learn_scaling(profiles: Profiles, train: Ints, among: Bools | None = None) -> Scaling:
    """Floor, filters, imputation and standardising, from the distinct `train` rows alone.

    Only features `among` those marked may stay.
    """
    trains = np.zeros((1, len(profiles.values)), dtype=bool)
    trains[0, train] = True
    [scaling] = learn_scalings(profiles, trains, among)
    return scaling


def learn_scalings(
    profiles: Profiles, trains: Bools, among: Bools | None = None
) -> Iterator[Scaling]:
    """`learn_scaling` for each row of training masks. Several share each pass over the matrix."""
    samples, features = profiles.values.shape
    step, impute = max(_SUMMARY_CELLS // features, 1), profiles.impute
    for some in np.split(trains, range(step, len(trains), step)):
        floors, split = profiles.floors(some), moments.arrange(np.zeros(samples, int), some, 1)
        means, scatters = moments.class_moments(profiles.values, *split, floors, impute)
        for train, floor, [centre], [scatter] in zip(some, floors, means, scatters, strict=True):
            yield _scaling(profiles, np.flatnonzero(train), float(floor), centre, scatter, among)


def _scaling(
    profiles: Profiles,
    train: Ints,
    floor: float,
    centre: Floats,
    scatter: Floats,
    among: Bools | None,
) -> Scaling:
    """From each feature's mean and sum of squared deviations, once floored and filled."""
    recipe = profiles.recipe
    constant = len(scatter) - int(np.count_nonzero(scatter > 0))
    allowed = np.ones(len(centre), dtype=bool) if among is None else among.copy()
    if profiles.eligible is not None and (allowed & profiles.eligible).any():
        allowed &= profiles.eligible
    if recipe.peaks:
        allowed &= np.bincount(spectra.pick_peaks(centre), minlength=len(centre)) > 0
    if recipe.min_fold is not None or recipe.min_range is not None:
        allowed &= _passes_variation_filter(profiles, train, floor)
    if recipe.top_variance is not None and recipe.top_variance < np.count_nonzero(allowed):
        scores = scatter if allowed.all() else np.where(allowed, scatter, -1.0)
        allowed = _largest(scores, recipe.top_variance)
    kept = np.flatnonzero(allowed)
    if not len(kept):
        raise InputError("No feature passes the filters in [preprocess]; loosen them.")
    if len(kept) < len(centre):
        centre, scatter = centre[kept], scatter[kept]
    fill = centre
    if recipe.impute != "mean":
        values = moments.frozen(profiles.values)
        fill = moments.fillings(values, train, kept, floor, profiles.impute)
    deviation = np.sqrt(scatter / max(len(train) - 1, 1))
    scaling = Scaling(kept, floor, fill, centre, np.where(deviation > 0, deviation, 1.0), constant)
    return scaling if recipe.standardize else scaling.unstandardized()


def scale_panels(profiles: Profiles, trains: Bools, panels: Ints, *, standardize: bool) -> Floats:
    """Splits × samples × features: each split's own columns, scaled by its training samples."""
    recipe, floors = profiles.recipe, profiles.floors(trains)
    orders, bounds = moments.arrange(np.zeros(trains.shape[1], dtype=np.int64), trains, 1)
    return moments.scale_panels(
        moments.frozen(profiles.values),
        orders,
        bounds,
        np.ascontiguousarray(panels),
        floors,
        profiles.impute,
        standardize and recipe.standardize,
    )


def _largest(scores: Floats, count: int) -> Bools:
    """Marks the `count` largest; of equals, the first."""
    cut = np.partition(scores, -count)[-count]
    marked: Bools = scores >= cut
    if spare := np.count_nonzero(marked) - count:
        marked[np.flatnonzero(scores == cut)[-spare:]] = False
    return marked


def _passes_variation_filter(profiles: Profiles, train: Ints, floor: float) -> Bools:
    """Ramaswamy's filter: largest over smallest and largest less smallest, before the log."""
    recipe = profiles.recipe
    low, high = moments.extremes(moments.frozen(profiles.values), train)
    passes: Bools = low <= high
    low, high = (np.where(passes, np.maximum(end, floor), 0.0) for end in (low, high))
    if recipe.transform not in ("none", "rank"):
        low, high = np.exp2(low), np.exp2(high)
    high = high + 1e-12 * np.abs(high)  # undoing the log must not turn a tie into a miss
    if recipe.min_fold is not None:
        passes &= high >= recipe.min_fold * low
    if recipe.min_range is not None:
        passes &= high - low >= recipe.min_range
    return passes
