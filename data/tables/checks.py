"""Checking that a table can support an answer: leaks of the outcome, unused weights and small groups."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, plain
from gameable.core.errors import counted
from gameable.core.features import Feature
from gameable.data.tables.column_names import named_as_weight
from gameable.data.tables.columns import TELLING_ROWS, is_numeric, quoted_list

SMALL_GROUP = 30  # a group with fewer people is compared with no other

_FEW_WEIGHTS = 15
_NEARLY_ALL = 0.9
_ROWS_PER_OUTCOME = 2_000  # that are looked at
_FEW_VALUES, _COMMON_VALUE = 12, 0.05
# Rows settle an outcome if they are this pure, and hold this many times more of it than of the other one.
_PURE, _LIKELIER = 0.95, 50
# How much of an outcome they must hold. A sound score has pure tails too, above all on the common side.
_OF_THE_RARER, _OF_THE_COMMONER, _IN_A_TAIL = 0.2, 0.5, 0.75
_SEPARATED = 0.9  # one outcome's share of the rows less the other's, which is a leak however pure they are
_BY_CHANCE, _ONE_VALUE_BY_CHANCE = 1e-9, 1e-3


@dataclass(frozen=True)
class Concern:
    """A reason to doubt an answer.

    Attributes
    ----------
    kind : str
        `leak`, `weight`, `derived`, `small_group`, `rule` or `cutoff`.
    columns : tuple
        The columns concerned, with the one at fault first; empty for `rule` and `cutoff`.
    sentence : str
        What was found, and what to do about it.
    """

    kind: Literal["leak", "weight", "derived", "small_group", "rule", "cutoff"]
    columns: tuple[Any, ...]
    sentence: str


def small_groups(columns: Sequence[Any], sizes: Mapping[Any, int]) -> Iterator[Concern]:
    """`sizes` are the people in each of the groups that these `columns` make."""
    small = [name for name, size in sizes.items() if size < SMALL_GROUP]
    if small and len(sizes) > 1:
        yield Concern(
            "small_group",
            tuple(columns),
            f"Too small to compare, with fewer than {SMALL_GROUP} people: "
            f"{'groups' if len(small) > 1 else 'group'} {quoted_list(small, 12)}.",
        )


def looks_like_weights(column: pd.Series) -> bool:
    """Whether it may say how many applicants each row stands for."""
    if not (named_as_weight(column.name, few_values=True) and is_numeric(column)):
        return False
    values = column.dropna().unique()
    if len(values) < 2 or values.min() < 0:
        return False
    return named_as_weight(column.name, few_values=len(values) <= _FEW_WEIGHTS and values.min() > 0)


def unused_weights(frame: pd.DataFrame, settled: Collection[Any]) -> Iterator[Concern]:
    """`settled` are the columns whose part the user has stated."""
    for name, column in frame.items():
        if name not in settled and looks_like_weights(column):
            yield Concern(
                "weight",
                (name,),
                f"Does {name!r} say how many applicants each row stands for? Here every row counts once, so "
                f"if it does, all counts and rates are off: set sample_weight = {name!r}. If it does not, "
                "name it in `exclude`, or list it in `features`.",
            )


def recorded_after_decision(inputs: pd.DataFrame, known: Column) -> Iterator[Concern]:
    """Inputs such as a loan's rate, which only those with a `known` outcome have."""
    if min(known.sum(), (~known).sum()) < TELLING_ROWS:
        return
    for name, column in inputs.items():
        blank = column.isna().to_numpy()
        if min(blank[~known].mean(), 1 - blank[known].mean()) >= _NEARLY_ALL:
            yield Concern(
                "leak",
                (name,),
                f"{name!r} is blank in {blank[~known].mean():.0%} of the rows whose outcome is unknown, and "
                f"in {blank[known].mean():.0%} of the others. If it is recorded only once a loan is made, "
                "leave it out with `exclude`.",
            )


def leaks(frame: pd.DataFrame, features: Mapping[Any, Feature], qualified: Column) -> Iterator[Concern]:
    """The `features` that nearly settle the outcome of many rows, by their value or by being blank."""
    if qualified.all() or not qualified.any():
        return
    random = np.random.default_rng(0)
    sides = [np.flatnonzero(qualified == good) for good in (False, True)]
    rows = np.concatenate(
        [random.choice(each, min(len(each), _ROWS_PER_OUTCOME), replace=False) for each in sides]
    )
    share = float(qualified.mean())
    outcomes = [_Outcome(False, ~qualified[rows], 1 - share), _Outcome(True, qualified[rows], share)]
    outcomes.sort(key=lambda each: not each.is_rarer)
    for name, feature in features.items():
        column = frame[name]
        if feature.missing_codes:
            column = column.mask(column.isin(feature.missing_codes))
        for where, chosen, good in _settling(column, rows, outcomes, feature.categorical):
            hits, among = np.count_nonzero(chosen & (qualified == good)), np.count_nonzero(chosen)
            yield Concern(
                "leak",
                (name,),
                f"{name!r} may give the outcome away: where it is {where}, {hits:,} of "
                f"{counted(int(among), 'row')} have the {'good' if good else 'bad'} outcome, which is "
                f"{hits / len(sides[good]):.0%} of all who have it. If it is recorded after the decision, "
                "leave it out with `exclude`. If it is known beforehand, list it in `features` yourself, "
                "or remove it from a written scenario's `guessed`.",
            )
            break


