"""A move: all that one person, or a cohort, does in a round."""

from collections.abc import Callable, Iterator, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Gathered, Index, PerFeature, PerPerson, per_feature
from gameable.core.moves.switches import AS_IS
from gameable.core.norms import L1

_ZERO: Any = 0.0  # broadcasts as a vector of any length


@dataclass(frozen=True, eq=False)
class Move:
    """A change to a person's features, in model coordinates. ``Move()`` stays put.

    One number stands for every feature. A cohort's parts have leading axes. A move unpacks as
    ``improve, fake = move``, and `dataclasses.replace` changes a part of it.

    Attributes
    ----------
    improve : ndarray of shape (..., features), default 0
        What the real features gain.
    fake : ndarray of shape (..., features), default 0
        How far the report stands above the real features. It replaces any earlier fake.
    switches : ndarray of shape (..., switches), optional
        The false categories, flags and blanks. A move that you make with a `fake` and no `switches` keeps
        those that were planned. One with no `fake` has none, and so has one with ``switches=()``.
    """

    improve: PerFeature = _ZERO
    fake: PerFeature = _ZERO
    switches: PerFeature | None = None

    def __iter__(self) -> Iterator[PerFeature]:
        return iter((self.improve, self.fake))

    @property
    def total(self) -> PerFeature:
        """How far the report is from where the real features were."""
        return self.improve + self.fake

    @property
    def moves(self) -> PerPerson:
        """Who does anything at all."""
        moves = L1.length(self.improve) + L1.length(self.fake) > 0
        return moves if self.switches is None else moves | self.switched

    @property
    def switched(self) -> PerPerson:
        """Who gives a false category, flag or blank."""
        return np.asarray(self.switches is not None and (self.switches != AS_IS).any(axis=-1))

    def select(self, pick: Callable[[PerFeature], PerFeature]) -> "Move":
        """This move with `pick` applied to each of its arrays."""
        return Move(
            pick(self.improve), pick(self.fake), None if self.switches is None else pick(self.switches)
        )

    def where(self, chosen: PerPerson | np.bool_, other: "Move | None" = None) -> "Move":
        """This move for those who are `chosen`, and the `other` or none for the rest."""
        chosen, other = per_feature(chosen), other or Move()
        improve, fake = (np.where(chosen, own, theirs) for own, theirs in zip(self, other, strict=True))
        if self.switches is None and other.switches is None:
            return Move(improve, fake)
        told = (AS_IS if each.switches is None else each.switches for each in (self, other))
        return Move(improve, fake, np.where(chosen, *told))

    def plus(self, other: "Move") -> "Move":
        """Both moves together. They must not switch the same field."""
        own, theirs = self.switches, other.switches
        switches = theirs if own is None else own if theirs is None else np.where(own == AS_IS, theirs, own)
        return Move(self.improve + other.improve, self.fake + other.fake, switches)

    def take(self, rows: Column) -> "Move":
        """The moves of some people, out of moves that have a row each."""
        return self.select(lambda part: part[rows])

    def put(self, rows: Column, other: "Move") -> None:
        """Overwrites these `rows` with the `other` moves."""
        self.improve[rows], self.fake[rows] = other
        if self.switches is not None:
            self.switches[rows] = other.switches

    def completed_from(self, planned: "Move") -> "Move":
        """A user's move with the switches that it stands for. It may keep or drop only `planned` ones."""
        if self.switches is None:
            has_fake = np.ndim(self.fake) > 0 or self.fake != 0
            return replace(self, switches=planned.switches if has_fake else None)
        if not np.size(self.switches):
            return replace(self, switches=None)
        told = np.asarray(self.switches, float)
        offered = AS_IS if planned.switches is None else planned.switches
        if not ((told == AS_IS) | np.isclose(told, offered, rtol=0, atol=0, equal_nan=True)).all():
            raise ValueError("A move's `switches` can only be those that were planned. Give () for none.")
        return replace(
            self, switches=None if planned.switches is None else told + np.zeros(np.shape(offered))
        )


class GatheredMoves:
    """Everyone's move, which cohorts fill in. `shape` is (runs, people, features)."""

    def __init__(self, shape: tuple[int, int, int], switches: Sized) -> None:
        self._improve, self._fake = Gathered(shape), Gathered(shape)
        self._switches = Gathered((*shape[:2], len(switches))) if len(switches) else None

    def put(self, index: Index, move: Move) -> None:
        self._improve.put(index, move.improve)
        self._fake.put(index, move.fake)
        if self._switches is not None:
            self._switches.put(index, AS_IS if move.switches is None else move.switches)

    @property
    def move(self) -> Move:
        switches = None if self._switches is None else self._switches.array
        return Move(self._improve.array, self._fake.array, switches)
