"""What the Institution expects a rule to bring: exactly where that can be had, and else by rehearsal."""

from dataclasses import replace

import numpy as np

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Imitator
from gameable.agents.reaches import Reaches
from gameable.agents.rehearsal import Audience, Rehearsal
from gameable.core.arrays import Array, ratio
from gameable.core.metrics import utility
from gameable.core.parameters import Parameters
from gameable.core.population import People
from gameable.core.rule_search.direction_search import Tuned
from gameable.core.rule_search.directions import scores_of
from gameable.core.rule_search.threshold_search import Yield, best_shift
from gameable.core.rule_search.threshold_sweep import best_threshold
from gameable.core.rules import LinearRule, Rule

# Effort is counted, never timed, so that results are the same on every machine.
# Its unit is the work of rehearsing one feature of one person who is free to move.
_EFFORT = 25_000_000
_PER_CALL = 10_000
_PER_CALL_IN_STEPS = 500_000
_WITHIN_LIMITS = 4  # times the work of a free move
_PER_OWN_AGENT = 3_000
_PER_EXPLANATION = 10_000
_SHIFTS = 6, 40  # the fewest and the most halvings of a threshold search
_GLANCES = 2


def sweep_is_exact(audience: Audience, parameters: Parameters, rule: Rule) -> bool:
    """Whether everyone's acceptance is known in closed form, and no outcome depends on the threshold."""
    if rule.linear is None or not audience.cast.built_in:
        return False
    limits = audience.people.source.schema.limits
    return not audience.responds or not (
        limits.improvable.any()
        or limits.binding
        or (parameters.enforce and parameters.detection > 0)
        or any(each.feedback_noise for each in parameters.variants())
        or (audience.kinds == audience.cast.classes.index(Imitator)).any()
    )


def gains(people: People, parameters: Parameters, *, redrawn: bool = False) -> Array:
    """What accepting each person is worth. Outcomes that will be `redrawn` count at their chance."""
    good = people.source.chance(people.real, people.arrivals.rows) if redrawn else people.qualified
    return (parameters.tp_gain + parameters.fp_loss) * good[0].astype(float) - parameters.fp_loss


class SweptForecast:
    """The best threshold by sort and sweep. Everyone in the audience counts."""

    def __init__(self, audience: Audience, run: Crowd, rule: Rule) -> None:
        self._people = people = audience.people
        self._gain = gains(people, run.parameters, redrawn=audience.responds and people.source.fresh_luck)
        self._reaches = Reaches(Rehearsal(audience, run).crowd(rule)) if audience.responds else None
        probing = 0 if self._reaches is None else people.count + self._reaches.effort
        self.trials = _EFFORT // (_PER_CALL + 2 * people.count + probing)

    def tuned(self, rule: Rule, like: Tuned | None = None) -> Tuned:
        linear = rule.linear
        assert linear is not None
        score = scores_of(linear, self._people)
        reach = None if self._reaches is None else self._reaches.under(linear.weights.reshape(-1), score)
        threshold, total = best_threshold(score, self._gain, reach)
        if isinstance(rule, LinearRule):
            rule = replace(rule, threshold=np.full((1, 1), threshold))
        else:
            rule = rule.shifted(ratio(threshold - linear.threshold, linear.steepness, 0.0).item())
        return Tuned(rule, total, float((score >= threshold).mean()))

    glance = tuned


class RehearsedForecast:
    """The best threshold by trying several on the audience."""

    def __init__(self, audience: Audience, run: Crowd, rule: Rule) -> None:
        self._rehearsal, self._parameters = Rehearsal(audience, run), run.parameters
        self._people = audience.people.only(np.flatnonzero(audience.counted))
        self._gain = gains(self._people, run.parameters)
        affordable = _EFFORT // _effort(audience, rule)
        self._halvings = int(np.clip(affordable // 16, *_SHIFTS))
        self.trials = affordable // (2 * _GLANCES)

    def tuned(self, rule: Rule, like: Tuned | None = None) -> Tuned:
        linear = rule.linear
        step = float(np.median(self._people.source.schema.magnitude)) / 10
        if linear is not None and (steepness := linear.steepness.item()):
            score = scores_of(linear, self._people)
            start = best_threshold(score, self._gain)[0] if like is None else self._as_strict(linear, like)
            rule = rule.shifted((start - linear.threshold.item()) / steepness)
            step = float(np.subtract(*np.quantile(score, [0.9, 0.1]))) / steepness / 10 or step
        shift, found = best_shift(
            lambda by: self._yield(rule.shifted(by)), step, self._halvings, self._people.count, self._worth
        )
        return self._tuned(rule.shifted(shift), found)

    def glance(self, rule: LinearRule, like: Tuned) -> Tuned:
        """Try to accept as many people as `like` does."""
        score, threshold = scores_of(rule, self._people), self._as_strict(rule, like)
        tried = []
        for _ in range(_GLANCES):
            rule = replace(rule, threshold=np.full((1, 1), threshold))
            tried.append(found := self._tuned(rule, self._yield(rule)))
            threshold += float(np.subtract(*np.quantile(score, [1 - like.accepted, 1 - found.accepted])))
        return max(tried, key=lambda each: each.utility)

    def _as_strict(self, rule: LinearRule, like: Tuned) -> float:
        """The threshold that leaves people as far to go as `like` does, if as many are to get in."""
        other, movable = like.rule.linear, self._people.source.schema.limits.movable
        assert other is not None
        mine, theirs = (
            np.quantile(scores_of(each, self._people), 1 - like.accepted) for each in (rule, other)
        )
        ease = ratio(np.linalg.norm(rule.weights * movable), np.linalg.norm(other.weights * movable), 1.0)
        return float(mine + (other.threshold.item() - theirs) * ease)

    def _yield(self, rule: Rule) -> Yield:
        accepted, qualified = self._rehearsal.outcome(rule)
        tp, fp = int((accepted & qualified).sum()), int((accepted & ~qualified).sum())
        return Yield(self._worth(tp, fp), tp + fp, fp)

    def _worth(self, tp: int, fp: int) -> float:
        return utility(np.array(tp), np.array(fp), self._parameters).item()

    def _tuned(self, rule: Rule, found: Yield) -> Tuned:
        return Tuned(rule, found.utility, found.accepted / self._people.count)


def slow_people(audience: Audience, rule: Rule) -> bool:
    """Whether people are explained to, or played, one by one."""
    return rule.linear is None or not all(each.vectorized for each in audience.cast.classes)


def _effort(audience: Audience, rule: Rule) -> int:
    """The work of one rehearsal."""
    count, features = audience.people.real.shape[-2:]
    limits = audience.people.source.schema.limits
    effort = _PER_CALL + count * features
    if limits.binding:
        effort = effort * _WITHIN_LIMITS + _PER_CALL_IN_STEPS * bool(limits.step[limits.movable].any())
    if slow_people(audience, rule):
        effort += count * (_PER_EXPLANATION if rule.linear is None else _PER_OWN_AGENT)
    return effort
