"""The rule of a points table: finding each cell's bin, and putting the card in the terms of a `Rule`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self
from weakref import WeakSet

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, PerFeature, Term, Vector, dot, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError, first_few, near_name_hint
from gameable.core.exposure.additive import additive_lies
from gameable.core.exposure.curves import Steps
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.features import Feature
from gameable.core.logistic import logit
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases, numeric_values
from gameable.core.people.population import People, Source
from gameable.core.rules.black_box.adapter import matched_columns
from gameable.core.rules.card.scorecard import BLANK_WORDS, Bin, Interval, Scorecard, number_text
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.core.solvers.bins import Bins

_POINTS_ERROR = 1e-12  # of the most that a card can give
_EDGE_ERROR, _INSET = 1e-12, 1e-9  # of the size of a feature's values
_STANDARD_ERRORS = 3.0


class _Categories:
    """The points of a column of categories. They are NaN for a cell that has no bin."""

    def __init__(self, bins: Sequence[Bin]) -> None:
        listed = [
            (value, each.points) for each in sorted(bins, key=lambda b: b.special) for value in each.values
        ]
        self.blank, self.fewest = _of_blanks(bins), min(each.points for each in bins)
        self._other = next((each.points for each in bins if each.other), np.nan)
        self._exactly = dict(listed)
        blanks = BLANK_WORDS if np.isfinite(self.blank) else ()
        self._loosely: dict[str | float, float] = dict.fromkeys(blanks, self.blank)
        self._loosely |= {_spelling(value): points for value, points in listed}

    def of(self, column: pd.Series) -> Column:
        codes, values = pd.factorize(column)
        points = [self._exactly.get(str(v), self._loosely.get(_spelling(v), self._other)) for v in values]
        blank = self.blank
        # Reading a file makes a blank of the word None, which may be a category here.
        if "None" in self._exactly and "None" not in map(str, values) and (codes < 0).any():
            if np.isfinite(blank) and blank != self._exactly["None"]:
                raise InputError(
                    f"The points table tells None from Missing in {column.name!r}, but the table has only "
                    "blanks: a file's None is read as one. Give that category another name in both."
                )
            blank = self._exactly["None"]
        return np.array([*points, blank])[codes]


class _Numbers:
    """The points of a column of numbers, by stretches that do not overlap. A code is a stretch of its own."""

    def __init__(self, name: Any, bins: Sequence[Bin], feature: Feature, size: float) -> None:
        stretches = [(span, each.points) for each in bins for span in each.intervals]
        single: dict[float, float] = {}
        codes = set(map(float, feature.missing_codes))
        for each in sorted(bins, key=lambda b: b.special):
            for value in each.values:
                if isinstance(number := _spelling(value), str):
                    raise InputError(
                        f"The column {name!r} holds numbers, but the points table gives it the bin "
                        f"{value!r:.60}. Write a range as [20, 35) or (-inf, 20)."
                    )
                single[number] = each.points
                codes |= {number} if each.special else set()
        self.blank, self.fewest = _of_blanks(bins), min(each.points for each in bins)
        for code in codes - single.keys():  # the card knows nothing of it, and scores it as the number it is
            single[code] = next((points for span, points in stretches if _holds(span, code)), self.blank)
        for number, points in single.items():
            stretches = [(piece, own) for span, own in stretches for piece in _without(span, number)]
            stretches += [(Interval(number, number, True, True), points)] * bool(np.isfinite(points))
        stretches.sort(key=lambda each: (each[0].low, not each[0].has_low))
        self.low, self.high, has_low, has_high = np.array([span for span, _ in stretches]).reshape(-1, 4).T
        self.has_low, self.has_high = has_low > 0, has_high > 0
        self.points = np.array([points for _, points in stretches])
        self.open = ~((self.low == self.high) & np.isin(self.low, list(codes)))
        self.size = size

    def of(self, values: Column) -> Column:
        """NaN for a value that has no bin."""
        first, last = self._ends()
        place = np.searchsorted(first, values, side="right") - 1
        points = np.where(
            values <= np.append(last, np.nan)[place], np.append(self.points, np.nan)[place], np.nan
        )
        return np.where(np.isnan(values), self.blank, points)

    def steps(self, *, derived: bool) -> Steps:
        """The stretches that are no codes. Nobody aims a `derived` figure, so it keeps no margin."""
        inset = np.minimum(
            _INSET * np.maximum(self.scale(self.low), self.scale(self.high)), (self.high - self.low) / 2
        )
        margins = (
            np.where(has_end | derived, 0.0, inset)[self.open] for has_end in (self.has_low, self.has_high)
        )
        first, last = self._ends()
        return Steps(first[self.open], last[self.open], self.points[self.open], self.fewest, *margins)

    def _ends(self) -> tuple[Column, Column]:
        """The least and the greatest number in each stretch."""
        above, below = np.nextafter([self.low, self.high], [self.high, self.low])
        return np.where(self.has_low, self.low, above), np.where(self.has_high, self.high, below)

    def scale(self, edges: Column) -> Column:
        return self.size + np.where(np.isfinite(edges), np.abs(edges), 0.0)

    def on_edges(self, values: Column) -> Column:
        """The `values`, with any that only rounding error keeps from an edge put on it."""
        edges = np.unique([*self.low, *self.high, np.inf])
        error = _EDGE_ERROR * self.scale(edges)
        near = np.searchsorted(edges + error, values).clip(max=len(edges) - 1)
        return np.where(values >= (edges - error)[near], edges[near], values)

    def inside(self, step: float) -> Column:
        """A value in each stretch that is no code, in whole steps if there are any."""
        low = np.where(np.isfinite(self.low), self.low, np.minimum(self.high, self.size) - self.size - step)
        high = np.where(np.isfinite(self.high), self.high, low + self.size + step)
        middle = (low + high) / 2
        tried = np.concatenate([np.floor(middle / step), np.ceil(middle / step)]) * step if step else middle
        codes = self.low[~self.open]
        return tried[np.isfinite(self.of(tried)) & ~np.isin(tried, codes)]


def _of_blanks(bins: Sequence[Bin]) -> float:
    return next((each.points for each in bins if each.missing), np.nan)


def _spelling(value: Any) -> str | float:
    """Equal for all spellings of one value."""
    text = " ".join(str(value).casefold().split())
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
    return number if np.isfinite(number) and "_" not in text else text


def _holds(span: Interval, number: float) -> bool:
    return span.low < number < span.high or (number, True) in (
        (span.low, span.has_low),
        (span.high, span.has_high),
    )


def _without(span: Interval, number: float) -> Iterator[Interval]:
    if not _holds(span, number):
        yield span
        return
    pieces = span._replace(high=number, has_high=False), span._replace(low=number, has_low=False)
    yield from (each for each in pieces if each.low < each.high)


@dataclass(frozen=True, eq=False)
class Tally:
    """A card laid over a table's inputs."""

    columns: Mapping[Any, _Categories | _Numbers]
    base: float
    names: tuple[Any, ...]  # the numeric features, which the arrays run over
    size: float  # of a total, for rounding errors

    @classmethod
    def of_card(cls, card: Scorecard, source: Source) -> Self:
        schema, by_feature = source.schema, card.by_feature
        columns: dict[Any, _Categories | _Numbers] = {}
        for written, name in matched_columns(list(by_feature), list(schema.features)).items():
            if name is None:
                raise InputError(_absent(written, source))
            bins, feature = by_feature[written], schema.features[name]
            if name in columns:
                raise InputError(f"The points table spells {name!r} in two ways. Keep one.")
            if not feature.categorical:
                place = schema.names.index(name)
                columns[name] = _Numbers(
                    name, bins, feature, abs(schema.median[place]) + schema.spread[place]
                )
            elif any(each.intervals for each in bins):
                raise InputError(
                    f"The points table gives {name!r} ranges, but that column holds categories. Make it "
                    "numbers, list any word that means no value in `missing_values`, or quote the bins."
                )
            else:
                columns[name] = _Categories(bins)
        size = abs(card.base) + sum(max(abs(each.points) for each in bins) for bins in by_feature.values())
        return cls(columns, card.base, schema.names, size)

    def total(self, cases: Cases) -> Column:
        return sum(self.by_input(cases).values(), np.zeros(len(cases))) + self.base

    def by_input(self, cases: Cases) -> dict[Any, Column]:
        """A value without a bin, which only a move can lead to, gets its feature's fewest points."""
        return {
            name: np.where(np.isnan(points), self.columns[name].fewest, points)
            for name, points in self._points(cases)
        }

    def check(self, cases: Cases) -> None:
        """Refuses a table that has a cell for which the card has no bin."""
        for name, points in self._points(cases):
            if not (lost := np.isnan(points)).any():
                continue
            cells = cases.take(lost).frame()[name]
            rows = f"{lost.sum():,} of the table's rows (the first is row {lost.argmax() + 1:,})"
            if cells.isna().all():
                raise InputError(
                    f"{name!r} is blank in {rows}, but the points table has no Missing bin for it. Add one."
                )
            values, numeric = cells.dropna().unique().tolist(), isinstance(self.columns[name], _Numbers)
            what = "falls in a gap between the bins" if numeric else "has a category that is in no bin"
            shown = first_few(map(number_text, sorted(values)) if numeric else map(repr, values), 4)
            raise InputError(f"{name!r} {what} of the points table, in {rows}: {shown:.200}. Add a bin.")

    def _points(self, cases: Cases) -> Iterator[tuple[Any, Column]]:
        schema, table = cases.source.schema, cases.source.table
        coded = any(each.missing_codes for each in schema.features.values())
        frame = cases.frame() if coded else None  # which has the codes where `values` has NaN
        for name, column in self.columns.items():
            if isinstance(column, _Categories):
                assert table is not None  # only a table has categories
                rows = cases.rows_for(name)
                yield name, np.where(rows < 0, column.blank, column.of(table[name])[rows])
                continue
            values = cases.values[:, schema.names.index(name)] if frame is None else _floats(frame[name])
            settled = column.on_edges(values)
            if table is not None and (near := np.flatnonzero(np.abs(settled - values) > 0)).size:
                as_written = near[_floats(table[name].iloc[cases.rows_for(name)[near]]) == values[near]]
                settled[as_written] = values[as_written]
            yield name, column.of(settled)

    def numeric(self) -> Iterator[tuple[int, _Numbers]]:
        columns = (self.columns.get(name) for name in self.names)
        return ((place, each) for place, each in enumerate(columns) if isinstance(each, _Numbers))

    def bins(self, center: Vector, unit: Vector, weights: Vector) -> Bins:
        shape = len(self.names), max((len(column.points) for _, column in self.numeric()), default=0) + 1
        low, high, (inset, points) = np.ones(shape), np.zeros(shape), np.zeros((2, *shape))
        is_open = np.zeros(shape, dtype=bool)
        for place, column in self.numeric():
            own = place, slice(len(column.points))
            below, above = (_EDGE_ERROR / 2 * column.scale(each) for each in (column.low, column.high))
            low[own] = column.low + np.where(column.has_low, -below, below)
            high[own] = column.high + np.where(column.has_high, above, -above)
            clear = _INSET * np.maximum(column.scale(column.low), column.scale(column.high))
            inset[own] = np.minimum(clear, (high[own] - low[own]) / 2)
            points[own], is_open[own] = column.points - column.fewest, column.open
        low, high = ((each - center[:, None]) / unit[:, None] for each in (low, high))
        return Bins(low, high, inset / unit[:, None], points, is_open, _POINTS_ERROR / 2 * self.size, weights)


