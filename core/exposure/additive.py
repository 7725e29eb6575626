"""The smallest lie under a score that is a sum over the inputs, as a linear rule's and a card's are.

Within a given size each input takes its best value, so bisection on the size is exact. Formulas and
knock-outs tie some inputs together. Their ranges are then split into boxes, until interval arithmetic has
ruled out every box that might hold a smaller lie. If the budget runs out first, the boxes that are left give
a lower bound.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.exposure.curves import Curve
from gameable.core.exposure.intervals import surely_applies, with_derived
from gameable.core.exposure.reach import ROUNDING, Lies, Reach, shrunk
from gameable.core.moves.knockouts import Knockout
from gameable.core.people.frames import Cases

_PRECISION = ROUNDING / 4  # of a size
_HAIR = 1e-10  # of a size: how far past the boundary a lie goes, so that the lender's arithmetic accepts it
_PROVED = 1e-8  # a lie is the smallest once none can be smaller by this much
_MOST_SPLITS, _MOST_BOXES = 120, 64  # for one person: in depth, and at a time
_CLEAR = 1e-9  # a lie keeps this share of a knock-out's limit away from it, where the limit itself declines


def additive_lies(
    reach: Reach, score: Callable[[Cases], Column], curves: Mapping[int, Curve], error: float
) -> Lies:
    """`curves` has each numeric input that counts, by its place. A `score` short by `error` is enough."""
    everyone = _Boxes.around(reach, score, curves, error)
    lies, tied = reach.no_lies(), _tied(reach)
    boxes = everyone.take(everyone.promising())
    search = _branch if tied.size else _try
    search(boxes, everyone, tied, lies)
    at_least = np.minimum(lies.at_least, lies.size)
    return lies._replace(at_least=np.where(lies.size <= reach.enough, 0.0, at_least))


@dataclass(frozen=True, eq=False)
class _Boxes:
    """Ranges of reports that are still to be searched. A person may have several."""

    reach: Reach  # a case for each box, which is its `low` and `high`
    person: Column
    rest: Column  # the score less the `own` points
    own: Matrix  # (boxes, curves): the points of the real values
    curves: Mapping[int, Curve]

    @classmethod
    def around(
        cls, reach: Reach, score: Callable[[Cases], Column], curves: Mapping[int, Curve], error: float
    ) -> Self:
        cases, schema, derived = reach.cases, reach.cases.source.schema, reach.derived
        varies = np.flatnonzero(reach.room.any(axis=0))
        curves = {place: each for place, each in curves.items() if place in (*varies, *derived)}
        scores, own = score(cases), np.zeros((len(cases), len(curves)))
        for column, (place, curve) in enumerate(curves.items()):
            blank = np.isnan(cases.values[:, place])
            own[:, column] = curve.at(np.where(blank, schema.median[place], cases.values[:, place]))
            if place in derived and blank.any():  # a lie may give it a value, so what is the blank worth?
                filled = cases.values[blank]
                filled[:, place] = schema.median[place]
                own[blank, column] += scores[blank] - score(cases.take(blank).with_values(filled))
        return cls(_past_limits(reach), np.arange(len(cases)), scores + error - own.sum(axis=-1), own, curves)

    def take(self, rows: Column) -> Self:
        arrays = {name: getattr(self, name)[rows] for name in ("person", "rest", "own")}
        return replace(self, reach=self.reach.take(rows), **arrays)

    def within(self, size: Column) -> Self:
        return replace(self, reach=self.reach.up_to(size))

    def pinned(self, places: Vector, values: Matrix) -> Self:
        """With the inputs at these `places` as near to `values` as each box allows."""
        low, high = self.reach.low.copy(), self.reach.high.copy()
        at = np.clip(values[:, places], low[:, places], high[:, places])
        empty = low[:, places] > high[:, places]
        low[:, places], high[:, places] = np.where(empty, low[:, places], at), at
        return replace(self, reach=replace(self.reach, low=low, high=high))

    def promising(self) -> Column:
        """Which boxes may hold an accepted report."""
        return self.best()[0] >= 0

    def best(self) -> tuple[Column, Matrix]:
        """A bound on each box's score, -inf if it is ruled out, and each input's best value by itself."""
        cases = self.reach.cases
        low, high = with_derived(cases, self.reach.low, self.reach.high)
        values = np.clip(cases.values, self.reach.low, self.reach.high)
        score = self.rest.copy()
        for own, (place, curve) in zip(self.own.T, self.curves.items(), strict=True):
            start, step = cases.values[:, place], self.reach.step[place]
            blank = np.isnan(start)
            with np.errstate(invalid="ignore"):
                points, values[:, place] = curve.best(
                    low[:, place], high[:, place], np.where(blank, high[:, place], start), step
                )
            score += np.where(np.isnan(low[:, place]), own, np.where(blank, np.fmax(points, own), points))
        possible = (score >= 0) & ~(self.reach.low > self.reach.high).any(axis=-1)
        for knockout in self.reach.space.knockouts:
            possible &= ~surely_applies(knockout, cases, low, high)
        return np.where(possible, score, -np.inf), values

    def judged(self, values: Matrix) -> tuple[Column, Column, Matrix]:
        """How far these reports are barred, their scores, and their values once formulas have followed."""
        report, score = self.reach.report(values), self.rest.copy()
        for own, (place, curve) in zip(self.own.T, self.curves.items(), strict=True):
            score += np.where(np.isnan(report.values[:, place]), own, curve.at(report.values[:, place]))
        return self.reach.barred(report), score, report.values

    def halves(self, tied: Vector) -> Self:
        """The promising halves of each box, cut across the tied input that does most for its bound."""
        reach, count = self.reach, len(self.person)
        scale = np.where(np.isinf(reach.base), reach.cases.source.schema.spread, reach.base)[:, tied]
        widths = np.nan_to_num(reach.high - reach.low)[:, tied].T / scale.T
        bounds = np.array([self._cut(np.full(count, place)).best()[0].reshape(2, count) for place in tied])
        alive, hope = (bounds >= 0).sum(axis=1), np.maximum(bounds, 0.0).sum(axis=1)
        chosen = np.lexsort((-widths, hope, alive, widths <= 0), axis=0)[0]
        kept = bounds[chosen, :, np.arange(count)].T >= 0
        kept[1] &= widths.max(axis=0) > 0  # a box without width is its own lower half
        return self._cut(tied[chosen]).take(kept.ravel())

    def _cut(self, place: Column) -> Self:
        """All the lower halves, and then all the upper ones."""
        reach, rows = self.reach, np.arange(len(place))
        middle = (reach.low[rows, place] + reach.high[rows, place]) / 2
        halves = self.take(np.tile(rows, 2))
        halves.reach.high[rows, place] = middle
        halves.reach.low[len(rows) + rows, place] = middle + reach.step[place] / 4
        halves.reach.on_steps(halves.reach.low, halves.reach.high)
        return halves


def _branch(boxes: _Boxes, everyone: _Boxes, tied: Vector, lies: Lies) -> None:
    """Splits boxes, and drops those that can hold no smaller lie than is in `lies`, until none is left."""
    enough = max(everyone.reach.enough, _PROVED)
    for _ in range(_MOST_SPLITS):
        if not boxes.person.size:
            return
        accepted = _try(boxes, everyone, tied, lies)
        wide = boxes.reach.room[:, tied].any(axis=-1)
        boxes = boxes.take((wide | accepted) & (lies.size[boxes.person] > enough))
        boxes = boxes.within(lies.size[boxes.person] - _PROVED)
        boxes = boxes.take(boxes.promising()).halves(tied)
        crowded = np.bincount(boxes.person)[boxes.person] > _MOST_BOXES
        _give_up(boxes.take(crowded), lies)
        boxes = boxes.take(~crowded)
    _give_up(boxes, lies)


def _try(boxes: _Boxes, everyone: _Boxes, tied: Vector, lies: Lies) -> Column:
    """Tries a report in each box, and says which are accepted. Each person's best is shrunk into `lies`."""
    values, score = _likeliest(boxes, tied)
    ranked = np.argsort(-score, kind="stable")[: np.count_nonzero(score >= 0)]
    people, best = np.unique(boxes.person[ranked], return_index=True)
    winners, wanted = everyone.take(people), values[ranked[best]]

    def attempt(rows: Column, sizes: Column) -> tuple[Column, Matrix]:
        smaller = winners.take(rows).within(sizes)
        bounds, reports = smaller.pinned(tied, wanted[rows]).best()
        if not tied.size:
            return bounds >= 0, reports
        barred, scores, reports = smaller.judged(reports)
        return (bounds >= 0) & (barred == 0) & (scores >= 0), reports

    values, size = wanted, winners.reach.size_of(wanted)
    if (size > winners.reach.enough).any():
        values = shrunk(winners.reach, wanted, attempt, _PRECISION)
        size = winners.reach.size_of(values)
        accepted, safer = attempt(np.arange(len(people)), size + _HAIR * (size > 0))
        values[accepted] = safer[accepted]
    lies.values[people], lies.size[people] = winners.reach.report(values).values, size
    return score >= 0


