"""Inferring each column's part from its name and values: whether it is an input, and how it can change."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.data.tables.checks import looks_like_weights
from gameable.data.tables.column_names import (
    CODE,
    hint_of,
    named_as_count,
    named_as_loan,
    named_as_quantity,
)
from gameable.data.tables.columns import TELLING_ROWS, distinct_values, is_numeric
from gameable.data.tables.derived import Relation
from gameable.data.tables.identifiers import is_identifier, named_as_id
from gameable.data.tables.missing_codes import missing_codes

FREE_TEXT = "It is free text or an identifier"
FIXED, CATEGORY = Feature(change="none"), Feature(change="none", categorical=True)

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}"
    rf"|(\d\d?[-. ]+)?{_MONTH}[a-z]*[-. ]+(\d\d?,? )?\d{{2,4}}|\d\d?-{_MONTH})"
    r"([T ]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
_VAGUE = ("amount", "amt", "time", "duration")  # names that need not be of the loan
_MAX_CODES, _MAX_CATEGORIES = 10, 200
_SAMPLE = 5_000
_YEARS = (1800, 2100)
_SHORTEST_TERM = 6  # in months; a column that stays below it holds codes
_LEAST_VALUES = 3
_SHORT_SCALE = 15
_NOT_APPLICABLE = (-2, -1)  # what lists of codes put before their 0
_MOSTLY = 0.75
_MOST_FRACTIONAL_STEPS = 200  # a finer grid is only the number of decimals that were written


@dataclass
class Inference:
    """The inputs in their order, a sentence on each that is a guess, and why other columns are not inputs."""

    features: dict[Any, Feature] = field(default_factory=dict)
    reasons: dict[Any, str] = field(default_factory=dict)
    left_out: dict[Any, str] = field(default_factory=dict)
    doubtful: set[Any] = field(default_factory=set)  # guesses that could well be wrong
    relations: tuple[Relation, ...] | None = None  # among the inputs, if they have been looked for
    notes: list[str] = field(default_factory=list)

    def add(self, name: Any, feature: Feature, reason: str, doubtful: bool = False) -> None:
        """Make a guess, in place of any earlier one."""
        self.features[name], self.reasons[name] = feature, reason
        self.doubtful = self.doubtful | {name} if doubtful else self.doubtful - {name}

    def confirm(self, names: set[Any]) -> None:
        self.reasons = {name: why for name, why in self.reasons.items() if name not in names}
        self.doubtful -= names


class Guess(NamedTuple):
    feature: Feature
    reason: str
    doubtful: bool = False


def infer_features(frame: pd.DataFrame, label: object, groups: Collection[Any] = ()) -> Inference:
    inference = Inference()
    for name, column in frame.items():
        if name == label:
            inference.left_out[name] = "It is the label."
        elif name in groups:
            inference.left_out[name] = "It is the group; list it in `features` to make it an input."
        elif isinstance(found := guess(column), str):
            inference.left_out[name] = found
        else:
            inference.add(name, *found)
    if not inference.features:
        causes = " ".join(f"{name!r}: {why}" for name, why in list(inference.left_out.items())[:6])
        raise InputError(f"No column can serve as an input. {causes} Add columns, or list `features`.")
    return inference


def guess(column: pd.Series) -> Guess | str:
    """A column's part, or why it is no input."""
    name, values = column.name, column.dropna() if column.hasnans else column
    if why_not := _why_not_an_input(values):
        return why_not
    if not is_numeric(values):
        kind = (
            "A true/false flag" if values.dtype.kind == "b" else f"A category with {values.nunique()} values"
        )
        return Guess(CATEGORY, f"{kind}, so it is fixed.")
    numbers = values.to_numpy(dtype=float)
    if not (codes := missing_codes(numbers, zero_is_real=named_as_quantity(name) or named_as_loan(name))):
        return _quantity(name, numbers)
    feature, reason, doubtful = _quantity(name, numbers[~np.isin(numbers, codes)])
    reason += f" {' or '.join(map(str, codes))} seems to stand for no value, so such cells never change."
    return Guess(feature.model_copy(update={"missing_codes": codes}), reason, doubtful)


def observed_range(column: pd.Series, feature: Feature) -> dict[str, float]:
    """The `min` and `max` that a fixed number would have if it could move."""
    if feature.categorical or feature.formula or not is_numeric(column):
        return {}
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    numbers = numbers[~np.isnan(numbers) & ~np.isin(numbers, feature.missing_codes)]
    return {"min": float(numbers.min()), "max": float(numbers.max())} if numbers.size else {}


