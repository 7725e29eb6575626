"""Answers of a slow model, kept for as long as a person's case stays the same."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Array
from gameable.core.estimators.classifier import Cases


class _Moment(NamedTuple):
    cases: Cases
    answers: Array
    known: Array


class PersonCache:
    """Keeps the first population asked about, where each cell of a sweep starts, and the latest one."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._moments: list[_Moment] = []

    def get(self, cases: Cases, answer: Callable[[Array], Array], needed: Array = True) -> Array:
        """`width` numbers a person, 0 where not `needed`. `answer` gets the new people's numbers, at once."""
        count = len(cases.values)
        answers, known = np.zeros((count, self._width)), np.zeros(count, dtype=bool)
        moments = [each for each in self._moments if len(each.known) == count]
        alike = [_alike(cases, moment.cases) for moment in moments]
        for moment, same in zip(moments, alike, strict=True):
            answers[same & moment.known] = moment.answers[same & moment.known]
            known |= same & moment.known
        new = np.flatnonzero(needed & ~known)
        if new.size:
            answers[new], known[new] = answer(new).reshape(len(new), -1), True
            latest = _Moment(cases, answers, known)
            self._moments = [latest, *moments[1:]] if not moments or alike[0].all() else [moments[0], latest]
        return np.where(np.reshape(needed, (-1, 1)), answers, 0.0)


def _alike(cases: Cases, others: Cases) -> Array:
    same = ((cases.values == others.values) | np.isnan(cases.values)).all(axis=-1)
    return same if cases.rows is None else same & (cases.rows == others.rows)
