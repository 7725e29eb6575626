"""What people could report with a lie of a given size, and the smallest lies that a search finds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.moves.space import ActionSpace
from gameable.core.people.frames import Cases

LARGEST = 1.0  # no larger lie is searched
ROUNDING = 1e-12  # in a size: from 100 to 120 is a lie of 0.2, whatever the last bits say
_STEP_ERROR = 1e-14  # of a value


class Lies(NamedTuple):
    """Each case's smallest lie."""

    values: Matrix  # the report, with formulas followed; the real values where there is none
    size: Column  # infinite if none was found
    at_least: Column  # what is proved. It equals `size` where the search finished


@dataclass(frozen=True, eq=False)
class Reach:
    """The reports that are open to some cases. Arrays are (cases, numeric features), in the user's units.

    A report's size is its largest change as a share of `base`. An infinite base marks a blank that is being
    filled, which may take any value from `low` to `high` at size 0.
    """

    cases: Cases
    base: Matrix
    low: Matrix  # with `high`, what limits, directions and `most` allow; the value itself if it cannot move
    high: Matrix
    step: Vector  # whole steps count from the value in `cases`; 0 for a continuous feature
    most: Column  # the largest size to search
    enough: float = 0.0  # a search may stop at any lie that is no larger than this

    @classmethod
    def within_limits(cls, cases: Cases, base: Matrix, fakeable: Vector) -> Self:
        """Up to the largest size. A value that is beyond a limit can go no further."""
        space, values = cases.source.schema.space, cases.values
        features = [space.features[name] for name in space.names]
        low, high = np.array([each.bounds for each in features]).T
        low = np.where(fakeable & space.can_fall, np.minimum(low, values), values)
        high = np.where(fakeable & space.can_rise, np.maximum(high, values), values)
        step = np.array([0.0 if each.formula else each.whole_step for each in features])
        return cls(cases, base, low, high, step, np.full(len(cases), np.inf)).up_to(LARGEST + ROUNDING)

    def __len__(self) -> int:
        return len(self.cases)

    @property
    def space(self) -> ActionSpace:
        return self.cases.source.schema.space

    @property
    def room(self) -> Matrix:
        """Which values can move at all."""
        return self.low < self.high

    @property
    def derived(self) -> list[int]:
        """The places of the features that follow a formula."""
        return self.space.formulas.derived if self.space.formulas else []

    def take(self, rows: Column | slice) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("base", "low", "high", "most")}
        return replace(self, cases=self.cases.take(rows), **arrays)

    def up_to(self, most: Column | float) -> Self:
        most = np.minimum(self.most, most)
        low, high = self.box(most)
        return replace(self, low=low, high=high, most=most)

    def box(self, size: Column) -> tuple[Matrix, Matrix]:
        """The least and the most that each feature can be in a lie of this `size`. They cross if none can."""
        values = self.cases.values
        with np.errstate(invalid="ignore"):
            room = size[:, None] * self.base  # NaN, which is no limit, for a blank that is filled at size 0
        return self.on_steps(np.fmax(self.low, values - room), np.fmin(self.high, values + room))

    def on_steps(self, low: Matrix, high: Matrix) -> tuple[Matrix, Matrix]:
        """These bounds, each moved inwards to a whole step. They are changed in place."""
        if (whole := np.flatnonzero(self.step)).size:
            start, step = self.cases.values[:, whole], self.step[whole]
            low[:, whole], high[:, whole] = steps_between(low[:, whole], high[:, whole], start, step)
        return low, high

    def size_of(self, values: Matrix) -> Column:
        """The size of each report. Derived features follow the others, and do not count."""
        sizes = np.abs(values - self.cases.values) / self.base
        sizes[:, self.derived] = 0.0
        return np.fmax.reduce(sizes, axis=-1, initial=0.0)

    def report(self, values: Matrix) -> Cases:
        """The cases with these `values`, and with derived features following them."""
        return self.cases.changed(values)

    def barred(self, report: Cases) -> Column:
        """0 if only its score can stop a `report`; else more, the farther it is from clearing the knock-outs.

        It is infinite if the lie leaves a formula without a value, as by dividing by 0, which is no lie.
        """
        real, space = self.cases, self.space
        barred = np.zeros(len(self))
        lost = (np.isnan(report.values) & ~np.isnan(real.values))[:, self.derived].any(axis=-1)
        for knockout, applies in zip(space.knockouts, report.failed_knockouts().T, strict=True):
            before, after = (knockout.excess(c.values, c.rows, c.category_rows)[0] for c in (real, report))
            barred += np.where(applies, 1 + np.log1p(np.abs(after)), 0.0)
            lost |= np.isnan(after) & ~np.isnan(before)
        return np.where(lost, np.inf, barred)

    def no_lies(self) -> Lies:
        return Lies(self.cases.values.copy(), *np.full((2, len(self)), np.inf))


def shrunk(
    reach: Reach, values: Matrix, attempt: Callable[[Column, Column], tuple[Column, Matrix]], precision: float
) -> Matrix:
    """Accepted reports that are as much smaller than `values` as bisection can make them.

    `attempt(rows, sizes)` says which of these cases are accepted within those sizes, and on what reports.
    """
    values, works, fails = values.copy(), reach.size_of(values), np.zeros(len(reach))
    rows, turn = np.flatnonzero(works > reach.enough), 0
    while rows.size:
        # Under bins and whole steps the answer is often in hand already, and a try just below it shows that.
        just_below = np.maximum(works[rows] - precision / 2, 0.0)
        sizes = just_below if turn % 4 == 3 else (works + fails)[rows] / 2 * (turn > 0)
        accepted, reports = attempt(rows, sizes)
        won = rows[accepted]
        values[won] = reports[accepted]
        works[won] = np.minimum(sizes[accepted], reach.take(won).size_of(values[won]))
        fails[rows[~accepted]] = sizes[~accepted]
        rows, turn = rows[(works - fails)[rows] > precision], turn + 1
    return values


def steps_between(
    low: np.ndarray, high: np.ndarray, start: np.ndarray, step: Vector | float
) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last value from `low` to `high` that is a whole number of steps from `start`."""
    error = _STEP_ERROR * (np.abs(start) + step)
    first = start + step * np.ceil((low - start - error) / step)
    last = start + step * np.floor((high - start + error) / step)
    if np.all(step == np.rint(step)):
        return first, last
    # Three steps of 0.1 end a hair past a bound of 0.3, and are put on it.
    first = np.where(first == np.rint(first), first, np.maximum(first, low))
    return first, np.where(last == np.rint(last), last, np.minimum(last, high))
