"""A points table as plain data: each feature's bins, and the points that each bin brings."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gameable.core.errors import InputError

MAX_BINS = 10_000
BLANK_WORDS = ("missing", "(missing)", "blank", "(blank)", "nan", "na", "n/a", "null", "_missing_")
CONFIRMED = "Card confirmed"


class Interval(NamedTuple):
    """The numbers from `low` to `high`, with or without each end."""

    low: float
    high: float
    has_low: bool = True
    has_high: bool = False

    @property
    def empty(self) -> bool:
        return not (self.low < self.high or self.holds(self.low))

    def holds(self, number: float) -> bool:
        above = number >= self.low if self.has_low else number > self.low
        return above and (number <= self.high if self.has_high else number < self.high)

    def __str__(self) -> str:
        return f"{'(['[self.has_low]}{number_text(self.low)}, {number_text(self.high)}{')]'[self.has_high]}"


class Bin(NamedTuple):
    """One row of a points table. A cell falls in it if any one of its parts says so."""

    feature: str
    points: float
    intervals: tuple[Interval, ...] = ()
    values: tuple[str | float, ...] = ()  # categories, or single numbers
    missing: bool = False
    special: bool = False  # the `values` are codes, which overrule any interval and which nobody moves to
    other: bool = False  # any value that no other bin holds
    log_odds: float = 0.0  # of class 1, where the card comes from a fitted model
    text: str = ""  # as it was written, until a table settles what it holds

    @property
    def spans(self) -> tuple[Interval, ...]:
        """The numbers in the bin, apart from codes."""
        numbers = () if self.special else (each for each in self.values if not isinstance(each, str))
        return (*self.intervals, *(Interval(each, each, True, True) for each in numbers))


@dataclass(frozen=True)
class Scorecard:
    """A points table. An application scores `base` plus the points of one bin for each feature.

    Attributes
    ----------
    bins : tuple of Bin
    base : float
        The points that everyone starts with.
    base_log_odds : float or None
        Where the card comes from a fitted model, which can then decide without a threshold.
    confirmed : bool
        Whether the user vouches for it, although it looks wrong beside the table.
    """

    bins: tuple[Bin, ...]
    base: float = 0.0
    base_log_odds: float | None = None
    confirmed: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.bins) <= MAX_BINS:
            raise InputError(f"The points table has {len(self.bins):,} bins. It needs 1 to {MAX_BINS:,}.")
        for each in self.bins:
            if not (abs(each.points) < 1e100 and abs(each.log_odds) < 1e100):
                raise InputError(
                    f"In the points table, {each.feature!r} has points that are no finite number."
                )

    @property
    def by_feature(self) -> dict[str, list[Bin]]:
        """dict: Each feature's bins, in the table's order."""
        features: dict[str, list[Bin]] = {}
        for each in self.bins:
            features.setdefault(each.feature, []).append(each)
        return features

    @property
    def feature_names_in_(self) -> np.ndarray:
        """ndarray of str: The columns that the card reads."""
        return np.array(list(self.by_feature), dtype=object)

    @property
    def needs_threshold(self) -> bool:
        """bool: Whether there is no fitted model behind it to say who is accepted."""
        return self.base_log_odds is None

    def __repr__(self) -> str:
        return f"Scorecard({len(self.by_feature)} features, {len(self.bins)} bins)"


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")
