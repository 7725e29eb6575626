"""The best threshold for each group: each by itself, or all with the same rate of acceptance.

A rate is the share accepted: of everyone under demographic parity, and of the qualified under equal
opportunity. There is no lottery, so rates are only as equal as whole people and tied scores allow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gameable.agents.anticipation.forecasts import ReachProbe, gains, has_closed_form, slow_people
from gameable.agents.anticipation.rehearsal import Rehearsal, TuningSample
from gameable.agents.anticipation.thresholds import Intervals
from gameable.agents.crowd import Crowd
from gameable.core.arrays import Column, PerPerson, ratio
from gameable.core.errors import InputError
from gameable.core.people.population import People
from gameable.core.rounds.payoffs import amounts, checks_cost, utility
from gameable.core.rules.groups import rule_by_group
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.core.streams import generator

_MOST_REHEARSED, _MOST_ONE_BY_ONE = 20_000, 1_000  # of each group
_FEWEST_REHEARSED = 1_000
_STRIDES, _SURVEYS, _REFINEMENTS, _MATCHES = 8, 12, 8, 4  # rehearsals in each phase of a search
_SAME_RATE = 1e-9


class Curve(NamedTuple):
    """What each of some thresholds brings in one group. They rise, and count from the fitted rule's."""

    thresholds: Column
    rates: Column
    utilities: Column


def best_by_group(rule: Rule, sample: TuningSample, crowd: Crowd) -> Rule:
    """The `rule` with the thresholds that `group_thresholds` asks for."""
    p, people = crowd.parameters, sample.people
    assert people.arrivals.group is not None
    members = {
        name: np.flatnonzero(sample.counted & (people.arrivals.group[0] == code))
        for code, name in enumerate(people.source.groups)
    }
    if not (isinstance(rule, LinearRule) or rule.steepness):
        raise InputError("This model's score follows no numeric feature, so its threshold cannot be moved.")
    if sample.responds and not has_closed_form(sample, p, rule):
        thresholds = _RehearsedSearch(rule, sample, crowd, members).best()
    else:
        thresholds = _swept(rule, sample, crowd, members)
    return rule_by_group({name: rule.raised(each) for name, each in zip(members, thresholds, strict=True)})


def why_not_by_group(people: People, seen: PerPerson | None) -> str | None:
    """Why some group's threshold cannot be chosen on the people `seen`, or None if all can be."""
    weight = (1 if seen is None else seen) * _weights(people)
    good, names = people.expected_outcome * weight, people.source.groups
    if people.arrivals.group is None or len(names) < 2:
        return (
            f"`group_thresholds` needs two or more groups, and there is {'one' if names else 'none'}. "
            "Name a table's column with `group`, or a preset's groups in `groups`."
        )
    for outcome, amount in (("good", good), ("bad", weight - good)):
        totals = np.bincount(people.arrivals.group[0], amount[0], len(names))
        if not totals.all():
            return (
                f"Group {names[totals.argmin()]!r} has nobody with the {outcome} outcome among those whom "
                "the rule is fitted to, so `group_thresholds` cannot choose its threshold. Merge it with "
                "another group, or use more people."
            )
    return None


def _weights(people: People) -> PerPerson:
    return np.ones((1, people.count)) if people.weight is None else people.weight


def _counted_in_rate(people: People, good: PerPerson, crowd: Crowd) -> Column:
    only_good = crowd.parameters.group_thresholds == "equal_opportunity"
    return (_weights(people) * good if only_good else _weights(people))[0]


def _swept(rule: Rule, sample: TuningSample, crowd: Crowd, members: Mapping[Any, Column]) -> list[float]:
    """Exactly, where nobody is expected to respond or the response has a closed form."""
    people, redrawn = sample.people, sample.responds and sample.people.source.fresh_luck
    score, reach = rule.score_of(people, people.reported)[0], None
    if sample.responds and rule.linear is not None:
        probe = ReachProbe(Rehearsal(sample, crowd).crowd(rule))
        reach = probe.under(rule.linear.weights.reshape(-1), score)
    gain = gains(people, crowd.parameters, float(redrawn))
    groups = [(rows, Intervals(score[rows], reach and reach.take(rows))) for rows in members.values()]
    if crowd.parameters.group_thresholds == "free":
        return [intervals.best(gain[rows])[0] for rows, intervals in groups]
    counted = _counted_in_rate(people, people.chance if redrawn else people.expected_outcome, crowd)
    acceptable = counted * ~people.reports_knocked_out[0]
    return _at_equal_rates(
        [
            Curve(
                intervals.middle(intervals.roomy),
                intervals.totals(acceptable[rows])[intervals.roomy] / counted[rows].sum(),
                intervals.totals(gain[rows])[intervals.roomy],
            )
            for rows, intervals in groups
        ]
    )


def _at_equal_rates(curves: Sequence[Curve]) -> list[float]:
    """The group with the fewest rates sets one, and each other comes as near to it as it can."""
    curves = [_best_at_each_rate(curve) for curve in curves]
    rates = _within_reach(min((curve.rates for curve in curves), key=len), curves)
    nearest = [
        np.searchsorted((curve.rates[1:] + curve.rates[:-1]) / 2 - _SAME_RATE, rates) for curve in curves
    ]
    best = np.argmax(sum(curve.utilities[places] for curve, places in zip(curves, nearest, strict=True)))
    return [float(curve.thresholds[places[best]]) for curve, places in zip(curves, nearest, strict=True)]


