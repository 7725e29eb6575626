"""People of any shape as rows, which is how the solvers take them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, Term
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position


@dataclass(frozen=True)
class RowLayout:
    """The people of one call. A row is a flat index into `shape`."""

    shape: tuple[int, ...]
    features: int

    @classmethod
    def for_position(cls, position: Position, *shapes: tuple[int, ...]) -> Self:
        *people, features = position.real.shape
        return cls(np.broadcast_shapes(tuple(people), *shapes), features)

    def values(self, array: Term, rows: Column) -> Column:
        return self._pick(np.broadcast_to(array, self.shape), rows)

    def vectors(self, array: PerFeature, rows: Column) -> Matrix:
        return self._pick(np.broadcast_to(array, (*self.shape, array.shape[-1])), rows)

    def costs(self, costs: Costs, rows: Column) -> Costs:
        return costs.select(lambda term: self.values(term, rows))

    def position(self, position: Position, rows: Column) -> Position:
        return position.select(lambda each: self.vectors(each, rows))

    def as_rows(self, vectors: PerFeature | float) -> Matrix:
        """A (rows, features) array to write in. It is `vectors` itself if that covers everyone."""
        whole = (*self.shape, self.features)
        if not isinstance(vectors, np.ndarray) or vectors.shape != whole:
            vectors = np.broadcast_to(vectors, whole).copy()
        return vectors.reshape(-1, self.features)

    def shaped(self, move: Move) -> Move:
        return move.select(lambda part: part.reshape(*self.shape, part.shape[-1]))

    def spread(self, move: Move, rows: Column) -> Move:
        """Everyone's move, where `move` is that of these `rows` and the others stay."""
        return self.shaped(move.in_rows(rows, math.prod(self.shape)))

    def _pick(self, whole: np.ndarray, rows: Column) -> np.ndarray:
        if whole.flags.c_contiguous:
            return whole.reshape(-1, *whole.shape[len(self.shape) :]).take(rows, axis=0)
        if not self.shape:
            return whole[None].take(rows, axis=0)
        return np.ascontiguousarray(whole[np.unravel_index(rows, self.shape)])
