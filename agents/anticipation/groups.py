"""The best threshold for each group: each by itself, or all with the same rate of acceptance.

A rate is the share accepted: of everyone under demographic parity, and of the qualified under equal
opportunity. There is no lottery, so rates are only as equal as whole people and tied scores allow.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gameable.agents.anticipation.forecasts import ExactForecast
from gameable.agents.anticipation.rehearsal import FEWEST_REHEARSED, Rehearsal
from gameable.agents.anticipation.thresholds import Intervals
from gameable.core.arrays import Column, Term, ratio
from gameable.core.errors import InputError
from gameable.core.people.population import People
from gameable.core.rounds.payoffs import amounts, checks_cost, utility
from gameable.core.rules.groups import rule_by_group
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.core.streams import generator

_MOST_REHEARSED, _MOST_ONE_BY_ONE = 20_000, 1_000  # of each group
_STRIDES, _SURVEYS, _REFINEMENTS, _MATCHES = 8, 12, 8, 4  # rehearsals in each phase of a search
_SAME_RATE = 1e-9


class Curve(NamedTuple):
    """What each of some thresholds brings in one group. They rise, and count from the fitted rule's."""

    thresholds: Column
    rates: Column
    utilities: Column


def best_by_group(rehearsal: Rehearsal) -> Rule:
    """The fitted rule with the thresholds that `group_thresholds` asks for."""
    rule, names, codes = rehearsal.fitted, rehearsal.people.source.groups, rehearsal.people.arrivals.group
    assert codes is not None
    if not (isinstance(rule, LinearRule) or rule.steepness):
        raise InputError("This model's score follows no numeric feature, so its threshold cannot be moved.")
    members = [np.flatnonzero(rehearsal.counted & (codes[0] == code)) for code in range(len(names))]
    if rehearsal.responds and not rehearsal.has_closed_form:
        return _with_thresholds(rehearsal, _RehearsedSearch(rehearsal, members).best())
    return _with_thresholds(rehearsal, _swept(ExactForecast(rehearsal), members))


def why_not_by_group(rehearsal: Rehearsal) -> str | None:
    """Why some group's threshold cannot be chosen on these people, or None if all can be."""
    people, names = rehearsal.people, rehearsal.people.source.groups
    if people.arrivals.group is None or len(names) < 2:
        return (
            f"`group_thresholds` needs two or more groups, and there is {'one' if names else 'none'}. "
            "Name a table's column with `group`, or a preset's groups in `groups`."
        )
    for outcome, amount in (("good", rehearsal.good), ("bad", 1 - rehearsal.good)):
        totals = _by_group(rehearsal, amount)
        if not totals.all():
            return (
                f"Group {names[totals.argmin()]!r} has nobody with the {outcome} outcome among those whom "
                "the rule is fitted to, so `group_thresholds` cannot choose its threshold. Merge it with "
                "another group, or use more people."
            )
    return None


def _with_thresholds(rehearsal: Rehearsal, thresholds: Sequence[float]) -> Rule:
    named = zip(rehearsal.people.source.groups, thresholds, strict=True)
    return rule_by_group({name: rehearsal.fitted.raised(threshold) for name, threshold in named})


def _weighted(people: People, values: Term) -> Column:
    return (values * (np.ones((1, people.count)) if people.weight is None else people.weight))[0]


def _by_group(rehearsal: Rehearsal, values: Term) -> Column:
    """The sum over each group's counted people."""
    people = rehearsal.people
    assert people.arrivals.group is not None
    weighted = _weighted(people, values) * rehearsal.counted
    return np.bincount(people.arrivals.group[0], weighted, len(people.source.groups))


def _swept(forecast: ExactForecast, members: Sequence[Column]) -> list[float]:
    """Exactly, where nobody is expected to respond or the response has a closed form."""
    rehearsal = forecast.rehearsal
    rule, people, gains = rehearsal.fitted, rehearsal.people, rehearsal.gains
    score, aim = rule.score_of(people, people.reported)[0], rehearsal.run.parameters.group_thresholds
    reach = forecast.reach(rule, score)
    groups = [(rows, Intervals(score[rows], reach and reach.take(rows))) for rows in members]
    if aim == "free":
        return [intervals.best(gains[rows])[0] for rows, intervals in groups]
    in_rate = _weighted(people, rehearsal.good if aim == "equal_opportunity" else 1.0)
    acceptable = in_rate * ~people.reports_knocked_out[0]
    curves = [
        Curve(
            intervals.middle(intervals.roomy),
            intervals.totals(acceptable[rows])[intervals.roomy] / in_rate[rows].sum(),
            intervals.totals(gains[rows])[intervals.roomy],
        )
        for rows, intervals in groups
    ]
    return _at_equal_rates(curves)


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
    if new.all():  # as is usual, and much quicker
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

    def __init__(self, rehearsal: Rehearsal, members: Sequence[Column]) -> None:
        most = _MOST_ONE_BY_ONE if rehearsal.one_by_one else _MOST_REHEARSED
        chosen, random = np.zeros_like(rehearsal.counted), generator(0, "rehearsal")
        for rows in members:  # a small group keeps all its people
            chosen[random.permutation(rows)[:most]] = True
        self._rehearsal = replace(rehearsal, counted=chosen).sampled(len(chosen)).repeated(FEWEST_REHEARSED)
        self._stands_for = _by_group(rehearsal, 1.0) / _by_group(self._rehearsal, 1.0)
        self._parameters = rehearsal.run.parameters
        self._tried: list[dict[float, tuple[float, float]]] = [{} for _ in members]

    def best(self) -> list[float]:
        self._find_both_ends()
        for _ in range(_SURVEYS):
            self._try([_halving(each, np.abs(np.diff(each.rates)).argmax()) for each in self._curves()])
        free = self._parameters.group_thresholds == "free"
        for step in range(_REFINEMENTS + 2 * _MATCHES * free):
            curves = self._curves()
            best = [each.utilities.argmax() for each in curves] if free else self._nearest(self._best_rate())
            self._try([_halving(each, at - step % 2) for each, at in zip(curves, best, strict=True)])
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
        people, groups = self._rehearsal.people, len(self._tried)
        score = self._rehearsal.fitted.score_of(people, people.reported)
        stride = float(np.ptp(score)) / 10 or 1.0
        for threshold in (score.min() - stride, 0.0):
            self._try([threshold] * groups)
        for growth in range(_STRIDES):
            self._try([score.max() + stride * 3**growth] * groups)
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
        rehearsal, p = self._rehearsal, self._parameters
        final = rehearsal.outcome(_with_thresholds(rehearsal, thresholds))
        good, amount, checks = final.people.expected_outcome, amounts(final.people, p), checks_cost(final)
        lent = final.accepted * (1 if amount is None else amount)
        worth = utility(lent * good, lent * (1 - good), p, 0.0 if checks is None else checks)
        in_rate = good if p.group_thresholds == "equal_opportunity" else 1.0
        rates = ratio(_by_group(rehearsal, in_rate * final.accepted), _by_group(rehearsal, in_rate), 0.0)
        utilities = _by_group(rehearsal, worth) * self._stands_for
        for group, threshold in enumerate(thresholds):
            self._tried[group][threshold] = rates[group], utilities[group]


def _halving(curve: Curve, place: int | np.integer) -> float:
    """The threshold halfway between the one in this place and the next."""
    place = np.clip(place, 0, len(curve.thresholds) - 2)
    return float(curve.thresholds[place : place + 2].mean())
