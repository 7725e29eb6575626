"""Picking numbered rows out of arrays that broadcast against one another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Array
from gameable.core.costs import Costs
from gameable.core.moves import Move, Position


@dataclass(frozen=True)
class Batch:
    """The people of one call. A row is a flat index into `shape`."""

    shape: tuple[int, ...]
    features: int

    @classmethod
    def of(cls, position: Position, *shapes: tuple[int, ...]) -> Self:
        *people, features = position.real.shape
        return cls(np.broadcast_shapes(tuple(people), *shapes), features)

    def values(self, array: Array, rows: Array) -> Array:
        return self._pick(np.broadcast_to(array, self.shape), rows)

    def vectors(self, array: Array, rows: Array) -> Array:
        return self._pick(np.broadcast_to(array, (*self.shape, self.features)), rows)

    def costs(self, costs: Costs, rows: Array) -> Costs:
        return costs.select(lambda term: self.values(term, rows))

    def position(self, position: Position, rows: Array) -> Position:
        missing = None if position.missing is None else self.vectors(position.missing, rows)
        return Position(self.vectors(position.real, rows), position.limits, missing)

    def as_rows(self, vectors: Array) -> Array:
        """A (rows, features) array to write in. It is `vectors` itself if that covers everyone."""
        whole = (*self.shape, self.features)
        if np.shape(vectors) != whole:
            vectors = np.broadcast_to(vectors, whole).copy()
        return vectors.reshape(-1, self.features)

    def shaped(self, move: Move) -> Move:
        return Move(*(part.reshape(*self.shape, self.features) for part in move))

    def _pick(self, whole: Array, rows: Array) -> Array:
        if whole.flags.c_contiguous:
            return whole.reshape(-1, *whole.shape[len(self.shape) :]).take(rows, axis=0)
        if not self.shape:
            return whole[None].take(rows, axis=0)
        return np.ascontiguousarray(whole[np.unravel_index(rows, self.shape)])