def _likeliest(boxes: _Boxes, tied: Vector) -> tuple[Matrix, Column]:
    """A good report in each box and its score, which is -inf if something bars it.

    Each tied input in turn goes to an end of its range if that helps: to clear a knock-out, to raise the
    score, or else to bring a derived feature nearer to its best value.
    """
    wanted = boxes.best()[1]
    barred, score, values = boxes.judged(wanted)
    derived, spread = boxes.reach.derived, boxes.reach.cases.source.schema.spread

    def astray(values: Matrix) -> Column:
        return np.nansum(np.abs(values - wanted)[:, derived] / spread[derived], axis=-1)

    for place in tied:
        for end in (boxes.reach.low, boxes.reach.high):
            tried = values.copy()
            tried[:, place] = end[:, place]
            new_barred, new_score, tried = boxes.judged(tried)
            nearer = (new_score == score) & (score < 0) & (astray(tried) < astray(values))
            better = (new_barred < barred) | ((new_barred == barred) & ((new_score > score) | nearer))
            barred[better], score[better] = new_barred[better], new_score[better]
            values[better] = tried[better]
    return values, np.where(barred == 0, score, -np.inf)


def _give_up(boxes: _Boxes, lies: Lies) -> None:
    """Keeps, as each person's lower bound, a size at which none of their boxes is promising."""
    fails, works = np.zeros(len(boxes.person)), boxes.reach.most
    for _ in range(24 if fails.size else 0):
        middle = (fails + works) / 2
        promising = boxes.within(middle).promising()
        fails, works = np.where(promising, fails, middle), np.where(promising, middle, works)
    np.minimum.at(lies.at_least, boxes.person, fails)


