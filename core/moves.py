"""A move, and the limits that it must respect. Both are in model coordinates."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array

# A bound that is this share of a step short of a whole number of steps is short by rounding error alone.
_STEP_ERROR = 1e-6


class Move(NamedTuple):
    """Two vectors over the features: real features gain `improve`, and the report is `fake` above them."""

    improve: Array = 0.0
    fake: Array = 0.0


@dataclass(frozen=True)
class Limits:
    """What can be done to each feature. Every field is shaped (features,)."""

    improvable: Array
    fakeable: Array
    can_rise: Array
    can_fall: Array
    low: Array  # -inf where there is no limit
    high: Array  # +inf where there is no limit
    step: Array  # one whole unit of an integer feature; 0 for a continuous one

    @property
    def movable(self) -> Array:
        return self.improvable | self.fakeable

    @property
    def binding(self) -> bool:
        """Whether a bound or a whole-number step can get in a move's way."""
        return bool((self.movable & (np.isfinite(self.low) | np.isfinite(self.high) | (self.step > 0))).any())

    @property
    def unrestricted(self) -> bool:
        """Whether every feature can be improved and faked, in both directions."""
        return bool((self.improvable & self.fakeable & self.can_rise & self.can_fall).all())


def in_whole_steps(amount: Array, step: Array, rounding: Callable[[Array], Array]) -> Array:
    """`amount`, with `rounding` applied to the number of steps of each integer feature."""
    integer = step > 0
    if not integer.any():
        return amount
    unit = np.where(integer, step, 1.0)
    return np.where(integer, rounding(amount / unit) * unit, amount)


class Position(NamedTuple):
    """Where people stand. A missing cell holds 0 in `real` and can never move."""

    real: Array
    limits: Limits
    missing: Array | None = None

    def may_move(self, rising: Array) -> Array:
        """Whether each feature can change at all: upwards where `rising`, and downwards elsewhere."""
        limits = self.limits
        allowed = limits.can_rise
        if (limits.can_rise != limits.can_fall).any():
            allowed = np.where(rising, limits.can_rise, limits.can_fall)
        allowed = allowed & limits.movable
        return allowed if self.missing is None else allowed & ~self.missing

    def room(self, rising: Array) -> Array:
        """How far each feature can go that way. A value beyond its bound has no room to go further."""
        limits = self.limits
        to_bound = np.maximum(np.where(rising, limits.high - self.real, self.real - limits.low), 0.0)
        to_bound = in_whole_steps(to_bound, limits.step, lambda steps: np.floor(steps + _STEP_ERROR))
        return np.where(self.may_move(rising), to_bound, 0.0)
