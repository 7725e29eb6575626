"""What the Institution expects a rule to bring: exactly where that can be had, and else by rehearsal."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gameable.agents.anticipation.rehearsal import Rehearsal, RehearsingCrowd
from gameable.agents.anticipation.thresholds import Intervals, Reach, search_shifts
from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Individual
from gameable.core import counting
from gameable.core.arrays import Column, Gathered, PerFeature, PerPerson, dot, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.moves.position import Position
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.rounds.payoffs import amounts, checks_cost, utility
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule

# Effort is counted, never timed, so that results are the same on every machine.
# Its unit is the work of rehearsing one feature of one person who is free to move.
_EFFORT = 25_000_000
_PER_CALL = 10_000
_PER_CALL_IN_STEPS = 500_000
_WITHIN_LIMITS = 4  # times the work of a free move
_PER_OWN_AGENT = 3_000
_PER_EXPLANATION = 10_000
_SHIFTS = 6, 40  # the fewest and the most halvings of a threshold search
_ROUGH_TRIES = 2

_PROBES = 512  # gaps tried at once
_PER_PROBING = 5_000  # the work of a call, in features of people
_BITS = 45  # of the range below, which gives the widest gap to about 12 digits
_GAP_RANGE = 30.0  # in e-folds either side of a typical score


class TunedRule(NamedTuple):
    """A rule with the best threshold found for it, and the utility and share accepted that are expected."""

    rule: Rule
    utility: float
    accepted: float


class Attempt(NamedTuple):
    """What one rule brings in a rehearsal."""

    utility: float
    accepted: float  # in people, or in the amounts lent to them
    fp: float


class ExactForecast:
    """The best threshold by sort and sweep. It can afford to judge so many directions as `trials` says."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        people = rehearsal.people
        redrawn = rehearsal.responds and people.source.fresh_luck  # then only a person's chance counts
        self.rehearsal = replace(rehearsal, shrinkage=1.0) if redrawn else rehearsal
        self._probe = ReachProbe(RehearsingCrowd(rehearsal, rehearsal.fitted)) if rehearsal.responds else None
        probing = 0 if self._probe is None else people.count + self._probe.effort
        self.trials = _EFFORT // (_PER_CALL + 2 * people.count + probing)

    def reach(self, rule: Rule, score: Column) -> Reach | None:
        """How people with this `score` respond to the rule's weights. None if nobody is expected to."""
        if self._probe is None or rule.linear is None:
            return None
        return self._probe.under(rule.linear.weights.reshape(-1), score)

    def tuned(self, rule: Rule, like: TunedRule | None = None) -> TunedRule:
        linear, rehearsal = rule.linear, self.rehearsal
        assert linear is not None
        score = _scores(linear, rehearsal.people)
        intervals = Intervals(score, self.reach(rule, score))
        threshold, total = intervals.best(rehearsal.gains * rehearsal.counted)
        if isinstance(rule, LinearRule):
            rule = replace(rule, threshold=np.full((1, 1), threshold))
        else:
            rule = rule.shifted(ratio(threshold - linear.threshold, linear.steepness, 0.0).item())
        return TunedRule(rule, total, float((score >= threshold).mean()))

    roughly_tuned = tuned


