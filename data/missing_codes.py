"""Recognising the numbers, such as -9 or 98, that credit files write where there is no value."""

import re

import numpy as np

_NEGATIVE = re.compile(r"-(9*[5-9]|88+|77+)")
_NINES = re.compile(r"9+[6-9]")
_MOST_CODES = 4
_LEAST_CELLS = 5
_LEAST_VALUES = 3


def missing_codes(numbers: np.ndarray) -> tuple[int, ...]:
    """Values that look like such codes, recur, and lie apart from all the others."""
    if not any(
        _looks_like(_NEGATIVE, end) or _looks_like(_NINES, end) for end in (numbers.min(), numbers.max())
    ):
        return ()
    values, counts = np.unique(numbers, return_counts=True)
    negative = values[values < 0]
    if len(negative) > _MOST_CODES or not all(_looks_like(_NEGATIVE, each) for each in negative):
        negative = negative[:0]
    nines = values[(values > 0) & (values > values[-1] / 2)]
    if len(nines) > _MOST_CODES or not all(_looks_like(_NINES, each) for each in nines):
        nines = nines[:0]
    if len(nines) == 1 and nines[0] % 10 == 6:  # alone, 96 is more likely eight years in months
        nines = nines[:0]
    codes = [
        int(code)
        for end in (negative, nines)
        if counts[np.isin(values, end)].sum() >= _LEAST_CELLS
        for code in end
    ]
    return tuple(codes) if len(values) - len(codes) >= _LEAST_VALUES else ()


def _looks_like(pattern: re.Pattern[str], value: float) -> bool:
    return float(value).is_integer() and bool(pattern.fullmatch(str(int(value))))
