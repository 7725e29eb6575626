"""A points table as plain data: each feature's bins, and the points that each bin brings."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gameable.core.errors import InputError

MAX_BINS = 10_000
BLANK_WORDS = ("missing", "(missing)", "blank", "(blank)", "nan", "na", "n/a", "null")


class Interval(NamedTuple):
    """The numbers from `low` to `high`, with or without each end."""

    low: float
    high: float
    has_low: bool = True
    has_high: bool = False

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
    other: bool = False  # any category that no other bin names
    log_odds: float = 0.0  # of class 1, where the card comes from a fitted model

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
    """

    bins: tuple[Bin, ...]
    base: float = 0.0
    base_log_odds: float | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.bins) <= MAX_BINS:
            raise InputError(f"The points table has {len(self.bins):,} bins. It needs 1 to {MAX_BINS:,}.")
        for feature, bins in self.by_feature.items():
            _check_bins(feature, bins)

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
    def categorical_inputs_(self) -> tuple[str, ...]:
        """tuple of str: The columns whose bins are categories."""
        return tuple(name for name, bins in self.by_feature.items() if _words(bins))

    @property
    def needs_threshold(self) -> bool:
        """bool: Whether there is no fitted model behind it to say who is accepted."""
        return self.base_log_odds is None

    def __repr__(self) -> str:
        return f"Scorecard({len(self.by_feature)} features, {len(self.bins)} bins)"


def is_bare_card(model: object) -> bool:
    """Whether it is a points table with no fitted model behind it, and so needs a threshold."""
    return isinstance(model, Scorecard) and model.needs_threshold


def number_text(number: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(number)).removesuffix(".0")


def _words(bins: list[Bin]) -> list[str]:
    return [value for each in bins if not each.special for value in each.values if isinstance(value, str)]


def _check_bins(feature: str, bins: list[Bin]) -> None:
    where = f"In the points table, {feature!r}"
    if not all(abs(each.points) < 1e100 and abs(each.log_odds) < 1e100 for each in bins):
        raise InputError(f"{where} has a bin whose points are not a finite number.")
    if (words := _words(bins)) and any(each.intervals for each in bins):
        if words[0].casefold() == "special":
            raise InputError(
                f"{where} has a bin Special that does not say which codes it holds. Write them, as in "
                "Special: -9, -8, or remove every such row if there are none."
            )
        raise InputError(
            f"{where} has ranges, and also the bin {words[0]!r:.60}, which is not one. Write a range as "
            "[20, 35) or (-inf, 20), blanks as Missing, and codes as Special: -9, -8. If all its bins are "
            "categories, put each in quotes."
        )
    named = [repr(value) for each in bins for value in dict.fromkeys(each.values)]
    named += ["Missing" for each in bins if each.missing] + ["any other value" for each in bins if each.other]
    if twice := [name for name, times in Counter(named).items() if times > 1]:
        raise InputError(
            f"{where} has overlapping bins: {twice[0]:.60} is in two of them. Keep it in one. "
            "A category with a comma in its name can be put in quotes."
        )
    spans = sorted((span for each in bins for span in each.spans), key=lambda s: (s.low, not s.has_low))
    for span in spans:
        if not (span.low < span.high or (span.low == span.high and span.has_low and span.has_high)):
            raise InputError(f"{where} has the bin {span}, which holds no number. Put its lower end first.")
    for first, second in pairwise(spans):
        if first.high > second.low or (first.high == second.low and first.has_high and second.has_low):
            raise InputError(
                f"{where} has overlapping bins: {first} and {second}. A square bracket includes its end and "
                "a round one does not. Write a code that overrules a range as Special: -9."
            )
