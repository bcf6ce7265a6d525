"""Random streams that belong to a unit of work, never to a shard or a worker."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from panelforge.methods.arrays import Ints


@dataclass(frozen=True)
class Stream:
    """A seed and a path of names below it: `Stream(1).child("island", 3, "epoch", 5)`."""

    seed: int
    path: tuple[str | int, ...] = ()

    def child(self, *names: str | int) -> "Stream":
        return Stream(self.seed, self.path + names)

    @property
    def key(self) -> int:
        """64 bits that stand for this stream."""
        text = "/".join(str(name) for name in (self.seed, *self.path))
        return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")

    def generator(self) -> np.random.Generator:
        return np.random.Generator(np.random.PCG64(self.key))

    def draws(self, units: range, width: int) -> NDArray[np.uint64]:
        """`width` random words for each unit; a row depends on its unit's number alone.

        Counter-based (SplitMix64), because seeding a generator costs more than a permutation.
        """
        gamma = np.uint64(0x9E3779B97F4A7C15)
        numbers = np.arange(units.start, units.stop, units.step, dtype=np.uint64)
        starts = _mix(np.uint64(self.key) + numbers * gamma)
        return _mix(starts[:, None] + np.arange(1, width + 1, dtype=np.uint64) * gamma)

    def orders(self, units: range, width: int) -> Ints:
        """A uniformly random order of `range(width)` for each unit."""
        return np.argsort(self.draws(units, width), axis=1, kind="stable")


def _mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