def _best_at_each_rate(curve: Curve) -> Curve:
    """In the order of rising rates. Of thresholds that are as good, the strictest."""
    order = np.argsort(curve.rates[::-1], kind="stable")
    thresholds, rates, utilities = (each[::-1][order] for each in curve)
    new = np.append(True, np.diff(rates) > _SAME_RATE)
    if new.all():
        return Curve(thresholds, rates, utilities)
    number = np.cumsum(new) - 1
    best = np.flatnonzero(utilities == np.maximum.reduceat(utilities, np.flatnonzero(new))[number])
    best = best[np.append(True, np.diff(number[best]) > 0)]
    return Curve(thresholds[best], rates[best], utilities[best])


def _within_reach(rates: Column, curves: Sequence[Curve]) -> Column:
    """Knock-outs cap a group's rate, and people who can report anything put a floor under it."""
    return np.clip(rates, max(each.rates.min() for each in curves), min(each.rates.max() for each in curves))


class _RehearsedSearch:
    """All groups respond in each rehearsal, since people may imitate across them. Each learns a point."""

    def __init__(self, rule: Rule, sample: TuningSample, crowd: Crowd, members: Mapping[Any, Column]) -> None:
        self._rule, self._crowd, self._names = rule, crowd, list(members)
        slow, random = slow_people(sample, rule), generator(0, "rehearsal")
        chosen = np.zeros(sample.people.count, dtype=bool)
        for rows in members.values():  # a small group keeps all its people
            chosen[random.permutation(rows)[: _MOST_ONE_BY_ONE if slow else _MOST_REHEARSED]] = True
        sizes = np.array([_weights(sample.people)[0, rows].sum() for rows in members.values()])
        sample = replace(sample, counted=chosen).sampled(sample.people.count)
        self._sample = sample = sample if slow else sample.repeated(_FEWEST_REHEARSED)
        self._rehearsal = Rehearsal(sample, crowd)
        self._stands_for = sizes / self._by_group(_weights(sample.people)[0])
        self._tried: list[dict[float, tuple[float, float]]] = [{} for _ in members]

    def best(self) -> list[float]:
        self._find_both_ends()
        for _ in range(_SURVEYS):
            self._try([_halving(each, np.abs(np.diff(each.rates)).argmax()) for each in self._curves()])
        free = self._crowd.parameters.group_thresholds == "free"
        for step in range(_REFINEMENTS + 2 * _MATCHES * free):
            curves = self._curves()
            centres = (
                [each.utilities.argmax() for each in curves] if free else self._nearest(self._best_rate())
            )
            self._try([_halving(each, at - step % 2) for each, at in zip(curves, centres, strict=True)])
        if free:
            return [float(each.thresholds[each.utilities.argmax()]) for each in self._curves()]
        # Where one group's rate jumps past the best, the others come to the nearest that it can have.
        rate = self._best_rate()
        for _ in range(2):
            for _ in range(_MATCHES):
                self._try([_halving(each, (each.rates >= rate).sum() - 1) for each in self._curves()])
            places = list(zip(self._curves(), self._nearest(rate), strict=True))
            reached = np.array([each.rates[at] for each, at in places])
            rate = reached[np.abs(reached - rate).argmax()]
        return [float(each.thresholds[at]) for each, at in places]

    def _find_both_ends(self) -> None:
        """From below everyone's score to beyond the reach of anyone's response."""
        people = self._sample.people
        score = self._rule.score_of(people, people.reported)
        stride = float(np.ptp(score)) / 10 or 1.0
        for threshold in (score.min() - stride, 0.0):
            self._try([threshold] * len(self._names))
        for growth in range(_STRIDES):
            self._try([score.max() + stride * 3**growth] * len(self._names))
            if not any(each.rates[-1] for each in self._curves()):
                break

    def _best_rate(self) -> float:
        """With straight lines between the rates that were tried."""
        curves = [_best_at_each_rate(each) for each in self._curves()]
        rates = _within_reach(np.concatenate([each.rates for each in curves]), curves)
        return float(rates[np.argmax(sum(np.interp(rates, each.rates, each.utilities) for each in curves))])

    def _nearest(self, rate: float) -> list[np.intp]:
        return [np.lexsort((-each.utilities, np.abs(each.rates - rate)))[0] for each in self._curves()]

    def _curves(self) -> list[Curve]:
        return [Curve(*np.array([(at, *each[at]) for at in sorted(each)]).T) for each in self._tried]

    def _try(self, thresholds: Sequence[float]) -> None:
        rules = {name: self._rule.raised(each) for name, each in zip(self._names, thresholds, strict=True)}
        final, p = self._rehearsal.outcome(rule_by_group(rules)), self._crowd.parameters
        people, good = final.people, final.people.expected_outcome
        amount, checks = amounts(people, p), checks_cost(final)
        lent = final.accepted * (1 if amount is None else amount)
        worth = utility(lent * good, lent * (1 - good), p, 0.0 if checks is None else checks)
        counted = _counted_in_rate(people, good, self._crowd)
        rates = ratio(self._by_group(counted * final.accepted[0]), self._by_group(counted), 0.0)
        utilities = self._by_group((worth * _weights(people))[0]) * self._stands_for
        for tried, threshold, *found in zip(self._tried, thresholds, rates, utilities, strict=True):
            tried[threshold] = found[0], found[1]

    def _by_group(self, values: Column) -> Column:
        codes = self._sample.people.arrivals.group
        assert codes is not None
        return np.bincount(codes[0], values * self._sample.counted, len(self._names))


def _halving(curve: Curve, place: Any) -> float:
    """The threshold halfway between the one in this place and the next."""
    place = np.clip(place, 0, len(curve.thresholds) - 2)
    return float(curve.thresholds[place : place + 2].mean())
