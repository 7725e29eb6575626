"""Whether two tables show a response: a step at the cutoff, and people who have arrived above it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from gameable.batch.intervals import Estimate
from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.arrivals import Arrivals, find_arrivals
from gameable.batch.monitoring.crossing import UNKNOWN, Crossing, crossing_within, find_crossing
from gameable.batch.monitoring.scores import LEVEL, Scores
from gameable.batch.monitoring.step import Step, find_step, peak_p_value
from gameable.core.rules.rule import Rule

_STEP_DOWN = -3.0  # standard errors
_SHARE_FOR_ARRIVALS = 0.5  # of the level, which leaves room for drift that the regression does not describe
_SHARE_FOR_A_PEAK = 0.002  # of the level; a pile as wide as all accepted scores is a very large response
_CLEARLY = 0.005  # a p-value, below which the hole and the pile do not balance


class _Count(NamedTuple):
    crossed: Estimate
    selection: bool
    crossing: Crossing | None = None


@dataclass(frozen=True, eq=False)
class Response:
    scores: Scores
    step: Step
    alarm: bool | None = None
    p_value: float = math.nan  # the larger of the step's and the arrivals'
    arrivals: Arrivals | None = None  # looked for only if there is a step
    span: tuple[float, float] | None = None  # of the hole and the pile, if that is given

    @property
    def crossed(self) -> Estimate:
        return self._count.crossed

    @property
    def selection(self) -> bool:
        """Whether rows have come or gone in a way that no response explains."""
        return self._count.selection

    @property
    def crossing(self) -> Crossing | None:
        """None unless the hole and the pile balance."""
        return self._count.crossing

    @cached_property
    def _count(self) -> _Count:
        scores, arrivals, alarm = self.scores, self.arrivals, self.alarm
        if alarm is None:
            return _Count(UNKNOWN, False)
        crossing = find_crossing(scores) if self.span is None else crossing_within(scores, self.span)
        each = scores.later.applicants_per_row
        balanced = crossing.count.times(each).crossed(alarm=alarm) if crossing else UNKNOWN
        if arrivals is None:
            return _Count(balanced, self.step.z < _STEP_DOWN, crossing)
        if not alarm:
            return _Count(balanced, True)
        arrived, conserved = arrivals.counted()
        best = piled = arrived.crossed(alarm=True)
        if arrived.rows < 2 * arrived.error and balanced.low > piled.high:
            return _Count(balanced, False, crossing)  # a pile over all the accepted shows only by its hole
        if conserved and crossing:
            conserved = chdtrc(max(crossing.freedom, 1), crossing.misfit / scores.roughness) > _CLEARLY
            # A wide pile passes for drift, or is measured poorly, unless the hole is used too.
            sharper = crossing.count.error * each < arrived.error and balanced.value < piled.value
            if conserved and (self.step.bunched or balanced.low > piled.high or sharper):
                best = balanced
        # Neither count is always right, so the interval spans both of theirs.
        low, high = float(np.fmin(piled.low, balanced.low)), float(np.fmax(piled.high, balanced.high))
        return _Count(Estimate(best.value, low, high), not conserved, crossing if conserved else None)


def find_response(
    earlier: Scored,
    later: Scored,
    rule: Rule | None,
    level: float = LEVEL,
    span: tuple[float, float] | None = None,
) -> Response:
    """`rule` is the one that scored both tables, if one did."""
    scores = Scores.weighted(earlier, later)
    step = find_step(scores)
    if step.obstacle:
        return Response(scores, step)
    if step.p_value >= level:
        return Response(scores, step, False, step.p_value, None, span)
    arrivals = find_arrivals(earlier, later, rule)
    arrived = min(1.0, arrivals.p_value() / _SHARE_FOR_ARRIVALS, peak_p_value(scores) / _SHARE_FOR_A_PEAK)
    p_value = max(step.p_value, arrived)
    return Response(scores, step, p_value < level, p_value, arrivals, span)
