"""Whether some features are in a set more often than the measured ones are."""

import numpy as np

from panelforge.methods.arrays import Floats, Ints


def enrichment_p(total: int, set_sizes: Ints, drawn: int, hits: Ints) -> Floats:
    """One-sided Fisher p of each set: at least so many hits among `drawn` of `total` features."""
    from scipy.stats import hypergeom

    # Thousands of sets share a few hundred tails.
    (sizes, counts), places = np.unique([set_sizes, hits], axis=1, return_inverse=True)
    tails = hypergeom.sf(counts - 1, total, sizes, drawn)
    return np.asarray(np.clip(tails, np.finfo(float).tiny, 1.0)[places])