Finding = tuple[str, Column, bool]  # which rows, in words and as a mask, and the outcome that they settle
_Counts = np.ndarray | np.integer | int  # of rows, for one choice of them or for many


class _Outcome:
    """Whether some rows of a sample settle one outcome. `own` of them have it, and `other` do not."""

    def __init__(self, good: bool, has: Column, share_of_table: float) -> None:
        self.good, self.has = good, has
        self.is_rarer = share_of_table < 0.5 if good else share_of_table <= 0.5
        self.size, self.rest = int(has.sum()), int((~has).sum())
        self.least_ratio = max(_PURE / (1 - _PURE) * (1 - share_of_table) / share_of_table, _LIKELIER)

    def settled(self, own: _Counts, other: _Counts, enough: float) -> np.ndarray:
        one_sided = (own >= enough * self.size) & self.pure(own, other)
        found = one_sided | (self.share_gap(own, other) >= _SEPARATED)
        return found & self.unlikely(own, other, _BY_CHANCE) if found.any() else found

    def share_gap(self, own: _Counts, other: _Counts) -> Any:
        """The share of this outcome that the rows hold, less their share of the other one."""
        return own / self.size - other / self.rest

    def pure(self, own: _Counts, other: _Counts) -> Any:
        return own / self.size >= self.least_ratio * other / self.rest

    def unlikely(self, own: _Counts, other: _Counts, chance: float) -> np.ndarray:
        """Whether rows drawn at random would hold so many of this outcome with less than this chance."""
        # Half the G statistic of the two-by-two table, which is about minus the log of that chance.
        split = _log_likelihood(own, other) + _log_likelihood(self.size - own, self.rest - other)
        return (self.share_gap(own, other) > 0) & (
            split - _log_likelihood(self.size, self.rest) > -np.log(chance)
        )


def _settling(
    column: pd.Series, rows: Column, outcomes: list[_Outcome], categorical: bool
) -> Iterator[Finding]:
    """`rows` are those of the sample."""
    if categorical:
        with suppress(TypeError):  # lists or records
            codes, values = pd.factorize(column.iloc[rows])
            yield from _by_value(column, codes, values, outcomes)
        return
    numbers = column.iloc[rows].to_numpy(dtype=float, na_value=np.nan)
    blank = np.isnan(numbers)
    distinct, counts = np.unique(numbers[~blank], return_counts=True)
    if len(distinct) <= _FEW_VALUES:
        yield from _by_value(column, np.where(blank, -1, distinct.searchsorted(numbers)), distinct, outcomes)
    elif counts.max() >= _COMMON_VALUE * len(numbers):
        usual = distinct[counts.argmax()]
        yield from _by_value(column, np.where(blank, -1, numbers != usual), [usual], outcomes)
    elif blank.any():
        yield from _by_value(column, -blank.astype(int), [], outcomes)
    if len(distinct) <= 2:
        return
    ordered = {each.good: np.sort(numbers[each.has & ~blank]) for each in outcomes}
    low = {good: each.searchsorted(distinct, "right") for good, each in ordered.items()}
    high = {good: len(each) - low[good] for good, each in ordered.items()}
    for outcome, (tail, words) in product(outcomes, ((low, "at most"), (high, "above"))):
        own, other = tail[outcome.good], tail[not outcome.good]
        if (found := outcome.settled(own, other, _IN_A_TAIL)).any():
            cut = distinct[np.where(found, outcome.share_gap(own, other), -1).argmax()]
            whole = column.to_numpy(dtype=float, na_value=np.nan)
            yield f"{words} {cut:,.10g}", whole <= cut if tail is low else whole > cut, outcome.good


def _by_value(column: pd.Series, codes: Column, values: Any, outcomes: list[_Outcome]) -> Iterator[Finding]:
    """A code is -1 for a blank, a place among `values`, or the next place for every other value."""
    for outcome in outcomes:
        own, other = (
            np.bincount(codes[has] + 1, minlength=len(values) + 2) for has in (outcome.has, ~outcome.has)
        )
        enough = _OF_THE_RARER if outcome.is_rarer else _OF_THE_COMMONER
        telling = outcome.unlikely(own, other, _ONE_VALUE_BY_CHANCE)
        for chosen in (telling & outcome.pure(own, other), telling):
            if outcome.settled(own[chosen].sum(), other[chosen].sum(), enough):
                yield *_rows_with(column, values, chosen), outcome.good


def _log_likelihood(one: _Counts, other: _Counts) -> Any:
    """The log-likelihood of two counts at their own shares."""
    return sum(each * np.log(np.maximum(each, 1) / np.maximum(one + other, 1)) for each in (one, other))


def _rows_with(column: pd.Series, values: Any, chosen: Column) -> tuple[str, Column]:
    """`chosen` has a place for a blank, for each of the `values`, and for every other value."""
    blank = column.isna().to_numpy()
    named = [plain(value) for value, each in zip(values, chosen[1:-1], strict=True) if each != chosen[-1]]
    shown = quoted_list(
        [int(each) if isinstance(each, float) and each.is_integer() else each for each in named]
    )
    rows, words = column.isin(named).to_numpy(dtype=bool), [shown] if named else []
    if chosen[-1]:
        rows, words = ~rows & ~blank, [f"not {shown}" if named else "filled in"]
    return (" or ".join([*words, "blank"]), rows | blank) if chosen[0] else (words[0], rows)
