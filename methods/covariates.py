"""Clinical columns as numbers: one column for a number, and one for each category but the first."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from panelforge.core.errors import InputError, listing
from panelforge.methods.arrays import Floats

MOST_CATEGORIES = 30


@dataclass(frozen=True)
class Covariate:
    name: str
    categories: tuple[str, ...] | None = None
    """None for a number. The first is the commonest, against which the others are set."""

    @classmethod
    def of(cls, name: str, cells: Sequence[str]) -> "Covariate":
        counts = Counter(sorted(filter(None, cells)))
        if len(counts) < 2:
            raise InputError(f"The covariate {name!r} does not vary, so leave it out.")
        if all(map(_is_number, counts)):
            return cls(name)
        if len(counts) > MOST_CATEGORIES:
            raise InputError(
                f"The covariate {name!r} has {len(counts):,} categories, and the limit is "
                f"{MOST_CATEGORIES}. Merge some, or give it as numbers."
            )
        return cls(name, tuple(category for category, _ in counts.most_common()))

    @property
    def terms(self) -> list[str]:
        if self.categories is None:
            return [self.name]
        return [f"{self.name}: {category}" for category in self.categories[1:]]

    def encode(self, cells: Sequence[str]) -> Floats:
        """Samples × terms, with NaN for an empty cell."""
        known = _is_number if self.categories is None else self.categories.__contains__
        if strange := sorted(cell for cell in set(cells) if cell and not known(cell)):
            wanted = listing(self.categories, MOST_CATEGORIES) if self.categories else "numbers"
            raise InputError(
                f"The covariate {self.name!r} takes {wanted}, not {listing(map(repr, strange))}."
            )
        if self.categories is None:
            return np.array([[float(cell or "nan")] for cell in cells])
        text = np.array(cells)[:, None]
        return np.where(text == "", np.nan, text == np.array(self.categories[1:]))


def encode_covariates(
    covariates: Sequence[Covariate], columns: Mapping[str, Sequence[str]], samples: int
) -> Floats:
    """Samples × terms, of which there may be none."""
    blocks = [covariate.encode(columns[covariate.name]) for covariate in covariates]
    return np.hstack([np.empty((samples, 0)), *blocks])


def term_means(terms: Floats) -> Floats:
    """What fills each term's gaps."""
    return np.asarray(np.nansum(terms, axis=0) / np.maximum((~np.isnan(terms)).sum(axis=0), 1))


def centred(terms: Floats, means: Floats) -> Floats:
    return np.asarray(np.nan_to_num(terms - means))


def _is_number(cell: str) -> bool:
    try:
        return bool(np.isfinite(float(cell)))
    except ValueError:
        return False
