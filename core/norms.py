"""How the length of a move is measured."""

from typing import Protocol

import numpy as np

from gameable.core.arrays import Array, dot, per_feature, ratio


class Norm(Protocol):
    """A measure of effort. To add one, write a class like those below and list it in `NORMS`."""

    def length(self, move: Array) -> Array:
        """The length of each move."""

    def steepest(self, weights: Array) -> tuple[Array, Array]:
        """The move of length 1 that gains the most score, and that gain (the dual norm)."""


class Euclidean:
    def length(self, move: Array) -> Array:
        return np.abs(move[..., 0]) if move.shape[-1] == 1 else np.sqrt(dot(move, move))

    def steepest(self, weights: Array) -> tuple[Array, Array]:
        gain = self.length(weights)
        return ratio(weights, per_feature(gain), 0.0), gain


class Manhattan:
    def length(self, move: Array) -> Array:
        return np.abs(move).sum(axis=-1)

    def steepest(self, weights: Array) -> tuple[Array, Array]:
        sizes = np.abs(weights)
        heaviest = np.arange(weights.shape[-1]) == per_feature(sizes.argmax(axis=-1))
        return np.sign(weights) * heaviest, sizes.max(axis=-1)


L2, L1 = Euclidean(), Manhattan()
NORMS: dict[str, Norm] = {"l2": L2, "l1": L1}
