"""What the Institution expects a rule to bring: exactly where that can be had, and else by rehearsal."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gameable.agents.anticipation.directions import TunedRule, scores_of
from gameable.agents.anticipation.rehearsal import Rehearsal, TuningSample
from gameable.agents.anticipation.thresholds import Attempt, Reach, best_shift, best_threshold
from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Imitator, Individual
from gameable.core import counting
from gameable.core.arrays import Gathered, PerFeature, PerPerson, dot, ratio
from gameable.core.beliefs.belief import Belief
from gameable.core.moves.position import Position
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.rounds.payoffs import amounts, checks_cost, gain, utility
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


def has_closed_form(sample: TuningSample, parameters: Parameters, rule: Rule) -> bool:
    """Whether everyone's acceptance is known in closed form, and no outcome depends on the threshold."""
    if rule.linear is None or not sample.mix.built_in:
        return False
    space = sample.people.source.schema.space
    imitators = (sample.kinds == sample.mix.classes.index(Imitator)).any()
    only_free_fakes = not (space.improvable.any() or space.binding or imitators)
    return not sample.responds or (
        only_free_fakes and sample.people.source.schema.space.plain and parameters.closed_form
    )


def gains(people: People, parameters: Parameters, shrinkage: float = 0.0) -> PerPerson:
    """What is gained if each person's score passes as they stand. A knock-out leaves nothing."""
    worth = gain(_outcomes(people, shrinkage), people, parameters) * ~people.reports_knocked_out
    return (worth if people.weight is None else worth * people.weight)[0]


def _outcomes(people: People, shrinkage: float) -> PerPerson:
    """Each person's outcome, moved by `shrinkage` towards their chance. An unknown one is that chance."""
    if not shrinkage:
        return people.expected_outcome
    return (1 - shrinkage) * people.expected_outcome + shrinkage * people.chance


class ExactForecast:
    """The best threshold by sort and sweep."""

    def __init__(self, sample: TuningSample, run: Crowd, rule: Rule, shrinkage: float = 0.0) -> None:
        self._people = people = sample.people
        redrawn = sample.responds and people.source.fresh_luck
        self._gain = gains(people, run.parameters, 1.0 if redrawn else shrinkage) * sample.counted
        self._reaches = ReachProbe(Rehearsal(sample, run).crowd(rule)) if sample.responds else None
        probing = 0 if self._reaches is None else people.count + self._reaches.effort
        self.trials = _EFFORT // (_PER_CALL + 2 * people.count + probing)

    def tuned(self, rule: Rule, like: TunedRule | None = None) -> TunedRule:
        linear = rule.linear
        assert linear is not None
        score = scores_of(linear, self._people)
        reach = None if self._reaches is None else self._reaches.under(linear.weights.reshape(-1), score)
        threshold, total = best_threshold(score, self._gain, reach)
        if isinstance(rule, LinearRule):
            rule = replace(rule, threshold=np.full((1, 1), threshold))
        else:
            rule = rule.shifted(ratio(threshold - linear.threshold, linear.steepness, 0.0).item())
        return TunedRule(rule, total, float((score >= threshold).mean()))

    roughly_tuned = tuned