def _floats(column: pd.Series) -> Column:
    return column.to_numpy(dtype=float, na_value=np.nan)


def _absent(name: str, source: Source) -> str:
    columns = list(source.schema.features if source.frame is None else source.frame.columns)
    if matched_columns([name], columns).get(name) is not None:
        return f"The points table reads {name!r}, which is not among the inputs. List it in `features`."
    return (
        f"The points table reads {name!r}, but the table has no such column. {near_name_hint(name, columns)}"
    )


class _Checked(WeakSet[Source]):
    """The sources whose tables are known to have a bin for every cell. A copy starts empty."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return _Checked, ()


@dataclass(frozen=True, eq=False)
class PointsRule(Rule):
    """Accepts at or above `threshold` points.

    A feature's weight is its range of points over its spread. The weights turn distances, such as noise and
    a margin, into points, and they are what a perceiver misjudges. The way in is found on the bins.
    """

    tally: Tally
    threshold: float
    slopes: Vector  # the weights, in the user's units
    unit: Vector
    fills: Mapping[Any, Column]  # for each numeric feature, a value in every bin
    sign: int = 1  # -1 if the card's own points, which rise with the bad outcome, have been negated
    _checked: _Checked = field(default_factory=_Checked, repr=False)
    additive = True

    @cached_property
    def steepness(self) -> float:
        # A card of categories alone has no distances, and can still be made stricter.
        return float(np.linalg.norm(self.slopes * self.unit)) or self.tally.size

    @property
    def own_threshold(self) -> float:
        """In the card's own points, whichever way they run."""
        return self.sign * self.threshold

    def score(self, cases: Cases) -> Column:
        source = cases.source
        if source.table is not None and source not in self._checked:
            self.tally.check(_whole_table(source))
            self._checked.add(source)
        surplus = self.tally.total(cases) - self.threshold
        return np.where(np.abs(surplus) <= _POINTS_ERROR * self.tally.size, 0.0, surplus)

    def explain(self, people: People) -> Belief:
        schema = people.source.schema
        bins = self.tally.bins(schema.center, schema.unit, self.slopes * schema.unit)
        weights = bins.weights[None, None]
        return Belief(weights, dot(weights, people.real) - self.score_of(people, people.real), bins=bins)

    def smallest_lies(self, reach: Reach) -> Lies:
        features, tally = reach.cases.source.schema.features, self.tally
        steps = {
            place: column.steps(derived=bool(features[tally.names[place]].formula))
            for place, column in tally.numeric()
            if column.open.any()
        }
        return additive_lies(reach, self.score, steps, _POINTS_ERROR / 2 * tally.size)

    def fake_as_weighed(self, people: People) -> PerFeature:
        real, told = (self.tally.by_input(Cases.of(people, each)) for each in (people.real, people.reported))
        gained = np.zeros(people.real.shape)
        for place, _ in self.tally.numeric():
            name = self.tally.names[place]
            gained[..., place] = told[name] - real[name]
        return ratio(gained, self.slopes * people.source.schema.unit, 0.0)

    def shifted(self, distance: Term) -> Self:
        return self.raised(np.asarray(distance).item() * self.steepness)

    def raised(self, score: float) -> Self:
        return replace(self, threshold=self.threshold + np.asarray(score).item())

    def notable_values(self, name: Any) -> Column:
        return self.fills.get(name, np.zeros(0))


