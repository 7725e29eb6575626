"""A move, and the limits that it must respect. Both are in model coordinates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array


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


class Position(NamedTuple):
    """Where people stand. A missing cell holds 0 in `real` and can never move."""

    real: Array
    limits: Limits
    missing: Array | None = None
