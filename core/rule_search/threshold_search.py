"""A search for the best shift of a boundary, where each shift has to be tried to learn what it brings."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

_GROWTH = 3.0
_MOST_STRIDES = 12


class Yield(NamedTuple):
    """What a rule brings."""

    utility: float
    accepted: int
    fp: int


def best_shift(
    attempt: Callable[[float], Yield],
    step: float,
    trials: int,
    people: int,
    worth: Callable[[int, int], float],
) -> tuple[float, Yield]:
    """Stride out from 0, then halve `trials` intervals. `worth` is the utility of so many TP and FP."""
    tried = {0.0: attempt(0.0)}

    def best_utility() -> float:
        return max(each.utility for each in tried.values())

    def stride(size: float, worth_passing: Callable[[Yield], bool]) -> None:
        shift = 0.0
        for _ in range(_MOST_STRIDES):
            if not worth_passing(tried[shift]):
                return
            shift, size = shift + size, size * _GROWTH
            tried[shift] = attempt(shift)

    def promise(interval: tuple[float, float]) -> tuple[float, float]:
        """The utility within, at best, if acceptances and false positives each change one way across it."""
        ends = [tried[shift] for shift in interval]
        accepted, fp = max(end.accepted for end in ends), min(end.fp for end in ends)
        return worth(accepted - fp, fp), interval[1] - interval[0]

    stride(step, lambda last: last.accepted > 0 and worth(last.accepted, 0) > best_utility())
    stride(-step, lambda last: last.accepted < people and worth(people - last.fp, last.fp) > best_utility())
    for trial in range(trials):
        best = best_utility()
        intervals = [each for each in pairwise(sorted(tried)) if promise(each)[0] > best]
        beside_best = [each for each in intervals if any(tried[shift].utility == best for shift in each)]
        if not intervals:
            break
        # Every other trial stays by the best so far, which a short search would otherwise never refine.
        middle = sum(max(beside_best if trial % 2 and beside_best else intervals, key=promise)) / 2
        tried[middle] = attempt(middle)
    return _middle_of_best(tried, attempt)


def _middle_of_best(tried: dict[float, Yield], attempt: Callable[[float], Yield]) -> tuple[float, Yield]:
    """Of shifts that tie, one that is far from where the utility drops."""
    best = max(each.utility for each in tried.values())
    tied = [shift for shift, each in tried.items() if each.utility == best]
    middle = (min(tied) + max(tied)) / 2
    if middle not in tried and (found := attempt(middle)).utility >= best:
        return middle, found
    shift = min(tied, key=lambda each: abs(each - middle))
    return shift, tried[shift]
