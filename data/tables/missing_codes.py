"""Finding the numbers that stand for no value in a column, such as -9, 999 or 365243."""

import itertools
import re

import numpy as np

from gameable.core.arrays import Column

_NEGATIVE = re.compile(r"-(9*[5-9]|88+|77+|99+\.9+|9999+\.\d+)")
_NINES = re.compile(r"9+[6-9]|99+\.9+|9999+\.\d+")
_MOST_CODES = 4  # at each end
_LEAST_CELLS = 5
_SAMPLE = 5_000
_LEAST_VALUES, _LEAST_BESIDE_FAR = 3, 10  # that are left
_FAR = 3  # times the range of the other values
_LEAST_FAR_CODE = 100  # a smaller number above the rest is more likely a real one


def missing_codes(numbers: Column, *, zero_is_real: bool = False) -> tuple[float, ...]:
    """Values that recur and lie apart from all the others. `zero_is_real` for an amount or a count."""
    ends = numbers.min(), numbers.max()
    # A sample nearly always settles it.
    sample = np.unique(np.append(numbers[:: len(numbers) // _SAMPLE + 1], ends))
    if not (
        any(_looks_like(each, end) for each in (_NEGATIVE, _NINES) for end in ends) or _far_off(sample).any()
    ):
        return ()
    values, counts = np.unique(numbers, return_counts=True)
    coded = _customary(values, counts)
    possible = (counts >= _LEAST_CELLS) & ((values <= 0) | (values >= _LEAST_FAR_CODE))
    coded[~coded] = _far_off(values[~coded]) & possible[~coded]
    if zero_is_real or 2 * counts[values == 0].sum() > len(numbers):
        coded &= values != 0
    return tuple(int(code) if code.is_integer() else code for code in values[coded].tolist())


def _customary(values: Column, counts: Column) -> Column:
    """Which values are written as codes usually are. They need not lie as far off as others."""
    coded = np.zeros(len(values), dtype=bool)
    for pattern, end in ((_NEGATIVE, values < 0), (_NINES, values > max(values[-1] / 2, 0))):
        if end.sum() > _MOST_CODES or counts[end].sum() < _LEAST_CELLS:
            continue
        months = end.sum() == 1 and values[end][0] > 0 and values[end][0] % 10 == 6  # 96 is eight years
        if not months and all(_looks_like(pattern, each) for each in values[end]):
            coded |= end
    return coded & (np.count_nonzero(~coded) >= _LEAST_VALUES)


def _far_off(values: Column) -> Column:
    """Which of these sorted values lie, with a few others at most, far from all the rest."""
    far = np.zeros(len(values), dtype=bool)
    for below, above in itertools.product(range(_MOST_CODES + 1), repeat=2):
        rest = values[below : len(values) - above]
        if len(rest) < _LEAST_BESIDE_FAR:
            continue
        span = rest[-1] - rest[0]
        # Under a scale that starts well above it, as a bureau's score does, 0 or -1 is far enough.
        least_below = span / 2 if below and values[below - 1] <= 0 < rest[0] else _FAR * span
        if (not below or rest[0] - values[below - 1] > least_below) and (
            not above or values[-above] - rest[-1] > _FAR * span
        ):
            far |= (values < rest[0]) | (values > rest[-1])
    return far


def _looks_like(pattern: re.Pattern[str], value: float) -> bool:
    return bool(pattern.fullmatch(str(int(value) if float(value).is_integer() else float(value))))
