"""Whether two tables show a response: a step at the cutoff, and people who have arrived above it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from gameable.batch.intervals import Estimate
from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.arrivals import find_arrivals
from gameable.batch.monitoring.crossing import UNKNOWN, Crossing, Excess, crossing_within, find_crossing
from gameable.batch.monitoring.scores import LEVEL, Scores
from gameable.batch.monitoring.step import Step, find_step, peak_p_value
from gameable.core.rules.rule import Rule

_STEP_DOWN = -3.0  # standard errors
_SHARE_FOR_A_PEAK = 0.002  # of the level; a pile as wide as all accepted scores is a very large response
_CLEARLY = 0.005  # a p-value, below which the hole and the pile do not balance


@dataclass(frozen=True, eq=False)
class Response:
    scores: Scores
    step: Step
    alarm: bool | None = None
    p_value: float = math.nan  # the larger of the step's and the arrivals'
    crossed: Estimate = UNKNOWN
    selection: bool = False  # whether rows have come or gone in a way that no response explains
    crossing: Crossing | None = None  # None unless the hole and the pile balance


def find_response(
    earlier: Scored,
    later: Scored,
    rule: Rule | None,
    level: float = LEVEL,
    span: tuple[float, float] | None = None,
) -> Response:
    """`rule` is the one that scored both tables, if one did. `span` fixes the hole and the pile."""
    scores = Scores.weighted(earlier, later)
    step = find_step(scores)
    if step.obstacle:
        return Response(scores, step)
    crossing = find_crossing(scores) if span is None else crossing_within(scores, span)
    balanced = crossing and crossing.count.times(scores.later.applicants_per_row)
    if step.p_value >= level:
        crossed = balanced.crossed(alarm=False) if balanced else UNKNOWN
        return Response(scores, step, False, step.p_value, crossed, step.z < _STEP_DOWN, crossing)
    arrivals = find_arrivals(earlier, later, rule)
    p_value = max(step.p_value, min(arrivals.p_value, peak_p_value(scores) / _SHARE_FOR_A_PEAK))
    alarm = p_value < level
    piled = crossing and arrivals.excess_below(crossing.span[1])
    if (
        alarm
        and crossing
        and balanced
        and balanced.rows >= 1
        and not _unbalanced(scores, crossing, balanced, piled)
    ):
        return Response(scores, step, True, p_value, balanced.crossed(alarm=True), False, crossing)
    excess = piled or balanced
    crossed = excess.crossed(alarm=alarm) if excess else UNKNOWN
    if alarm and not (
        excess and excess.rows > 2 * excess.error
    ):  # a small pile, lost in a wide range of scores
        least = arrivals.clearest_excess().crossed(alarm=True)
        crossed = Estimate(
            float(np.fmax(least.value, crossed.value)), least.low, float(np.fmax(least.high, crossed.high))
        )
    return Response(scores, step, alarm, p_value, crossed, not alarm or crossing is not None)


def _unbalanced(scores: Scores, crossing: Crossing, balanced: Excess, piled: Excess | None) -> bool:
    """Whether the pile alone gives another count than the pile and the hole together, or drift fits ill."""
    if piled and abs(balanced.rows - piled.rows) > 2 * piled.error + 0.1 * piled.rows:
        return True
    return bool(chdtrc(max(crossing.freedom, 1), crossing.misfit / scores.roughness) < _CLEARLY)
