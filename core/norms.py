"""How the length of a move is measured."""

from typing import Protocol

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term, Vector, dot, per_feature, ratio


class Norm(Protocol):
    """A measure of effort. To add one, write a class like those below and list it in `NORMS`."""

    def length(self, move: PerFeature) -> PerPerson:
        """The length of each move."""

    def steepest(self, weights: PerFeature) -> tuple[PerFeature, PerPerson]:
        """The move of length 1 that gains the most score, and that gain (the dual norm)."""

    def joined(self, first: PerPerson, second: PerPerson) -> PerPerson:
        """The length of two moves together, given their lengths, when they share no feature."""

    def fill(self, weights: Matrix, room: Matrix, gap: Column, ease: Matrix | float = 1.0) -> Matrix:
        """The cheapest move within `room` that gains `gap`, or all the room if none does.

        Arrays are (rows, features) and not negative. A feature with more `ease` is cheaper to move.
        """

    def ease(self, length: PerPerson) -> Term:
        """The `ease` that makes `fill` price each further unit of a move of about this length at 1."""

    def ease_at(self, scale: Vector) -> Vector:
        """The `ease` of features on which each unit moved counts as `scale` in a length."""

    def pooled(self, first: Matrix, second: Matrix) -> tuple[Matrix, Matrix]:
        """The ease of a feature that two moves can both use, and the second move's share of it."""


class Euclidean:
    def length(self, move: PerFeature) -> PerPerson:
        return np.abs(move[..., 0]) if move.shape[-1] == 1 else np.sqrt(dot(move, move))

    def steepest(self, weights: PerFeature) -> tuple[PerFeature, PerPerson]:
        gain = self.length(weights)
        return ratio(weights, per_feature(gain), 0.0), gain

    def joined(self, first: PerPerson, second: PerPerson) -> PerPerson:
        return np.sqrt(first * first + second * second)

    def fill(self, weights: Matrix, room: Matrix, gap: Column, ease: Matrix | float = 1.0) -> Matrix:
        pull = weights * ease
        move = pull * per_feature(ratio(gap, dot(weights, pull), 0.0))
        rows = np.flatnonzero((move > room).any(axis=-1))
        if rows.size:
            # Water-filling: hold the features that overflow at their limit, and share out the rest.
            weights, room = weights[rows], room[rows]
            overflows = move[rows] > room
            held = np.where(overflows, room, 0.0)
            rest = np.maximum(gap[rows] - dot(weights, held), 0.0)
            move[rows] = held + self.fill(
                weights * ~overflows,
                room,
                rest,
                ease[rows] if isinstance(ease, np.ndarray) and ease.ndim else ease,
            )
        return move

    def ease(self, length: PerPerson) -> Term:
        return length

    def ease_at(self, scale: Vector) -> Vector:
        return 1 / (scale * scale)

    def pooled(self, first: Matrix, second: Matrix) -> tuple[Matrix, Matrix]:
        return first + second, ratio(second, first + second, 0.0)


class Manhattan:
    def length(self, move: PerFeature) -> PerPerson:
        return np.abs(move).sum(axis=-1)

    def steepest(self, weights: PerFeature) -> tuple[PerFeature, PerPerson]:
        sizes = np.abs(weights)
        heaviest = np.arange(weights.shape[-1]) == per_feature(sizes.argmax(axis=-1))
        return np.sign(weights) * heaviest, sizes.max(axis=-1)

    def joined(self, first: PerPerson, second: PerPerson) -> PerPerson:
        return first + second

    def fill(self, weights: Matrix, room: Matrix, gap: Column, ease: Matrix | float = 1.0) -> Matrix:
        best_first = np.arange(len(weights))[:, None], np.argsort(-weights * ease, axis=-1, kind="stable")
        gained_before = np.zeros(weights.shape)
        gained_before[:, 1:] = np.cumsum((weights * room)[best_first][:, :-1], axis=-1)
        rest = np.empty(weights.shape)
        rest[best_first] = np.maximum(per_feature(gap) - gained_before, 0.0)
        return np.minimum(ratio(rest, weights, 0.0), room)

    def ease(self, length: PerPerson) -> Term:
        return 1.0

    def ease_at(self, scale: Vector) -> Vector:
        return 1 / scale

    def pooled(self, first: Matrix, second: Matrix) -> tuple[Matrix, Matrix]:
        return np.maximum(first, second), np.where(second >= first, 1.0, 0.0)


L2, L1 = Euclidean(), Manhattan()
NORMS: dict[str, Norm] = {"l2": L2, "l1": L1}