class RehearsedForecast:
    """The best threshold by trying several on the sample."""

    def __init__(self, sample: TuningSample, run: Crowd, rule: Rule, shrinkage: float = 0.0) -> None:
        self._rehearsal, self._parameters = Rehearsal(sample, run), run.parameters
        self._shrinkage, self._good_before = shrinkage, _outcomes(sample.people, shrinkage)
        self._people = sample.people.only(np.flatnonzero(sample.counted))
        self._gain = gains(self._people, run.parameters, shrinkage)
        self._in_all = float(self._lent(self._people, np.ones(self._people.count)).sum()) or 1.0
        affordable = _EFFORT // _effort(sample, rule)
        self.halvings = int(np.clip(affordable // 16, *_SHIFTS))
        self.trials = affordable // (2 * _ROUGH_TRIES)

    def tuned(self, rule: Rule, like: TunedRule | None = None) -> TunedRule:
        linear = rule.linear
        step = float(np.median(self._people.source.schema.magnitude)) / 10
        if linear is not None and (steepness := linear.steepness.item()):
            score = scores_of(linear, self._people)
            start = best_threshold(score, self._gain)[0] if like is None else self._as_strict(linear, like)
            rule = rule.shifted((start - linear.threshold.item()) / steepness)
            step = float(np.subtract(*self._quantile(score, [0.9, 0.1]))) / steepness / 10 or step
        shift, found = best_shift(
            lambda by: self.attempt(rule.shifted(by)), step, self.halvings, self._in_all, self._worth
        )
        return self._tuned(rule.shifted(shift), found)

    def roughly_tuned(self, rule: LinearRule, like: TunedRule) -> TunedRule:
        """Try to accept as many people as `like` does."""
        score, threshold = scores_of(rule, self._people), self._as_strict(rule, like)
        tried = []
        for _ in range(_ROUGH_TRIES):
            rule = replace(rule, threshold=np.full((1, 1), threshold))
            tried.append(found := self._tuned(rule, self.attempt(rule)))
            threshold += float(np.subtract(*self._quantile(score, [1 - like.accepted, 1 - found.accepted])))
        return max(tried, key=lambda each: each.utility)

    def _as_strict(self, rule: LinearRule, like: TunedRule) -> float:
        """The threshold that leaves people as far to go as `like` does, if as many are to get in."""
        other, movable = like.rule.linear, self._people.source.schema.space.movable
        assert other is not None
        mine, theirs = (
            self._quantile(scores_of(each, self._people), 1 - like.accepted) for each in (rule, other)
        )
        ease = ratio(np.linalg.norm(rule.weights * movable), np.linalg.norm(other.weights * movable), 1.0)
        return float(mine + (other.threshold.item() - theirs) * ease)

    def attempt(self, rule: Rule) -> Attempt:
        """What one rehearsal of this very rule brings."""
        final, counted = self._rehearsal.outcome(rule), self._rehearsal.sample.counted
        lent, good = self._lent(final.people, final.accepted * counted), self._good(final.people)
        checked = checks_cost(final)
        tp, fp = (float((lent * each).sum()) for each in (good, 1 - good))
        checks = 0.0 if checked is None else counting.total(checked * counted, final.people.weight).item()
        return Attempt(float(utility(tp, fp, self._parameters, checks)), tp + fp, fp)

    def _lent(self, people: People, accepted: PerPerson) -> PerPerson:
        amount = amounts(people, self._parameters)
        return accepted * (1 if amount is None else amount) * (1 if people.weight is None else people.weight)

    def _quantile(self, score: PerPerson, shares: ArrayLike) -> np.ndarray:
        weight = self._people.weight
        return counting.quantile(score, shares, None if weight is None else weight[0])

    def _good(self, people: People) -> PerPerson:
        """The outcomes after a rehearsal. A chance is slow to ask for, and changes only by improving."""
        if not self._shrinkage and people.arrivals.known is None:
            return _outcomes(people, 0.0)
        good = self._good_before.copy()
        improved = np.flatnonzero((people.real != self._rehearsal.sample.people.real).any(axis=-1))
        if improved.size:
            good[:, improved] = _outcomes(people.only(improved), self._shrinkage)
        return good

    def _worth(self, tp: float, fp: float) -> float:
        return float(utility(tp, fp, self._parameters))

    def _tuned(self, rule: Rule, found: Attempt) -> TunedRule:
        return TunedRule(rule, found.utility, min(found.accepted / self._in_all, 1.0))


class MeanForecast(RehearsedForecast):
    """The mean of a rehearsal under each behaviour. `runs` hold the same people, and have made their fit."""

    def __init__(
        self, samples: Sequence[TuningSample], runs: Sequence[Crowd], rule: Rule, shrinkage: float
    ) -> None:
        super().__init__(samples[0], runs[0], rule, shrinkage)
        pairs = zip(samples[1:], runs[1:], strict=True)
        self._others = [(run, RehearsedForecast(sample, run, rule, shrinkage)) for sample, run in pairs]
        self.trials //= len(runs)

    def attempt(self, rule: Rule) -> Attempt:
        others = [each.attempt(self._in_coordinates_of(run, rule)) for run, each in self._others]
        return Attempt(*np.mean([super().attempt(rule), *others], axis=0).tolist())

    def _in_coordinates_of(self, run: Crowd, rule: Any) -> Rule:
        """A behaviour may have its own `unit` for a feature."""
        units = run.people.source.schema.unit / self._people.source.schema.unit
        if (units == 1).all():
            return rule
        if isinstance(rule, LinearRule):
            return replace(rule, weights=rule.weights * units)
        own: Any = run.institution.learned
        return own.as_strict_as(rule)


def slow_people(sample: TuningSample, rule: Rule) -> bool:
    """Whether people are explained to, or played, one by one."""
    return rule.linear is None or not all(each.vectorized for each in sample.mix.classes)


def _effort(sample: TuningSample, rule: Rule) -> int:
    """The work of one rehearsal."""
    count, features = sample.people.real.shape[-2:]
    space = sample.people.source.schema.space
    effort = _PER_CALL + count * features
    if space.binding:
        effort = effort * _WITHIN_LIMITS + _PER_CALL_IN_STEPS * bool(space.step[space.movable].any())
    if slow_people(sample, rule):
        effort += count * (_PER_EXPLANATION if rule.linear is None else _PER_OWN_AGENT)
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