def _tied(reach: Reach) -> Vector:
    """The places of the inputs that can move and that formulas read, those of knock-outs included."""
    formulas = reach.space.formulas
    read = {place for name in formulas.by_name for place in formulas.ancestors(name)} if formulas else set()
    for knockout in reach.space.knockouts:
        asks_for_a_blank = knockout.sign in ("blank", "present") and knockout.left.column is not None
        if not (asks_for_a_blank or _is_limit(knockout, reach)):
            read |= {knockout.places[name] for name in knockout.reads if name in knockout.places}
    return np.array(sorted(place for place in read if reach.room[:, place].any()), dtype=int)


def _is_limit(knockout: Knockout, reach: Reach) -> bool:
    """Whether it merely caps or floors one input."""
    place = knockout.places.get(knockout.left.column)
    one_input = place is not None and knockout.places.keys().isdisjoint(knockout.reads[1:])
    return knockout.sign[0] in "<>" and one_input and place not in reach.derived


def _past_limits(reach: Reach) -> Reach:
    """Without the values that such knock-outs decline. What is left may not include the real value."""
    low, high, cases = reach.low.copy(), reach.high.copy(), reach.cases
    real = cases.values, cases.rows, cases.category_rows
    for knockout in reach.space.knockouts:
        if knockout.right is None or not _is_limit(knockout, reach):
            continue
        place, limit = knockout.places[knockout.left.column], knockout.right.value(knockout.reader(*real))
        margin = _CLEAR * (np.abs(limit) + cases.source.schema.spread[place]) if knockout.inclusive else 0.0
        # A real value that passes is within the limit. A blank limit stays NaN, and so cuts off nothing.
        declined, own = knockout.applies(*real), cases.values[:, place]
        if knockout.sign[0] == ">":
            limit = np.maximum(limit - margin, np.where(declined, -np.inf, own))
            np.copyto(high[:, place], limit, where=high[:, place] > limit)
        else:
            limit = np.minimum(limit + margin, np.where(declined, np.inf, own))
            np.copyto(low[:, place], limit, where=low[:, place] < limit)
    low, high = reach.on_steps(low, high)
    return replace(reach, low=low, high=high)
