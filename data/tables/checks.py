"""Checking that a table can support an answer: leaks of the outcome, unused weights and small groups."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, plain
from gameable.core.errors import counted
from gameable.core.features import Feature
from gameable.data.tables.column_names import named_as_weight
from gameable.data.tables.columns import is_numeric, quoted_list

SMALL_GROUP = 30  # a group with fewer people is compared with no other

_FEW_WEIGHTS = 15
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


def leaks(frame: pd.DataFrame, features: Mapping[Any, Feature], qualified: Column) -> Iterator[Concern]:
    """The `features` that nearly settle the outcome of many rows, by their value or by being blank."""
    if qualified.all() or not qualified.any():
        return
    random = np.random.default_rng(0)
    sides = [np.flatnonzero(qualified == good) for good in (False, True)]
    rows = np.concatenate(
        [random.choice(each, min(len(each), _ROWS_PER_OUTCOME), replace=False) for each in sides]
    )
    sample = _Sample(qualified[rows], float(qualified.mean()))
    for name, feature in features.items():
        cells = _cells(frame[name], feature)
        for where, chosen, good in sample.settling(cells, cells.iloc[rows], feature.categorical):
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


def _cells(column: pd.Series, feature: Feature) -> pd.Series:
    return column.mask(column.isin(feature.missing_codes)) if feature.missing_codes else column


Finding = tuple[str, Column, bool]  # which rows, in words and as a mask, and the outcome that they settle
_Counts = np.ndarray | np.integer | int  # of rows, for one choice of them or for many


class _Sample:
    """Some rows of each outcome, and the share of good outcomes in the whole table."""

    def __init__(self, good: Column, good_share: float) -> None:
        self._has = {True: good, False: ~good}
        self._sizes = {side: int(has.sum()) for side, has in self._has.items()}
        self._shares = {True: good_share, False: 1 - good_share}
        self._rarer_first = (False, True) if good_share >= 0.5 else (True, False)

    def settling(self, column: pd.Series, cells: pd.Series, categorical: bool) -> Iterator[Finding]:
        """`cells` are those of the `column` in this sample."""
        if categorical:
            try:
                codes, values = pd.factorize(cells)
            except TypeError:  # lists or records
                return
            yield from self._by_value(column, codes, list(values))
            return
        numbers = cells.to_numpy(dtype=float, na_value=np.nan)
        blank = np.isnan(numbers)
        distinct, counts = np.unique(numbers[~blank], return_counts=True)
        if len(distinct) <= _FEW_VALUES:
            yield from self._by_value(column, np.where(blank, -1, distinct.searchsorted(numbers)), distinct)
        elif counts.max() >= _COMMON_VALUE * len(numbers):
            usual = distinct[counts.argmax()]
            yield from self._by_value(column, np.where(blank, -1, numbers != usual), [usual])
        elif blank.any():
            yield from self._by_value(column, -blank.astype(int), [])
        if len(distinct) > 2:
            yield from self._by_size(column, numbers, distinct)

    def _by_value(self, column: pd.Series, codes: Column, values: Any) -> Iterator[Finding]:
        """A code is -1 for a blank, a place among `values`, or the next place for every other value."""
        counts = {
            side: np.bincount(codes[has] + 1, minlength=len(values) + 2) for side, has in self._has.items()
        }
        for good in self._rarer_first:
            own, other = counts[good], counts[not good]
            enough = _OF_THE_RARER if good == self._rarer_first[0] else _OF_THE_COMMONER
            telling = self._unlikely(own, other, good, _ONE_VALUE_BY_CHANCE)
            for chosen in (telling & self._pure(own, other, good), telling):
                if self._settles(own[chosen].sum(), other[chosen].sum(), good, enough):
                    yield *_rows_with(column, values, chosen), good

    def _by_size(self, column: pd.Series, numbers: Column, distinct: Column) -> Iterator[Finding]:
        ordered = {side: np.sort(numbers[has & ~np.isnan(numbers)]) for side, has in self._has.items()}
        low = {side: each.searchsorted(distinct, "right") for side, each in ordered.items()}
        high = {side: len(each) - low[side] for side, each in ordered.items()}
        for good in self._rarer_first:
            for counts, words in ((low, "at most"), (high, "above")):
                own, other = counts[good], counts[not good]
                if (found := self._settles(own, other, good, _IN_A_TAIL)).any():
                    cut = distinct[np.where(found, self._share_gap(own, other, good), -1).argmax()]
                    whole = column.to_numpy(dtype=float, na_value=np.nan)
                    yield f"{words} {cut:,.10g}", whole <= cut if counts is low else whole > cut, good

    def _settles(self, own: _Counts, other: _Counts, good: bool, enough: float) -> np.ndarray:
        """Whether rows do, of which `own` have this outcome and `other` have the other one."""
        one_sided = (own >= enough * self._sizes[good]) & self._pure(own, other, good)
        found = one_sided | (self._share_gap(own, other, good) >= _SEPARATED)
        return found & self._unlikely(own, other, good, _BY_CHANCE) if found.any() else found

    def _share_gap(self, own: _Counts, other: _Counts, good: bool) -> Any:
        """The share of this outcome that the rows hold, less their share of the other one."""
        return own / self._sizes[good] - other / self._sizes[not good]

    def _pure(self, own: _Counts, other: _Counts, good: bool) -> Any:
        odds = _PURE / (1 - _PURE) * self._shares[not good] / self._shares[good]
        return own / self._sizes[good] >= max(odds, _LIKELIER) * other / self._sizes[not good]

    def _unlikely(self, own: _Counts, other: _Counts, good: bool, chance: float) -> np.ndarray:
        """Whether rows drawn at random would hold so many of this outcome with less than this chance."""
        size, rest = self._sizes[good], self._sizes[not good]
        # The G statistic of the two-by-two table, whose half is about minus the log of that chance.
        cells = (
            _log_likelihood(own, other)
            + _log_likelihood(size - own, rest - other)
            - _log_likelihood(size, rest)
        )
        return (self._share_gap(own, other, good) > 0) & (cells > -np.log(chance))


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
    return " or ".join(words + ["blank"] * bool(chosen[0])), rows | (blank & chosen[0])
