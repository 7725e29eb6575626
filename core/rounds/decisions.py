"""Who is accepted: by the rule alone, by a lottery around it, or by rank for limited places."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from gameable.core.arrays import Column, PerFeature, PerPerson, Term
from gameable.core.counting import total
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams

Judge = Callable[[People, PerFeature], PerPerson]

_TIED = 1e-9  # of the scores' size: people who aim at one point differ by rounding error alone


@dataclass(frozen=True, eq=False)
class Decision:
    """Who was accepted, as they then stood, and by what."""

    rule: Rule  # in force; with limited places, at the cutoff that filled them
    people: People
    passed: PerPerson  # who would be accepted if no fake were caught
    accepted: PerPerson
    judge: Judge  # how other reports would have been decided
    by_rule: bool = True  # the judge is the rule, and not a draw or a user's own method
    of_the_rule: "Decision | None" = None  # beside an Institution's decision, that of its rule alone

    @cached_property
    def on_merit(self) -> PerPerson:
        """Who would have been accepted on their real features."""
        people = self.people
        if people.honest:
            return self.passed
        verdicts = self.judge(people, people.real)
        # Chance would decide anew if it were asked again, and the honest have had their answer.
        return verdicts if self.by_rule else np.where(people.faking, verdicts, self.passed)

    @property
    def departs(self) -> bool:
        """Whether anyone is judged otherwise than by the rule, on their report or their real features."""
        rule = self.of_the_rule or self
        return not (np.array_equal(self.passed, rule.passed) and np.array_equal(self.on_merit, rule.on_merit))


class Allocation:
    """The rule's own answers in one decision, which an Institution's `classify` passes on or departs from.

    `decide` applies the rule to reports, with any lottery. While `ranking`, it also fills limited places.
    """

    def __init__(self, rule: Rule, decide: Callable[[People], Decision], people: People) -> None:
        self.rule, self._decide, self.decision = rule, decide, decide(people)
        self.asked = self.ranking = False

    def verdicts(self, people: People, features: PerFeature) -> PerPerson:
        """Who passes with these features. It is a copy, which a subclass may change."""
        decision, self.asked = self.decision, True
        if features is decision.people.reported:
            return decision.passed.copy()
        if self.ranking:  # a subclass fills the places by features of its own choice
            self.decision = replace(self._decide(replace(people, fake=features - people.real)), people=people)
            return self.decision.passed.copy()
        if features is decision.people.real:
            return decision.on_merit.copy()
        return decision.judge(people, features)


def decision_by(
    rule: Rule,
    people: People,
    parameters: Parameters,
    streams: Streams,
    draw: tuple[str, int],
    barred: PerPerson | None,
) -> Decision:
    """`draw` names this decision's luck. The places of those who are `barred` go to the next in rank."""
    if not parameters.lottery and parameters.capacity is None:
        accepted = rule.accepts(people, people.reported)
        return Decision(rule, people, accepted, accepted, rule.accepts)
    stage, round_number = draw
    luck: Term = 0.0
    if parameters.lottery:
        luck = parameters.lottery * rule.steepness * streams.normal(f"lottery {stage}", round_number)
    surplus = rule.score_of(people, people.reported) + luck
    allowed = np.broadcast_to(~people.reports_knocked_out, surplus.shape)
    if parameters.capacity is None:
        passed = (surplus >= 0) & allowed
        return Decision(rule, people, passed, passed, partial(_reaches, rule, -luck), by_rule=False)
    eligible = allowed[0] if barred is None else allowed[0] & ~barred[0]
    weight = None if people.weight is None else people.weight[0]
    cutoff = _last_place(surplus[0], eligible, parameters.capacity, weight)
    error = _TIED * (abs(cutoff) + np.abs(surplus[0, :: people.count // 1000 + 1]).mean())
    passed, tied = surplus[0] > cutoff + error, np.flatnonzero(np.abs(surplus[0] - cutoff) <= error)
    tied = streams.generator(f"ties {stage}", round_number).permutation(tied)
    # A row is accepted whole or not at all, and only while there are places for it.
    size = np.ones(len(tied)) if weight is None else weight[tied]
    places = min(parameters.capacity, total(eligible, weight).item()) * (1 + _TIED)
    left = places - total(passed & eligible, weight)
    passed[tied[np.cumsum(size * eligible[tied]) + size * ~eligible[tied] <= left]] = True
    passed &= allowed[0]
    judge = partial(_reaches, rule, cutoff + error - luck)
    return Decision(rule.raised(cutoff), people, passed[None], passed[None], judge, by_rule=False)


def _last_place(surplus: Column, eligible: Column, places: int, weight: Column | None) -> float:
    """The score of whoever takes the last of the places."""
    if not eligible.any():
        return float(surplus.min())
    scores = surplus[eligible]
    if weight is None:
        places = min(places, len(scores))
        return float(np.partition(scores, -places)[-places])
    order = np.argsort(-scores)
    last = int(np.cumsum(weight[eligible][order]).searchsorted(places))
    return float(scores[order[min(last, len(order) - 1)]])


def _reaches(rule: Rule, needed: Term, people: People, features: PerFeature) -> PerPerson:
    return (rule.score_of(people, features) >= needed) & ~people.knocked_out(features)