class RehearsedForecast:
    """The best threshold by trying several, on the mean of `rehearsals` of the same people."""

    def __init__(self, rehearsals: Sequence[Rehearsal]) -> None:
        first = rehearsals[0]
        self._rehearsals, self._parameters = rehearsals, first.run.parameters
        self._people, self._gains = first.people.only(first.counted), first.gains[first.counted]
        self._in_all = float(_lent(self._people, np.ones(self._people.count), self._parameters).sum()) or 1.0
        affordable = _EFFORT // _effort(first)
        self.halvings = int(np.clip(affordable // 16, *_SHIFTS))
        self.trials = affordable // (2 * _ROUGH_TRIES * len(rehearsals))

    def tuned(self, rule: Rule, like: TunedRule | None = None) -> TunedRule:
        """`rule` at its best threshold, which is probably about as strict as that of `like`."""
        linear = rule.linear
        step = float(np.median(self._people.source.schema.magnitude)) / 10
        if linear is not None and (steepness := linear.steepness.item()):
            score = _scores(linear, self._people)
            start = Intervals(score).best(self._gains)[0] if like is None else self._as_strict(linear, like)
            rule = rule.shifted((start - linear.threshold.item()) / steepness)
            step = float(np.subtract(*self._quantile(score, [0.9, 0.1]))) / steepness / 10 or step

        def attempt(shift: float) -> Attempt:
            return self._attempt(rule.shifted(shift))

        tried = search_shifts(attempt, lambda each: each.utility, step, self.halvings, ceiling=self._ceiling)
        most = max(each.utility for each in tried.values())
        tied = [shift for shift, each in tried.items() if each.utility == most]
        # Of shifts that tie, the best is far from where the utility drops.
        shift = middle = (min(tied) + max(tied)) / 2
        if middle not in tried:
            tried[middle] = attempt(middle)
        if tried[middle].utility < most:
            shift = min(tied, key=lambda each: abs(each - middle))
        return self._tuned(rule.shifted(shift), tried[shift])

    def roughly_tuned(self, rule: LinearRule, like: TunedRule) -> TunedRule:
        """In haste, by trying to accept as many people as `like` does."""
        score, threshold = _scores(rule, self._people), self._as_strict(rule, like)
        tried = []
        for _ in range(_ROUGH_TRIES):
            rule = replace(rule, threshold=np.full((1, 1), threshold))
            tried.append(found := self._tuned(rule, self._attempt(rule)))
            threshold += float(np.subtract(*self._quantile(score, [1 - like.accepted, 1 - found.accepted])))
        return max(tried, key=lambda each: each.utility)

    def _as_strict(self, rule: LinearRule, like: TunedRule) -> float:
        """The threshold that leaves people as far to go as `like` does, if as many are to get in."""
        other, movable = like.rule.linear, self._people.source.schema.space.movable
        assert other is not None
        mine = self._quantile(_scores(rule, self._people), 1 - like.accepted)
        theirs = self._quantile(_scores(other, self._people), 1 - like.accepted)
        ease = ratio(np.linalg.norm(rule.weights * movable), np.linalg.norm(other.weights * movable), 1.0)
        return float(mine + (other.threshold.item() - theirs) * ease)

    def _ceiling(self, lenient: Attempt | None, strict: Attempt | None) -> float:
        """The most utility between two attempts, if acceptances and false positives each change one way."""
        if lenient and strict:
            accepted, fp = max(lenient.accepted, strict.accepted), min(lenient.fp, strict.fp)
        elif lenient and lenient.accepted > 0:
            accepted, fp = lenient.accepted, 0
        elif strict and strict.accepted < self._in_all:
            accepted, fp = self._in_all, strict.fp
        else:
            return -np.inf
        return float(utility(accepted - fp, fp, self._parameters))

    def _attempt(self, rule: Rule) -> Attempt:
        found = []
        for each in self._rehearsals:
            # A behaviour may have its own `unit` for a feature.
            stretch = self._people.source.schema.unit / each.people.source.schema.unit
            own: Any = each.fitted
            found.append(_attempt_in(each, rule.in_other_units(stretch) or own.as_strict_as(rule)))
        return Attempt(*np.mean(found, axis=0).tolist())

    def _quantile(self, score: PerPerson, shares: ArrayLike) -> np.ndarray:
        weight = self._people.weight
        return counting.quantile(score, shares, None if weight is None else weight[0])

    def _tuned(self, rule: Rule, found: Attempt) -> TunedRule:
        return TunedRule(rule, found.utility, min(found.accepted / self._in_all, 1.0))


Forecast = ExactForecast | RehearsedForecast


def _scores(rule: LinearRule, people: People) -> Column:
    """The number that each person's threshold is compared with, categories included."""
    own_thresholds = rule.truth(people, people.reported).threshold
    return (dot(rule.weights, people.reported) + rule.threshold - own_thresholds)[0]


def _attempt_in(rehearsal: Rehearsal, rule: Rule) -> Attempt:
    final, counted, p = rehearsal.outcome(rule), rehearsal.counted, rehearsal.run.parameters
    lent, good = _lent(final.people, final.accepted * counted, p), rehearsal.good_after(final.people)
    tp, fp = float((lent * good).sum()), float((lent * (1 - good)).sum())
    checked = checks_cost(final)
    checks = 0.0 if checked is None else counting.total(checked * counted, final.people.weight).item()
    return Attempt(float(utility(tp, fp, p, checks)), tp + fp, fp)


def _lent(people: People, accepted: PerPerson, parameters: Parameters) -> PerPerson:
    amount = amounts(people, parameters)
    return accepted * (1 if amount is None else amount) * (1 if people.weight is None else people.weight)


def _effort(rehearsal: Rehearsal) -> int:
    """The work of playing it once."""
    count, features = rehearsal.people.real.shape[-2:]
    space = rehearsal.people.source.schema.space
    effort = _PER_CALL + count * features
    if space.binding:
        effort *= _WITHIN_LIMITS
        effort += _PER_CALL_IN_STEPS if space.step[space.movable].any() else 0
    if rehearsal.one_by_one:
        effort += count * (_PER_EXPLANATION if rehearsal.fitted.linear is None else _PER_OWN_AGENT)
    return effort


class ReachProbe:
    """Without bounds, only a person's class, group and missing cells decide how far they would go."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        real, space, missing, *_ = crowd.people.position
        self._pattern: PerPerson = np.zeros((), dtype=int)
        if missing is not None:
            missing, pattern = np.unique(missing[0], axis=0, return_inverse=True)
            self._pattern = pattern.reshape(1, -1)
        patterns, features = 1 if missing is None else len(missing), real.shape[-1]
        self._position = Position(np.zeros((patterns, features)), space, missing)
        self._parts = max(_PROBES // patterns, 2)
        self._probings = math.ceil(_BITS / math.log2(self._parts))
        self.effort = self._probings * (_PER_PROBING + self._parts * patterns * features)

    def under(self, weights: PerFeature, score: PerPerson) -> Reach:
        crowd = self._crowd
        gathered = [Gathered(crowd.shape) for _ in Reach._fields]
        probed: dict[tuple[type, int], tuple[PerPerson, PerPerson]] = {}
        for cohort in crowd.actors:
            belief, kind = Belief(cohort.weigh(weights), np.zeros(())), (type(cohort), id(cohort.parameters))
            if kind not in probed:
                probed[kind] = self._probe(cohort, belief, weights)
            widest, rate = (each[cohort.index.values(self._pattern)] for each in probed[kind])
            believed = cohort.index.values(score[None]) + dot(belief.weights - weights, cohort.real)
            margin = belief.raised(cohort.setting("margin")).threshold
            for whole, part in zip(gathered, Reach(believed, widest, rate, margin), strict=True):
                whole.put(cohort.index, part)
        return Reach(*(whole.array[0] for whole in gathered))

    def _probe(self, cohort: Individual, belief: Belief, weights: PerFeature) -> tuple[PerPerson, PerPerson]:
        """By pattern of missing cells, the widest gap that is closed and the true gain per unit of it."""

        def gained(gap: PerPerson) -> PerPerson:
            return dot(weights, belief.best_move(gap, cohort.costs, self._position).fake)

        typical = float(np.abs(weights) @ self._crowd.people.source.schema.magnitude) or 1.0
        low, width = np.full(len(self._position.real), -_GAP_RANGE), 2 * _GAP_RANGE
        ends = typical * np.exp([low, low + width])
        rate, far_rate = gained(ends) / ends
        for _ in range(self._probings):
            width /= self._parts
            closed = gained(typical * np.exp(low + width * np.arange(1, self._parts)[:, None])) > 0
            low = low + width * closed.sum(axis=0)
        return np.where(far_rate > 0, np.inf, typical * np.exp(low) * (rate > 0)), rate
