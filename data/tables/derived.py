"""Finding the columns that are computed from others, such as a ratio or a total, and their formulas."""

import itertools
import keyword
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import networkx
import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.features import Feature
from gameable.core.moves.formulas import Formula
from gameable.core.people.frames import numeric_values
from gameable.data.tables.checks import Concern
from gameable.data.tables.column_names import words
from gameable.data.tables.columns import TELLING_ROWS

MAX_COLUMNS = 100  # that are searched, as the work grows with the cube of their number
_ROWS, _SCREENED_PAIRS, _MOST_TRIED = 1_000, 40, 300
_NEARLY_ALL, _MOST = 0.98, 0.85  # of the rows
_SCREEN_ERROR = 0.15  # of the usual difference between two rows, in the column where that is least
# A figure may be computed from parents that were rounded later. The cap is within what a formula is held to.
_PARENTS_ERROR, _LARGEST_ERROR = 0.002, 0.04
_COLLINEAR, _RIDGE, _MOST_TERMS = 1e-5, 1e-9, 12
_FITTED_ROWS, _MISFIT, _LEAST_PART = 300, 0.1, 0.02  # the last two, of the spread of what is fitted
_COMPUTED = re.compile(
    r"ratio|pct|perc(ent(age)?)?|share|per|to|c?ltv|[dlp]ti|util\w*|tot(al)?|sum|net|diff\w*"
)


@dataclass(frozen=True)
class Relation:
    """A `column` that the `formula` of its `parents` gives in this `share` of the rows."""

    column: Any
    parents: tuple[Any, ...]
    formula: str
    share: float

    @property
    def holds(self) -> bool:
        return self.share >= _NEARLY_ALL


