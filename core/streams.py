"""Named random streams. A draw depends on the run's seed, the stream's name and the round alone.

Runs with one seed therefore share their luck, whichever engine, block or worker computes them.
"""

import hashlib
import numbers
import secrets
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gameable.core.arrays import Column, PerPerson
from gameable.core.cache import Cache
from gameable.core.errors import InputError

# Spreadsheets and JavaScript hold whole numbers of this size exactly.
_SEED_BYTES = 6


def checked_seed(seed: object) -> int:
    """The seed as a Python int. None draws a fresh one."""
    if seed is None:
        return secrets.randbits(8 * _SEED_BYTES)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2 ** (8 * _SEED_BYTES)))
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**63:
        raise InputError(f"The seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)


def derived_seed(seed: int, purpose: object) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=_SEED_BYTES).digest())


def replicate_seed(seed: int, replicate: int) -> int:
    """The first replicate uses the seed itself, so that it equals the single run."""
    return derived_seed(seed, replicate) if replicate else seed


def generator(seed: int, name: str, round_number: int = 0) -> np.random.Generator:
    return np.random.default_rng(derived_seed(seed, f"{name}/{round_number}"))


@dataclass(frozen=True)
class Streams:
    """Draws for every person of every run, shaped (runs, people)."""

    seeds: tuple[int, ...]
    people: int
    cache: Cache

    def normal(self, name: str, round_number: int = 0) -> PerPerson:
        return self._draw(f"normal {name}", round_number, lambda random: random.standard_normal(self.people))

    def uniform(self, name: str, round_number: int = 0) -> PerPerson:
        return self._draw(f"uniform {name}", round_number, lambda random: random.random(self.people))

    def generator(self, name: str, round_number: int) -> np.random.Generator:
        """For a single run's draws that are not one a person."""
        (seed,) = self.seeds
        return generator(seed, name, round_number)

    def ranks(self, name: str) -> PerPerson:
        """Each person's place in a random order."""
        return self._draw(f"ranks {name}", 0, lambda random: random.permutation(self.people))

    def _draw(
        self, name: str, round_number: int, sample: Callable[[np.random.Generator], Column]
    ) -> PerPerson:
        def stacked() -> PerPerson:
            draws = np.stack([sample(generator(seed, name, round_number)) for seed in self.seeds])
            draws.flags.writeable = False
            return draws

        # Later rounds replace one another, so that memory does not grow with the rounds.
        key = (name, self.seeds, self.people, min(round_number, 2))
        return self.cache.get(key, stacked, version=round_number)
