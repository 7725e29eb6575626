"""Rules made of any classifier. The model itself always decides; explanations only guide people."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from cachetools import LRUCache

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term, dot
from gameable.core.black_box.adapter import Cases, Classifier
from gameable.core.black_box.explanations import counterfactuals, local_weights
from gameable.core.black_box.fitting import classifier_for
from gameable.core.black_box.linearity import Linearity, find_linearity
from gameable.core.black_box.probing import BlackBox
from gameable.core.norms import L2, NORMS, Norm
from gameable.core.parameters import Parameters
from gameable.core.population import People
from gameable.core.response.beliefs import Belief
from gameable.core.rules import LinearRule, Rule, Training

_SHIFTS_KEPT = 16


class _Moment(NamedTuple):
    cases: Cases
    answers: Matrix
    known: Column


class PersonCache:
    """Keeps the first population asked about, where each cell of a sweep starts, and the latest one."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._moments: list[_Moment] = []

    def get(
        self, cases: Cases, answer: Callable[[Column], np.ndarray], needed: Column | bool = True
    ) -> Matrix:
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


def _alike(cases: Cases, others: Cases) -> Column:
    same = ((cases.values == others.values) | np.isnan(cases.values)).all(axis=-1)
    return same if cases.rows is None else same & (cases.rows == others.rows)


def estimator_rule(estimator: Any, training: Training, parameters: Parameters) -> Rule:
    """The rule of a user's estimator, or of the learner `forest` or `boosting`."""
    classifier = classifier_for(estimator, training, parameters)
    if classifier is None:
        return training.fallback()
    everyone = Cases.everyone(training.people)
    linearity = None if isinstance(estimator, str) else find_linearity(classifier, everyone)
    if linearity is not None:
        return LinearEstimatorRule(classifier, linearity)
    accepted_may_act = not all(each.know_decision for each in parameters.variants())
    return NonLinearRule(BlackBox(classifier, everyone), NORMS[parameters.norm], accepted_may_act)


@dataclass(frozen=True, eq=False)
class LinearEstimatorRule(Rule):
    """A model that is linear in the features that can move, so that everyone is told its true weights."""

    classifier: Classifier
    linearity: Linearity
    shift: float = 0.0

    @property
    def estimator(self) -> Any:
        return self.classifier.estimator

    @property
    def linear(self) -> LinearRule:
        return self.linearity.rule.shifted(self.shift)

    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        cases, linearity = Cases.of(people, features), self.linearity
        if self.shift:
            accepted = (
                linearity.score(cases) >= linearity.needed + self.shift * linearity.rule.steepness.item()
            )
        else:
            accepted = self.classifier.accepts(cases)
        return accepted.reshape(features.shape[:-1])

    def explain(self, people: People) -> Belief:
        return self.linear.explain(people)

    def shifted(self, distance: Term) -> Self:
        return replace(self, shift=self.shift + np.asarray(distance).item())


@dataclass(frozen=True, eq=False)
class NonLinearRule(Rule):
    """Any other model. Each person gets an explanation of their own, from where they really stand."""

    model: BlackBox
    norm: Norm
    accepted_may_act: bool
    shift: float = 0.0
    # Shared with shifted copies, and through the rule with the cells of a sweep.
    _caches: LRUCache = field(default_factory=lambda: LRUCache(3 * _SHIFTS_KEPT), repr=False)

    @property
    def estimator(self) -> Any:
        return self.model.classifier.estimator

    def accepts(self, people: People, features: PerFeature) -> PerPerson:
        cases, classifier = Cases.of(people, features), self.model.classifier
        if self._raised_by:
            scores = self._cache("scores", 1).get(cases, lambda new: classifier.score(cases.take(new)))
            accepted = scores >= self.model.score_needed + self._raised_by
        else:
            accepted = (
                self._cache("verdicts", 1).get(cases, lambda new: classifier.accepts(cases.take(new))) > 0
            )
        return accepted.reshape(features.shape[:-1])

    def explain(self, people: People) -> Belief:
        def account(new: Column) -> Matrix:
            score, position = self.model.search_problem(people, new, self._raised_by)
            return np.column_stack(local_weights(score, position, self.model.examples, self.norm))

        content = self.accepts(people, people.real) & self.accepts(people, people.reported)
        return Belief(*self._told(people, "weights", account, ~content | self.accepted_may_act))

    def boundary(self, people: People, needed: PerPerson) -> Belief:
        def way_in(new: Column) -> Matrix:
            score, position = self.model.search_problem(people, new, self._raised_by)
            moves, found = counterfactuals(
                score, position, self.model.examples, self.model.example_scores, self.norm
            )
            direction, distance = L2.steepest(moves)
            # With no way in, there is no direction and a gap that nothing closes.
            return np.column_stack(
                [direction, dot(direction, position.real) + np.where(found, distance, 1.0)]
            )

        rejected = ~self.accepts(people, people.real)
        return Belief(*self._told(people, "counterfactuals", way_in, rejected & needed), directed=True)

    def shifted(self, distance: Term) -> Self:
        return replace(self, shift=self.shift + np.asarray(distance).item())

    @property
    def _raised_by(self) -> float:
        return self.shift * self.model.steepness if self.shift else 0.0

    def _cache(self, key: Any, width: int) -> PersonCache:
        return self._caches.setdefault(key, PersonCache(width))

    def _told(
        self, people: People, kind: str, answer: Any, needed: PerPerson
    ) -> tuple[PerFeature, PerPerson]:
        """Weights and thresholds with a run axis. Both are 0 for those who are not `needed`."""
        movable = people.source.schema.limits.movable.tobytes()  # an audit fixes features under one rule
        cache = self._cache((kind, self.shift, movable), people.real.shape[-1] + 1)
        told = cache.get(Cases.of(people, people.real), answer, needed.reshape(-1))
        return np.ascontiguousarray(told[None, :, :-1]), told[None, :, -1]