def relations(frame: pd.DataFrame, features: Mapping[Any, Feature]) -> tuple[Relation, ...]:
    """Those among the numeric `features`: one to a column at most, and none of them circular.

    Hidden columns and followers are left out, as the user has said how they bear on the others.
    """
    numeric = [
        name
        for name, each in features.items()
        if not (each.categorical or each.hidden or each.follows or "`" in str(name))
    ]
    if len(numeric) < 2 or len(frame) < TELLING_ROWS:
        return ()
    rows = np.random.default_rng(0).choice(len(frame), min(len(frame), _ROWS), replace=False)
    values = numeric_values(frame.iloc[rows], {name: features[name] for name in numeric})
    graded = [place for place, column in enumerate(values.T) if len(pd.unique(column[~np.isnan(column)])) > 2]
    likely = [place for place in graded if _sounds_computed(numeric[place])][: MAX_COLUMNS // 2]
    places = sorted(list(dict.fromkeys([*likely, *graded]))[:MAX_COLUMNS])
    if len(places) < 2:
        return ()
    search = _RelationSearch([numeric[place] for place in places], values[:, places], features)
    with np.errstate(all="ignore"):
        ranked = sorted(search.found(), key=lambda each: each[0], reverse=True)
    chosen: dict[Any, Relation] = {}
    feeds = networkx.empty_graph(numeric, networkx.DiGraph)
    for _, each in ranked:
        if each.column not in chosen and networkx.descendants(feeds, each.column).isdisjoint(each.parents):
            chosen[each.column] = each
            feeds.add_edges_from((parent, each.column) for parent in each.parents)
    return tuple(chosen[name] for name in numeric if name in chosen)


def at_stake(relation: Relation, features: Mapping[Any, Feature]) -> bool:
    """Whether a move could break it: something can move, and no formula binds it."""
    columns = relation.column, *relation.parents
    named = re.compile(rf"(?<!\w){re.escape(str(relation.column))}(?!\w)")
    bound = features[relation.column].formula or any(named.search(features[n].formula or "") for n in columns)
    return not bound and any(features[name].change != "none" for name in columns)


def derived_concerns(
    found: Collection[Relation], features: Mapping[Any, Feature], guessed: Collection[Any]
) -> Iterator[Concern]:
    for each in found:
        name = each.column
        if name in guessed and features[name].formula == each.formula:
            outcome = "So it follows that formula, and never moves alone."
        elif not at_stake(each, features):
            continue
        elif features[name].change == "none":
            outcome = "It is fixed, so it does not follow. If it should, give it that `formula`."
        else:
            outcome = "Yet it can move alone here, which no applicant could do. Give it that `formula`."
        where = "" if each.holds else f" in about {each.share:.0%} of the rows"
        sentence = f"{name!r} seems to be computed as {each.formula}{where}. {outcome}"
        yield Concern("derived", (name, *each.parents), sentence)


def _sounds_computed(name: Any) -> bool:
    return any(_COMPUTED.fullmatch(word) for word in words(name))


# Columns' places, each with a sign. Those of a sum add up to a constant, and so do the logs of a product's.
SignedColumns = dict[int, int]


class _RelationSearch:
    """Screens every pair and triple of columns on a few rows, and tries what passes on all of `values`."""

    def __init__(self, names: list[Any], values: Matrix, features: Mapping[Any, Feature]) -> None:
        self._names, self._values = names, values
        self._grains = [_grain(column[~np.isnan(column)]) for column in values.T]
        self._movable = [features[name].change != "none" for name in names]

    def found(self) -> Iterator[tuple[tuple[Any, ...], Relation]]:
        """Each relation that fits, with its rank. Any of its columns may be the one that is computed."""
        logs = np.log(np.abs(np.where(self._values == 0, np.nan, self._values)))
        sums = [*_screened(self._values), *_long_sums(self._values)]
        for write, candidates in ((self._product, _screened(logs)), (self._sum, sums)):
            for terms in candidates:
                for place, sign in terms.items():
                    parents = {each: -own * sign for each, own in terms.items() if each != place}
                    if (formula := write(place, parents)) and (found := self._tried(place, parents, formula)):
                        yield found
        for place, other, power, terms in _quotients(self._values):
            formula = self._product(place, {other: -power}, terms, power)
            if formula and (found := self._tried(place, {**terms, other: -power}, formula)):
                yield found

    def _product(
        self, place: int, parents: SignedColumns, summed: SignedColumns | None = None, power: int = 1
    ) -> str | None:
        """`summed` are the terms of a bracket, which is one more factor, with this `power`."""
        product = np.prod(self._values[:, list(parents)] ** np.array(list(parents.values())), axis=1)
        above, below = ([self._written(n) for n, own in parents.items() if own == sign] for sign in (1, -1))
        if summed:
            product = product * (self._values[:, list(summed)] @ list(summed.values())) ** power
            (above if power > 0 else below).append(f"({self._sum(place, summed)})")
        if not (scale := _typical(self._values[:, place] / product)):
            return None
        factor, divides = _plain_factor(abs(scale))
        if factor != 1 and divides:
            below.append(f"{factor:.10g}")
        elif factor != 1:
            above.insert(0, f"{factor:.10g}")
        return ("-" if scale < 0 else "") + " / ".join([" * ".join(above) or "1", *below])

    def _sum(self, place: int, parents: SignedColumns) -> str | None:
        ordered = sorted(parents.items(), key=lambda each: (-each[1], each[0]))
        text = " ".join(f"{'+' if sign > 0 else '-'} {self._written(each)}" for each, sign in ordered)
        if len(parents) == 1:
            ((parent, sign),) = ordered
            offset = _rounded(_typical(self._values[:, place] - sign * self._values[:, parent]), 10)
            if not offset:
                return None  # a copy, which is found as a product
            text += f" {'+' if offset > 0 else '-'} {abs(offset):.10g}"
        return text.removeprefix("+ ")

    def _written(self, place: int) -> str:
        name = str(self._names[place])
        return name if name.isidentifier() and name.isascii() and not keyword.iskeyword(name) else f"`{name}`"

    def _tried(
        self, place: int, parents: SignedColumns, text: str
    ) -> tuple[tuple[Any, ...], Relation] | None:
        name, own = self._names[place], self._values[:, place]
        try:
            formula = Formula.parsed(text, self._names, name)
        except InputError:  # names so long that no formula can hold them
            return None
        computed = formula.value(lambda parent: self._values[:, self._names.index(parent)])
        errors = np.abs(own - computed)
        allowed = self._grains[place] + _PARENTS_ERROR * np.abs(own)
        if np.count_nonzero(errors <= allowed) < _MOST * np.count_nonzero(~np.isnan(errors)):
            return None
        # In columns that are mostly one value, such as zero, those rows would bear out many a formula.
        distinct, counts = np.unique(own, return_counts=True)
        usual = (own == distinct[counts.argmax()]) & np.isclose(own, computed, atol=0)
        telling = ~np.isnan(own - computed) & ~usual
        if telling.sum() < TELLING_ROWS:
            return None
        low, median, high = np.nanquantile(own, (0.25, 0.5, 0.75))
        own, errors = own[telling], errors[telling]
        grain, size = self._grains[place], np.abs(own)
        cap = _LARGEST_ERROR * np.maximum(2 * (high - low), np.minimum(size, np.abs(own - median)))
        share = float(np.mean(errors <= np.minimum(allowed[telling], cap)))
        if share < _MOST:
            return None
        relation = Relation(name, tuple(self._names[each] for each in sorted(parents)), text, share)
        exact = np.mean(errors <= 0.501 * grain + 1e-6 * size) >= _NEARLY_ALL
        # A computed figure is the one that its formula gives to the last digit, and is usually put last.
        movable = relation.holds and self._movable[place]
        return (relation.holds, exact, movable, _sounds_computed(name), place, share, -len(parents)), relation


def _screened(values: Matrix) -> list[SignedColumns]:
    """The columns i, j and k for which i - j - k, or else i - j, is about the same in most rows."""
    pairs = min(len(values) // 2, _SCREENED_PAIRS)
    steps = (values[:pairs] - values[pairs : 2 * pairs]).T
    sizes = np.array([_typical(np.abs(each[each != 0])) for each in steps])
    count = len(steps)
    # A last column of zeros makes a pair look like a triple.
    steps, sizes = np.vstack([steps, np.zeros(pairs)]), np.append(sizes, np.inf)
    first, second = np.triu_indices(count + 1, 1)
    together, least = steps[first] + steps[second], np.minimum(sizes[first], sizes[second])
    changes = np.where(steps == 0, np.nan, steps)  # rows that are alike tell nothing
    known = (~np.isnan(together)).astype(np.float32) @ (~np.isnan(changes)).T.astype(np.float32)
    passed = []
    for place in range(count):
        allowed = _SCREEN_ERROR * np.minimum(least, sizes[place])
        hits = np.count_nonzero(np.abs(together - changes[place]) < allowed[:, None], axis=1)
        share = hits / np.maximum(known[:, place], 1)
        others = (first != place) & (second != place) & ((second < count) | (first < place))
        for each in np.flatnonzero((share >= 2 / 3) & (hits >= 4) & others):
            terms = {place: 1, int(first[each]): -1, int(second[each]): -1}
            passed.append(((share[each], hits[each]), {n: sign for n, sign in terms.items() if n < count}))
    return [terms for _, terms in sorted(passed, key=lambda each: each[0], reverse=True)[:_MOST_TRIED]]


def _complete(values: Matrix) -> tuple[Column, Matrix, Column]:
    """The places, full rows and spreads of the columns that a regression can use; none, in too few rows."""
    places = np.flatnonzero(np.isnan(values).mean(axis=0) < 0.2)
    complete = values[:, places][~np.isnan(values[:, places]).any(axis=1)]
    enough = len(complete) >= 2 * len(places) + TELLING_ROWS
    spread = complete.std(axis=0) if enough else np.zeros(len(places))
    usable = np.isfinite(spread) & (spread > 0)
    return places[usable], complete[:, usable], spread[usable]


def _long_sums(values: Matrix) -> Iterator[SignedColumns]:
    """Sums of three or more columns, from the regression of each column on all the others."""
    places, complete, spread = _complete(values)
    if len(places) < 4:
        return
    precision = np.linalg.inv(np.corrcoef(complete.T) + _RIDGE * np.eye(len(places)))
    seen = set()
    for place in np.flatnonzero(np.diag(precision) > 1 / _COLLINEAR):
        signs = np.rint(precision[place] / precision[place, place] * spread[place] / spread)
        members = tuple(np.flatnonzero(signs))
        if 3 < len(members) <= _MOST_TERMS and np.abs(signs).max() == 1 and members not in seen:
            seen.add(members)
            yield {int(places[each]): int(signs[each]) for each in members}


def _quotients(values: Matrix) -> Iterator[tuple[int, int, int, SignedColumns]]:
    """A ratio, its other column, and the power and terms of its sum: 1 above the line, and -1 below.

    The sum is the ratio's product or quotient with the other column, so a regression of that finds it.
    """
    places, complete, spread = _complete(values)
    rows = complete[:_FITTED_ROWS] / spread
    ratios = np.flatnonzero((complete != complete.round()).any(axis=0))
    if len(places) < 3 or not ratios.size:
        return
    inverse = np.linalg.pinv(rows)
    for ratio, power in itertools.product(ratios, (1, -1)):
        sums = rows * rows[:, [ratio]] ** power
        sums /= sums.std(axis=0)
        parts = inverse @ sums
        for other in np.flatnonzero((sums - rows @ parts).std(axis=0) < _MISFIT):
            sizes, weights = np.abs(parts[:, other]), parts[:, other] / spread
            signs = np.rint(weights / abs(weights[sizes.argmax()])) * (sizes > _LEAST_PART)
            is_sum = np.count_nonzero(signs) > 1 and np.abs(signs).max() == 1
            if is_sum and not signs[ratio] and other != ratio:
                terms = {int(places[each]): int(signs[each]) for each in np.flatnonzero(signs)}
                yield int(places[ratio]), int(places[other]), power, terms


def _plain_factor(scale: float) -> tuple[float, bool]:
    """A short number to multiply or else divide by. Rounding hides the last digits of 100, 1/12 or 0.17."""
    large = max(scale, 1 / scale)
    tries = ((large, 2, 2e-4), (1 / large, 2, 2e-4), (large, 2, 2e-3), (large, 3, 2e-3), (large, 6, 1))
    factor = next(
        each for size, digits, error in tries if abs((each := _rounded(size, digits)) / size - 1) < error
    )
    return factor, (factor > 1) != (scale > 1)


def _typical(values: Column) -> float:
    finite = np.sort(values[np.isfinite(values)])
    return float(finite[len(finite) // 2]) if len(finite) else 0.0


def _rounded(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _grain(values: Column) -> float:
    """The last decimal place that the values are written to."""
    for digits in range(9):
        if np.allclose(values, values.round(digits), rtol=1e-12, atol=0):
            return 10.0**-digits
    return 0.0