def _why_not_an_input(values: pd.Series) -> str | None:
    if values.empty:
        return "It is empty."
    if looks_like_weights(values):
        return "It looks like row weights."
    if is_numeric(values) and not _all_whole(values.to_numpy(dtype=float)):
        return "It has only one value." if values.min() == values.max() else None
    if not (distinct := len(distinct_values(values))):
        return "It holds lists or records."
    if distinct == 1:
        return "It has only one value."
    all_different = distinct == len(values)
    if is_numeric(values):
        numbers = values.to_numpy(dtype=float)
        gapless = len(values) >= TELLING_ROWS and all_different and np.ptp(numbers) == distinct - 1
        if gapless and (numbers.min() in (0, 1) or (np.diff(numbers) == 1).all()):
            return "It numbers the rows."
    elif _holds_dates(values):
        return "It holds dates or times; turn them into a number, such as months since, to use them."
    if all_different and re.fullmatch(r"(Unnamed: \d+|__index_level_\d+__|\s*)", str(values.name)):
        return "It is an unnamed index."
    if is_identifier(values):
        return "It is an identifier."
    mostly_different = len(values) >= TELLING_ROWS and distinct > len(values) / 2
    if not is_numeric(values) and (distinct > _MAX_CATEGORIES or mostly_different):
        return f"{FREE_TEXT} ({distinct:,} different values)."
    return None


def _quantity(name: Any, numbers: np.ndarray) -> Guess:
    low, high, whole = float(numbers.min()), float(numbers.max()), _all_whole(numbers)
    span = f"{'Whole numbers' if whole else 'Numbers'} from {low:,.10g} to {high:,.10g}"
    fixed = Feature(change="none", integer=whole)
    if whole and (low, high) == (0, 1):
        return Guess(fixed, "A 0/1 flag or part of a one-hot set, so it is fixed.")
    if whole and low >= 0 and _YEARS[0] <= high and _holds_years(numbers):
        return Guess(fixed, f"{span}, which look like years or dates, so it is fixed.")
    movable = Feature(change="both", min=low, max=high, integer=whole)
    step = _shared_step(numbers, whole=whole)
    if named_as_loan(name) and low >= 0 and high >= _SHORTEST_TERM:
        # Whoever asks for less really gets less, so that is no lie.
        step = high - low if np.isin(numbers, (low, high)).all() else step
        chosen = movable.model_copy(update={"change": "improve", **({"step": step} if step else {})})
        reason = "its name suggests the size or term of the loan, which people choose and cannot fake"
        return Guess(chosen, f"{span}; {reason}.", str(name).lower() in _VAGUE)
    hint = CODE if whole and named_as_id(name) else hint_of(name, whole=whole)
    if hint and hint.fixed:
        return Guess(fixed, f"{span}; its name suggests {hint.meaning}, so it is fixed.", hint.doubtful)
    # The first few nearly always settle it.
    few = pd.unique(numbers) if len(pd.unique(numbers[:100])) <= _SHORT_SCALE else numbers
    short = len(few) <= _SHORT_SCALE
    if short and not (low == 0 and named_as_count(name)):
        if _probably_codes(few, len(numbers)):
            return Guess(fixed, f"{span} with only {len(few)} values: probably codes, so it is fixed.", True)
        if not whole and _probably_looked_up(numbers, step):
            kind = "probably codes, or a figure of an area, a trade or the market"
            return Guess(fixed, f"{span} with only {len(few)} values: {kind}, so it is fixed.", True)
    if step:
        movable, span = movable.model_copy(update={"step": step}), f"{span} in steps of {step:,.10g}"
    doubt = ""
    if whole and short and low < 0 < high:
        doubt = " But so short a scale through zero may be a list of codes."
    elif hint:
        doubt = f" But its name suggests {hint.meaning}."
    elif whole and short and not step and np.mean(numbers == 0) > _MOSTLY:
        doubt = " But a count that is mostly 0 is often one of past events."
    return Guess(movable, f"{span}; people can improve or fake it within that range.{doubt}", bool(doubt))