class CardClassifier:
    """A rule's card as a fitted classifier of tables, for the search that serves any model."""

    classes_ = np.array([False, True])

    def __init__(self, rule: PointsRule) -> None:
        self.rule = rule
        self.feature_names_in_ = np.array([str(name) for name in rule.tally.columns], dtype=object)

    def decision_function(self, table: pd.DataFrame) -> Column:
        tally = self.rule.tally
        surplus = np.full(len(table), tally.base - self.rule.threshold + _POINTS_ERROR * tally.size)
        for name, column in tally.columns.items():
            cells = table[str(name)]
            points = column.of(cells) if isinstance(column, _Categories) else column.of(_floats(cells))
            surplus += np.where(np.isnan(points), column.fewest, points)
        return surplus / self.rule.steepness

    def predict(self, table: pd.DataFrame) -> Column:
        return self.decision_function(table) >= 0


def card_behind(rule: Any) -> PointsRule | None:
    """The card that decides as `rule` does, also where it reads a derived feature and so is a model."""
    if not isinstance(model := getattr(rule, "estimator", None), CardClassifier):
        return rule if isinstance(rule, PointsRule) else None
    return model.rule.shifted(rule.shift * getattr(rule, "model", rule).steepness)


def points_rule(card: Scorecard, training: Training, parameters: Parameters) -> Rule:
    people = training.people
    source, everyone = people.source, Cases.everyone(people)
    card, threshold, sign = _higher_is_better(card, training, parameters)
    tally, schema = Tally.of_card(card, source), source.schema
    tally.check(everyone)
    slopes, fills = np.zeros(len(schema.names)), {}
    for place, column in tally.numeric():
        name, points = schema.names[place], column.points[column.open]
        if points.size:
            slopes[place] = (
                np.ptp(points) / schema.spread[place] * (1 if points.argmax() > points.argmin() else -1)
            )
        fills[name] = column.inside(schema.features[name].whole_step)
    rule = PointsRule(tally, threshold, slopes, schema.unit, fills, sign)
    if not any(schema.features[name].formula for name in tally.columns):
        return rule
    # A derived feature's bin follows its parents, so the features can no longer be chosen one by one.
    from gameable.core.rules.black_box.rules import estimator_rule

    as_it_is = parameters.model_copy(update={"favorable_class": True, "cutoff": 0.5})
    return estimator_rule(CardClassifier(rule), Training(people), as_it_is)


