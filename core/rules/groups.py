"""One score with a threshold for each group. Everyone is judged by their own group's rule, and told of it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Term
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.population import People, Source
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule


def rule_by_group(rules: Mapping[Any, Rule]) -> Rule:
    """`rules`, by the name of the group, differ only in their thresholds."""
    linear = {name: rule for name, rule in rules.items() if isinstance(rule, LinearRule)}
    return LinearGroupRule.joining(linear) if linear else GroupRule(rules)


def with_shifts(rule: Rule, source: Source, parameters: Parameters, times: int = 1) -> Rule:
    """The rule after `threshold_shift`, or after each group's own."""
    if not parameters.shifts_by_group:
        return rule.shifted(times * parameters.threshold_shift)
    shifts = {name: times * parameters.for_group(name).threshold_shift for name in source.groups}
    return rule_by_group({name: rule.for_group(name).shifted(shift) for name, shift in shifts.items()})


def without_shifts(rule: Rule, source: Source, parameters: Parameters) -> Rule:
    return with_shifts(rule, source, parameters, -1)


@dataclass(frozen=True, eq=False)
class LinearGroupRule(LinearRule):
    """A linear rule needs no splitting of the people. Its `threshold` is that of the first group."""

    above_first: Mapping[Any, float] = field(default_factory=dict)  # each group's threshold, less the first's
    by_group = True

    @classmethod
    def joining(cls, rules: Mapping[Any, LinearRule]) -> "LinearGroupRule":
        first = next(iter(rules.values()))
        above = {name: (rule.threshold - first.threshold).item() for name, rule in rules.items()}
        return cls(first.weights, first.threshold, first.offsets, above)

    def for_group(self, group: Any) -> LinearRule:
        return LinearRule(self.weights, self.threshold + _of_group(self.above_first, group), self.offsets)

    def threshold_and_weights(self, source: Source) -> dict[str, float]:
        return _numbers_by_group(self, source)

    def score(self, cases: Cases) -> Column:
        return super().score(cases) - self._above(cases.source, cases.group)

    def truth(self, people: People, features: PerFeature) -> Belief:
        threshold = self._above(people.source, people.arrivals.group)
        threshold += (shared := super().truth(people, features)).threshold
        return shared._replace(threshold=threshold)

    def _above(self, source: Source, codes: PerPerson | None) -> PerPerson:
        return np.array([_of_group(self.above_first, name) for name in source.groups]).take(_known(codes))


def _of_any_group(name: str) -> Any:
    """A property or a method that does not depend on the threshold."""
    return property(lambda self: getattr(next(iter(self.rules.values())), name))


@dataclass(frozen=True, eq=False)
class GroupRule(Rule):
    """Any other kind of rule: each group's people are put to their own."""

    rules: Mapping[Any, Rule]
    by_group = True
    additive = _of_any_group("additive")
    deciding_estimator = _of_any_group("deciding_estimator")
    flexible = _of_any_group("flexible")
    steepness = _of_any_group("steepness")
    contributions = _of_any_group("contributions")
    fake_as_weighed = _of_any_group("fake_as_weighed")
    notable_values = _of_any_group("notable_values")

    def for_group(self, group: Any) -> Rule:
        return _of_group(self.rules, group)

    @cached_property
    def linear(self) -> LinearRule | None:
        linear = {name: rule.linear for name, rule in self.rules.items() if rule.linear is not None}
        return LinearGroupRule.joining(linear) if linear else None

    def threshold_and_weights(self, source: Source) -> dict[str, float]:
        return _numbers_by_group(self, source)

    def shifted(self, distance: Term) -> "GroupRule":
        return GroupRule({name: rule.shifted(distance) for name, rule in self.rules.items()})

    def raised(self, score: float) -> "GroupRule":
        return GroupRule({name: rule.raised(score) for name, rule in self.rules.items()})

    def score(self, cases: Cases) -> Column:
        return self._answers(cases, lambda rule, rows: rule.score(cases.take(rows)), float)

    def probe(self, cases: Cases, start: Matrix) -> Column:
        return self._answers(cases, lambda rule, rows: rule.probe(cases.take(rows), start[rows]), float)

    def passes_cases(self, cases: Cases) -> Column:
        return self._answers(cases, lambda rule, rows: rule.passes_cases(cases.take(rows)), bool)

    def explain(self, people: People) -> Belief:
        return self.explain_without(people, None)

    def explain_without(self, people: People, frozen: PerFeature | None) -> Belief:
        if self.linear and frozen is None:
            return self.linear.explain(people)
        return self._told(
            people, frozen, lambda rule, rows, own: rule.explain_without(people.only(rows), own)
        )

    def boundary(self, people: People, needed: PerPerson, frozen: PerFeature | None = None) -> Belief:
        if self.linear:
            return self.explain_without(people, frozen)
        return self._told(
            people, frozen, lambda rule, rows, own: rule.boundary(people.only(rows), needed[:, rows], own)
        )

    def smallest_lies(self, reach: Reach) -> Lies | None:
        whole = Lies(np.empty(reach.base.shape), np.empty(len(reach)), np.empty(len(reach)))
        for rule, rows in self._parts(reach.cases.source, reach.cases.group):
            if (lies := rule.smallest_lies(reach.take(rows))) is None:
                return None
            for array, part in zip(whole, lies, strict=True):
                array[rows] = part
        return whole

    def _parts(self, source: Source, codes: PerPerson | None) -> Iterator[tuple[Rule, Column]]:
        """The rule and the rows of each group that has anyone."""
        codes = _known(codes)
        for code, name in enumerate(source.groups):
            if (rows := np.flatnonzero(codes == code)).size:
                yield self.for_group(name), rows

    def _answers(self, cases: Cases, answer: Callable[[Rule, Column], Column], kind: type) -> Column:
        answers: Column = np.empty(len(cases), dtype=kind)
        for rule, rows in self._parts(cases.source, cases.group):
            answers[rows] = answer(rule, rows)
        return answers

    def _told(self, people: People, frozen: PerFeature | None, account: Callable[..., Belief]) -> Belief:
        """Each group's `account` of its rule, given the rule, their rows and their part of `frozen`."""
        weights, threshold = np.empty(people.real.shape), np.empty((1, people.count))
        # The laxest rule comes last and lends the belief its `score`, which must accept everyone's point.
        parts = self._parts(people.source, people.arrivals.group)
        for rule, rows in sorted(parts, key=lambda part: -getattr(part[0], "shift", 0.0)):
            told = account(rule, rows, None if frozen is None else frozen[:, rows])
            weights[:, rows], threshold[:, rows] = told.weights, told.threshold
        return told._replace(weights=weights, threshold=threshold)


def _numbers_by_group(rule: Rule, source: Source) -> dict[str, float]:
    numbers = {}
    for group in source.groups:
        own = rule.for_group(group)
        if "threshold" in (shared := own.threshold_and_weights(source)):
            numbers[f"threshold_{group}"] = shared.pop("threshold")
        elif hasattr(own, "shift"):
            numbers[f"shift_{group}"] = own.shift
    return numbers | shared


def _known(codes: PerPerson | None) -> PerPerson:
    if codes is None:
        raise InputError(
            "The rule has a threshold for each group, and these applications come without their groups. "
            "Remove `group_thresholds` and any group's own `threshold_shift`."
        )
    return codes


def _of_group(by_name: Mapping[Any, Any], group: Any) -> Any:
    if group not in by_name:
        raise InputError(
            f"The rule has no threshold for group {group!r}, as it was fitted to nobody in that group. "
            f"It has one for {', '.join(map(repr, by_name))}."
        )
    return by_name[group]