def _shared_step(numbers: np.ndarray, *, whole: bool) -> float | None:
    """The least gap between two values, if all lie whole gaps apart and that says more than `whole` does."""
    if len(numbers) < TELLING_ROWS:
        return None
    # The first few nearly always settle it.
    few = np.unique(numbers[:1000])
    if (np.diff(few) == 1).any() if whole else len(few) > _MOST_FRACTIONAL_STEPS + 1:
        return None
    values = np.unique(numbers)
    if len(values) < _LEAST_VALUES:
        return None
    span, gap = values[-1] - values[0], np.diff(values).min()
    if not gap * (1e9 if whole else _MOST_FRACTIONAL_STEPS + 0.5) > span:
        return None
    step = span / np.rint(span / gap)
    places = (values - values[0]) / step
    shared = np.abs(places - np.rint(places)).max() < 1e-6 and not (whole and step == 1)
    return float(f"{step:.12g}") if shared else None


def _probably_codes(values: np.ndarray, rows: int) -> bool:
    """Code lists are short and count up from 0 or 1. A longer run through zero is a signed scale."""
    if not _all_whole(values) or rows < 2 * len(values):
        return False
    listed = values[~np.isin(values, _NOT_APPLICABLE)]
    signed_scale = values.min() < min(_NOT_APPLICABLE) and values.max() > 0 and len(values) > 5
    amounts = np.gcd.reduce(values.clip(-1e15, 1e15).astype(np.int64)) > 1 and len(values) > 2
    return len(listed) <= _MAX_CODES and not (signed_scale or amounts)


def _probably_looked_up(numbers: np.ndarray, step: float | None) -> bool:
    """Whether many people share each of a few values that are no even scale, nor multiples of the least.

    So do those of one area or month, and codes whose gaps were filled with their mean.
    """
    values, counts = np.unique(numbers, return_counts=True)
    if step and (np.ptp(values) / step < 2 * len(values) or np.isclose(values, step, atol=0).any()):
        return False
    return bool(np.median(counts) >= TELLING_ROWS)


def _all_whole(numbers: np.ndarray) -> bool:
    # The first few nearly always settle it.
    return all((some == np.round(some)).all() for some in (numbers[:100], numbers))


def _holds_dates(values: pd.Series) -> bool:
    kind = pd.api.types.infer_dtype(values)
    if kind.startswith(("date", "time", "period")):
        return True
    return all(_DATE.fullmatch(str(value)) for value in values.head(200))


def _holds_years(numbers: np.ndarray) -> bool:
    """Whether whole numbers are written as 2024, 202403 or 20240331. A 0 may stand for none."""
    numbers = numbers[:: len(numbers) // _SAMPLE + 1]
    numbers = numbers[numbers != 0]
    for _ in range(3):
        if not numbers.size:
            break
        if _YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1]:
            return True
        if numbers.min() < _YEARS[0] * 100 or not np.isin(numbers % 100, range(1, 32)).all():
            break
        numbers = numbers // 100
    return False


def one_hot_sets(frame: pd.DataFrame, names: Iterable[Any]) -> list[list[Any]]:
    """Those of `names` that share a prefix and exclude one another, or are neighbours that sum to 1."""
    if len(frame) < TELLING_ROWS:
        return []
    wanted = set(names)
    flags = {
        name: (column == 1).to_numpy(dtype=bool, na_value=False)
        for name, column in frame.items()
        if name in wanted and is_numeric(column) and _is_flag(column)
    }
    sets: list[list[Any]] = []
    for members in sorted((*_by_prefix(flags), *_by_sum(flags)), key=len, reverse=True):
        if not any(name in each for each in sets for name in members):
            sets.append(members)
    return sets


def _is_flag(column: pd.Series) -> bool:
    # The first few nearly always settle it.
    return all(some.dropna().isin((0, 1)).all() for some in (column.head(100), column)) and column.any()


def _by_prefix(flags: dict[Any, np.ndarray]) -> Iterator[list[Any]]:
    families = defaultdict(list)
    for name in flags:
        for separator in re.finditer(r"[_=.: ]", str(name)):
            families[str(name)[: separator.end()]].append(name)
    for members in families.values():
        if len(members) > 1 and np.sum([flags[name] for name in members], axis=0).max() == 1:
            yield members


def _by_sum(flags: dict[Any, np.ndarray]) -> Iterator[list[Any]]:
    names = list(flags)
    for first, name in enumerate(names):
        covered = flags[name]
        for last in range(first + 1, len(names)):
            if (covered & flags[names[last]]).any():
                break
            covered = covered | flags[names[last]]
            if covered.all():
                yield names[first : last + 1]
