"""Rules made of any classifier. The model itself always decides; explanations only guide people."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from cachetools import LRUCache

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term, Vector, dot, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.cache import digest
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.moves.position import Position
from gameable.core.norms import L2, NORMS, Norm
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.population import People, Source
from gameable.core.rules.black_box.adapter import Classifier
from gameable.core.rules.black_box.explanations import Around, counterfactuals, local_weights, scores_around
from gameable.core.rules.black_box.fitting import classifier_for
from gameable.core.rules.black_box.linearity import Linearity, find_linearity
from gameable.core.rules.black_box.probing import Prober
from gameable.core.rules.black_box.sampled import BlackBox
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Cutoff, Rule
from gameable.core.rules.training import Training

_SHIFTS_KEPT = 16
_FARTHEST_MOVE = 1e4  # in spreads

Answer = Callable[[Column], np.ndarray]  # a row for each of the people with these numbers


class _Moment(NamedTuple):
    cases: Cases
    answers: Matrix
    known: Column


class PersonCache:
    """Keeps the first population asked about, where each cell of a sweep starts, and the latest one."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._moments: list[_Moment] = []

    def get(self, cases: Cases, answer: Answer, needed: Column | bool = True) -> Matrix:
        """`width` numbers a person, 0 where not `needed`. `answer` gets the new people's numbers, at once."""
        count = len(cases)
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


def _alike(cases: Cases, others: Cases) -> Column:
    same = ((cases.values == others.values) | (np.isnan(cases.values) & np.isnan(others.values))).all(axis=-1)
    if cases.rows is None:
        return same
    for category in {*cases.category_rows, *others.category_rows}:
        same &= cases.rows_for(category) == others.rows_for(category)
    return same & (cases.rows == others.rows) & (cases.source.frame is others.source.frame)


def estimator_rule(training: Training, parameters: Parameters) -> Rule:
    """The rule of a user's estimator, or of the learner `forest` or `boosting`."""
    classifier = classifier_for(training, parameters)
    if classifier is None:
        return training.fallback()
    everyone = Cases.everyone(training.people)
    linearity = None if parameters.made_by.built_in else find_linearity(classifier, everyone)
    if linearity is not None:
        return LinearEstimatorRule(classifier, linearity)
    accepted_may_act = not all(each.know_decision for each in parameters.variants())
    return NonLinearRule(classifier, BlackBox(classifier, everyone), NORMS[parameters.norm], accepted_may_act)


@dataclass(frozen=True, eq=False)
class EstimatorRule(Rule):
    """A classifier whose boundary has been moved outwards by `shift`."""

    classifier: Classifier
    model: Linearity | BlackBox  # the score that a shift raises, and how much of it is needed without one
    shift: float = field(default=0.0, kw_only=True)

    @property
    def deciding_estimator(self) -> Any:
        return self.classifier.estimator

    @property
    def raised_by(self) -> float:
        """How much more of the model's own score is needed."""
        return self.shift * self.model.steepness if self.shift else 0.0

    def passes_cases(self, cases: Cases) -> Column:
        if self.raised_by:
            return self.model.score(cases) >= self.model.needed + self.raised_by
        return self.classifier.accepts(cases)

    def shifted(self, distance: Term) -> Self:
        return replace(self, shift=self.shift + np.asarray(distance).item())

    def as_strict_as(self, other: Rule) -> Rule:
        if not isinstance(other, type(self)):
            return super().as_strict_as(other)
        return self.shifted(ratio(other.raised_by, self.model.steepness, 0.0))

    def published_cutoff(self, people: People, parameters: Parameters) -> Cutoff | None:
        start = people.arrivals.start
        scores = self.classifier.score(Cases.of_people(people, start))
        accepted = self.passes(people, start)[0]
        if accepted.all() or not accepted.any():
            return None
        between = float(scores[accepted].min() + scores[~accepted].max()) / 2
        return Cutoff("probability" if self.classifier.has_probabilities else "score", between)


@dataclass(frozen=True, eq=False)
class LinearEstimatorRule(EstimatorRule):
    """A model that is linear in the features that can move, so that everyone is told its true weights."""

    model: Linearity
    additive = True

    @property
    def steepness(self) -> float:
        return self.model.steepness

    def score(self, cases: Cases) -> Column:
        return self.model.score(cases) - self.model.needed - self.raised_by

    @property
    def linear(self) -> LinearRule:
        return self.model.rule.shifted(self.shift)

    def smallest_lies(self, reach: Reach) -> Lies | None:
        """Weights were measured only for the features that could move."""
        measured = reach.cases.source.schema.space.movable | (self.linear.weights.reshape(-1) != 0)
        return self.linear.smallest_lies(reach) if measured[_changing(reach)].all() else None

    def explain(self, people: People) -> Belief:
        return self.linear.explain(people)