def _whole_table(source: Source) -> Cases:
    assert source.table is not None
    return Cases(source, numeric_values(source.table, source.schema.features), np.arange(len(source.table)))


def _higher_is_better(
    card: Scorecard, training: Training, parameters: Parameters
) -> tuple[Scorecard, float, int]:
    """A fitted model's card says which way its points run, and where its own decision falls."""
    threshold = parameters.threshold
    if card.base_log_odds is None:
        assert threshold is not None
        return card, threshold, 1

    def with_points(points: Sequence[float], base: float) -> Scorecard:
        return Scorecard(
            tuple(b._replace(points=own) for b, own in zip(card.bins, points, strict=True)), base
        )

    log_odds = np.array([each.log_odds for each in card.bins])
    sign = _good_side(with_points(log_odds.tolist(), card.base_log_odds), training, parameters)
    if threshold is None:
        return with_points((sign * log_odds).tolist(), sign * card.base_log_odds), logit(parameters.cutoff), 1
    bins = pd.DataFrame([each for each in card.bins if not each.other])
    centred = bins.log_odds - bins.groupby("feature").log_odds.transform("mean")
    if sign * (centred @ bins.points) >= 0:
        return card, threshold, 1
    return with_points([-each.points for each in card.bins], -card.base), -threshold, -1


def _good_side(log_odds: Scorecard, training: Training, parameters: Parameters) -> int:
    """1 if the model's class 1 is the good outcome, and -1 if class 0 is."""
    if parameters.favorable_class is not None:
        if (named := _spelling(parameters.favorable_class)) not in (0, 1):
            raise InputError(f"favorable_class must be 0 or 1, not {parameters.favorable_class!r}.")
        return 1 if named else -1
    source = training.people.source
    if source.table is not None:
        training = Training(People.arriving(source, source.draw(0, source.size)))
    people = training.people
    scores, good = (
        Tally.of_card(log_odds, source).total(Cases.of(people, people.reported)),
        people.qualified[0],
    )
    agreement = (scores - scores.mean()) @ (good - good.mean())
    if abs(agreement) <= _STANDARD_ERRORS * scores.std() * good.std() * np.sqrt(len(good)):
        raise InputError(
            "The table does not show which of the scorecard's classes, 0 or 1, is the good outcome. "
            "Say which with `favorable_class` (--set favorable_class=0)."
        )
    return 1 if agreement > 0 else -1
