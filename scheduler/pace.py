"""How this host compares with the one that the costs of shards describe."""

from math import sqrt
from statistics import median
from timeit import repeat

import numpy as np

# That host's seconds for each trial. Jobs are about half products and half interpreter.
_PRODUCTS, _INTERPRETER = 2.8e-3, 3.4e-3


def slowness() -> float:
    """What to multiply a cost by, from a moment of trials on one thread."""
    square, short = np.ones((300, 300)), np.ones(100)
    products = median(repeat("square @ square.copy()", number=5, repeat=21, globals=locals()))
    interpreter = median(repeat("(short + 1).sum()", number=2500, repeat=21, globals=locals()))
    return sqrt(products / _PRODUCTS * interpreter / _INTERPRETER)
