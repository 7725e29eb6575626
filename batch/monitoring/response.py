"""Whether two tables show a response: a step at the cutoff, and people who have arrived above it."""

import math
from dataclasses import dataclass

from scipy.special import chdtrc

from gameable.batch.intervals import UNKNOWN, Estimate
from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.arrivals import Arrivals
from gameable.batch.monitoring.crossing import Crossing, find_crossing
from gameable.batch.monitoring.scores import LEVEL, Scores, Tally
from gameable.batch.monitoring.step import Step, find_step, peak_p_value

_STEP_DOWN = -3.0  # standard errors
_SHARE_FOR_ARRIVALS = 0.5  # of the level, which leaves room for drift that the regression does not describe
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
    earlier: Scored, later: Scored, level: float = LEVEL, span: tuple[float, float] | None = None
) -> Response:
    """For a part of the tables, `span` is that of the hole and the pile in the whole."""
    scores = Scores(*(Tally.sorted(each.score, each.people.weight) for each in (earlier, later)))
    step = find_step(scores)
    if step.obstacle:
        return Response(scores, step)
    crossing = find_crossing(scores, span)
    ceiling = crossing.count.crossed(alarm=False) if crossing else UNKNOWN
    if step.p_value >= level:
        return Response(scores, step, False, step.p_value, ceiling, step.z < _STEP_DOWN, crossing)
    arrivals = Arrivals(earlier, later)
    arrived = min(1.0, arrivals.p_value() / _SHARE_FOR_ARRIVALS, peak_p_value(scores) / _SHARE_FOR_A_PEAK)
    p_value = max(step.p_value, arrived)
    if p_value >= level:
        return Response(scores, step, False, p_value, ceiling, selection=True)
    crossed, conserved = _crossed(arrivals, crossing, scores.roughness, bunched=step.bunched)
    return Response(scores, step, True, p_value, crossed, not conserved, crossing if conserved else None)


def _crossed(
    arrivals: Arrivals, crossing: Crossing | None, roughness: float, *, bunched: bool
) -> tuple[Estimate, bool]:
    """How many crossed, and whether as many are missing below the cutoff.

    They are counted twice: from the pile alone, and from the hole and the pile in balance.
    """
    arrived, conserved = arrivals.counted()
    best = piled = arrived.crossed(alarm=True)
    if crossing is None:
        return piled, conserved
    balanced = crossing.count.crossed(alarm=True)
    if arrived.value < 2 * arrived.error and balanced.low > piled.high:
        return balanced, True  # a pile over all the accepted shows only by its hole
    conserved = conserved and chdtrc(crossing.freedom, crossing.misfit / roughness) > _CLEARLY
    # A wide pile passes for drift, or is measured poorly, unless the hole is used too.
    sharper = crossing.count.error < arrived.error and balanced.value < piled.value
    if conserved and (bunched or balanced.low > piled.high or sharper):
        best = balanced
    # Neither count is always right, so the interval spans both of theirs.
    return Estimate(best.value, min(piled.low, balanced.low), max(piled.high, balanced.high)), conserved