@dataclass(frozen=True, eq=False)
class NonLinearRule(EstimatorRule):
    """Any other model. Each person gets an explanation of their own, from where they really stand."""

    model: BlackBox
    norm: Norm
    accepted_may_act: bool
    # Shared with shifted copies, and through the rule with the cells of a sweep.
    _caches: LRUCache = field(default_factory=lambda: LRUCache(3 * _SHIFTS_KEPT), repr=False)

    def passes(self, people: People, features: PerFeature) -> PerPerson:
        cases, shape = Cases.of_people(people, features), features.shape[:-1]
        if self.raised_by:
            scores = self._cache("scores", 1).get(cases, lambda new: self.model.score(cases.take(new)))
            return scores.reshape(shape) >= self.model.needed + self.raised_by
        verdicts = self._cache("verdicts", 1).get(cases, lambda new: self.passes_cases(cases.take(new)))
        return verdicts.reshape(shape) > 0

    def probe(self, cases: Cases, start: Matrix) -> Column:
        return self.model.domain.scores(self.score, cases, start)

    @property
    def steepness(self) -> float:
        return self.model.surplus_steepness

    def score(self, cases: Cases) -> Column:
        return self.model.surplus(cases, self.raised_by)

    def explain(self, people: People) -> Belief:
        return self.explain_without(people, None)

    def explain_without(self, people: People, frozen: PerFeature | None) -> Belief:
        def slopes(new: Column) -> Matrix:
            around = self._recalled_probes(people, new, frozen) if self.raised_by else None
            return np.column_stack(local_weights(self._prober(people, new, self.score, frozen), around))

        content = self.accepts(people, people.real) & self.accepts(people, people.reported)
        return self._told(people, frozen, "weights", slopes, ~content | self.accepted_may_act)

    def boundary(self, people: People, needed: PerPerson, frozen: PerFeature | None = None) -> Belief:
        def way_in(new: Column) -> Matrix:
            moves, found = self._shortest_moves(people, new, frozen)
            direction, distance = L2.steepest(moves)
            # With no way in, there is no direction and a gap that nothing closes.
            gap = np.where(found, distance, 1.0)
            return np.column_stack([direction, dot(direction, people.real[0, new]) + gap])

        told = self._told(people, frozen, "points", way_in, needed & ~self.accepts(people, people.real))
        score = partial(self._score_after, people.source) if people.source.schema.space.causes else None
        return told._replace(directed=True, score=score)

    def _score_after(self, source: Source, change: Matrix, position: Position) -> Column:
        assert position.values is not None
        cases = Cases(source, position.values, position.table_rows)
        return self.probe(cases.changed(position.space.moved(cases.values, change)), cases.values)

    def contributions(self, people: People, needed: PerPerson) -> Matrix:
        def measured(new: Column) -> Matrix:
            return Rule.contributions(self, people, np.isin(np.arange(people.count), new)[None])[new]

        # They depend on everyone's reports, and not on where the boundary is.
        cases = Cases.of_people(people, people.reported)
        key = "contributions", digest(cases.values, *cases.category_rows.values())
        return self._cache(key, len(people.source.schema.features)).get(cases, measured, needed.reshape(-1))

    def raised(self, score: float) -> Self:
        in_all = self.model.raise_for(score, self.raised_by)
        return replace(self, shift=ratio(in_all, self.model.steepness, 0.0).item())

    def smallest_lies(self, reach: Reach) -> Lies | None:
        return self._nearest(reach, np.inf)

    def _nearest(self, reach: Reach, power: float) -> Lies | None:
        """The exact search, for a model that can be read as a sum of trees."""
        ensemble = self.model.ensemble
        if ensemble is None or not ensemble.exact[_changing(reach)].all():
            return None
        return ensemble.nearest(reach, self.passes_cases, self.raised_by, power)

    def _shortest_moves(
        self, people: People, chosen: Column, frozen: PerFeature | None
    ) -> tuple[Matrix, Column]:
        """The `chosen` people's moves to a near accepted point, and whether one was found."""

        def by_probing(some: Column) -> tuple[Matrix, Column]:
            return counterfactuals(self._prober(people, some, self.score, frozen), self.model.example_scores)

        schema, reach = people.source.schema, _reach_of_moves(people, chosen, frozen)
        if (exact := self._nearest(reach, 2.0 if self.norm is L2 else 1.0)) is None:
            return by_probing(chosen)
        moves = np.where(reach.room, exact.values - reach.cases.values, 0.0) / schema.unit
        found = np.isfinite(exact.size)
        # Probing may do better than an unfinished search. It knows nothing of knock-outs, so it also serves
        # those who can clear one only by a switch, or by a feature that they are not told of.
        doubtful = np.flatnonzero(~found if schema.space.knockouts else exact.at_least < exact.size)
        if doubtful.size:
            probed, works = by_probing(chosen[doubtful])
            shorter = self.norm.length(probed) < self.norm.length(moves[doubtful])
            better = works & (shorter | ~found[doubtful])
            moves[doubtful[better]], found[doubtful[better]] = probed[better], True
        return moves, found

    def _prober(
        self, people: People, chosen: Column, judge: Callable[[Cases], Column], frozen: PerFeature | None
    ) -> Prober:
        """Of what `judge` says of the points that the `chosen` people could move to."""
        people, frozen = people.only(chosen), None if frozen is None else frozen[0, chosen]
        space, arrivals = people.source.schema.space, people.arrivals
        arrived = Cases.of_people(people, arrivals.start)

        def score(points: Matrix, owners: Column) -> Column:
            start = arrived.take(owners)
            cases = start.changed(space.moved(start.values, points - arrivals.start[0, owners]))
            return self.model.domain.scores(judge, cases, start.values)

        missing = None if arrivals.missing is None else arrivals.missing[0]
        position = Position(people.real[0], space.as_seen, missing, frozen=frozen)
        return Prober(score, position, self.model.examples, self.norm)

    def _cache(self, key: Any, width: int) -> PersonCache:
        return self._caches.setdefault(key, PersonCache(width))

    def _recalled_probes(self, people: People, chosen: Column, frozen: PerFeature | None) -> Around:
        """The model's scores around a person do not depend on the shift, so shifted copies share them."""
        model, cases = self.model, Cases.of_people(people, people.real)

        def around(rows: Column, width: float) -> Matrix:
            def probe(new: Column) -> Matrix:
                prober = self._prober(people, new, model.score, frozen)
                return scores_around(prober, np.arange(len(new)), width)

            cache = self._cache(("probes", width, _freedom(people, frozen)), 2 * people.real.shape[-1])
            scores = cache.get(cases, probe, np.isin(np.arange(people.count), chosen[rows]))[chosen[rows]]
            return np.where(np.isneginf(scores), scores, model.surplus_of(scores, self.raised_by))

        return around

    def _told(
        self, people: People, frozen: PerFeature | None, kind: str, account: Answer, needed: PerPerson
    ) -> Belief:
        """`account` gives some people's weights, and then their thresholds. Both are 0 if not `needed`."""
        cache = self._cache((kind, self.shift, _freedom(people, frozen)), people.real.shape[-1] + 1)
        told = cache.get(Cases.of_people(people, people.real), account, needed.reshape(-1))
        return Belief(np.ascontiguousarray(told[None, :, :-1]), told[None, :, -1])


