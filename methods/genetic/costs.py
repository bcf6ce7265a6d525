"""What a search costs, in seconds on one core."""

from panelforge.methods.genetic.memberships import MOST_SAMPLES_SOFTENED
from panelforge.methods.genetic.overlap import pool_sizes

_MULTIPLY_ADD = 1.3e-11  # in a matrix times its own transpose


def setup_seconds(samples: int, classes: int, features: int, size: int = 40) -> float:
    """The overlap and the seeds of one scaled training set. A numeric target is two classes."""
    pool = min(sum(pool_sizes(classes, size)), features)
    passes = features * (1.5e-7 + samples * (3.5e-9 + 1e-10 * classes))
    softening = samples**2 * features if samples <= MOST_SAMPLES_SOFTENED else 0
    covariances = 1.4 * samples * pool**2
    seeds = pool * (3 * size + 80) * (classes**2 + size) * 1.3e-10
    return 0.006 + passes + _MULTIPLY_ADD * (softening + covariances) + seeds


def guided_seconds(classes: int, size: int, smallest: int | None = None) -> float:
    """One candidate under the guided fitness, of `size` features or of any size from `smallest`."""
    typical = size - (size - (smallest or size)) / 3
    factoring = typical * (35 + typical * (0.8 + 0.012 * typical))
    distances = classes * (classes - 1) / 2 * (3 + 0.16 * typical)
    return (1400 + factoring + distances) * 1e-9
