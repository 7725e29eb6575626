"""The two quantities that the picture's axes show."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from gameable.core.arrays import Array
from gameable.core.population import People
from gameable.core.record import Round
from gameable.core.rules import LinearRule
from gameable.views.style import label

_TAIL = 0.01
_FEW_VALUES = 400  # up to here, every point is shown
_OUTLYING = 0.35  # of the range without the tails
_PADDING = 0.04


@dataclass(frozen=True)
class FeaturePlane:
    """Two reported features, in the user's units. With one feature: real across and reported up."""

    across: int
    up: int

    @property
    def real_against_reported(self) -> bool:
        return self.across == self.up

    def titles(self, record: Round) -> tuple[str, str]:
        across, up = (label(record.people.source.schema.names[each]) for each in (self.across, self.up))
        return (f"Real {across}", f"Reported {up}") if self.real_against_reported else (across, up)

    def points(self, people: People, real: Array, reported: Array) -> Array:
        across = real if self.real_against_reported else reported
        return np.column_stack(
            [people.values(across)[0, :, self.across], people.values(reported)[0, :, self.up]]
        )


@dataclass(frozen=True)
class ScorePlane:
    """The distance past a linear rule's boundary: of the real features across, and of the report up."""

    rule: LinearRule
    real_against_reported = True

    def titles(self, record: Round) -> tuple[str, str]:
        return "Real score (distance past the threshold)", "Reported score"

    def points(self, people: People, real: Array, reported: Array) -> Array:
        truth = self.rule.explain(people)
        scores = [-truth.shortfall(features)[0] for features in (real, reported)]
        return np.column_stack(scores) / (self.rule.steepness.item() or 1.0)


Plane = FeaturePlane | ScorePlane


def axis(title: str, values: Array) -> dict[str, Any]:
    """A range that a few outliers do not stretch, and round ticks within it."""
    present = values[np.isfinite(values)]
    least, low, high, most = np.quantile(present, [0, _TAIL, 1 - _TAIL, 1]) if present.size else np.zeros(4)
    reach = _OUTLYING * (high - low) if high > low and present.size > _FEW_VALUES else np.inf
    low, high = max(least, low - reach), min(most, high + reach)
    padding = _PADDING * (high - low) or 0.5 * (abs(low) or 1.0)
    low, high = float(low - padding), float(high + padding)
    return {"title": title, "low": low, "high": high, "ticks": ticks(low, high, 8)}


def ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
    from matplotlib.ticker import MaxNLocator

    marks = map(float, MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high))
    tidy = (0.0 if abs(mark) < 1e-9 * (high - low) else float(f"{mark:.12g}") for mark in marks)
    return [(mark, f"{mark:,.10g}") for mark in tidy if low <= mark <= high]