def _reach_of_moves(people: People, chosen: Column, frozen: PerFeature | None) -> Reach:
    """Wherever the `chosen` people's limits allow, however far."""
    schema, cases = people.source.schema, Cases.of_people(people, people.real).take(chosen)
    movable = schema.space.as_seen.movable
    if frozen is not None:
        movable = movable & ~frozen[0, chosen]
    # Distances are in typical spreads, as the search starts from a hundredth of one.
    base = np.broadcast_to(schema.unit * np.median(schema.spread / schema.unit), cases.values.shape)
    reach = Reach.within_limits(cases, base * _FARTHEST_MOVE, movable)
    return replace(reach, base=base, most=np.full(len(cases), np.inf))


def _changing(reach: Reach) -> Vector:
    """The numeric inputs that someone may change, and the figures that follow those."""
    return reach.cases.source.schema.space.with_derived(np.asarray(reach.room.any(axis=0)))


def _freedom(people: People, frozen: PerFeature | None) -> tuple[Any, ...]:
    """A key for how people may move, since an audit changes the features under one rule."""
    schema = people.source.schema
    space, formulas = schema.space.as_seen, tuple(each.formula for each in schema.features.values())
    open_to = digest(space.movable, space.can_rise, space.can_fall, space.low, space.high, space.step)
    return open_to, formulas, frozen is not None and digest(frozen)
