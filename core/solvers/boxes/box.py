"""One box of reports: its distance from a person, and a near point in it that obeys the formulas."""

import math

from gameable.core.arrays import Vector
from gameable.core.solvers.boxes.compiled import at_least, at_most, inner
from gameable.core.solvers.boxes.intervals import HOLDS, narrow
from gameable.core.solvers.boxes.records import Axis, Records, Work

ROUNDING = 1e-13  # of a distance
_INSET = 1e-11  # of a value: how far inside a formula's bound a point is put, so that rounding cannot undo it
_HALVINGS, _ROUGH_HALVINGS = 36, 6


@inner
def copy_box(source: Records, target: Records) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner
def cost_of(low: float, high: float, axis: Axis, power: float) -> float:
    """One axis's part in the cost of reaching an interval. A cost is a distance, squared under l2."""
    if axis.weight == 0:
        return 0.0
    distance = max(low - axis.own, axis.own - high, 0.0) * axis.weight
    return distance * distance if power == 2 else distance


@inner
def cost_at(radius: float, power: float) -> float:
    radius *= 1 + ROUNDING
    return radius * radius if power == 2 else radius


@inner
def distance_to(work: Work, box: Records) -> float:
    total = 0.0
    for i in range(len(box)):
        work.costs[i] = cost = cost_of(box[i].low, box[i].high, work.axes[i], work.power)
        total = max(total, cost) if math.isinf(work.power) else total + cost
    return math.sqrt(total) if work.power == 2 else total


@inner
def shrink(work: Work, box: Records, radius: float) -> bool:
    """Cuts a box down to what lies within the radius and obeys the formulas. False if nothing does."""
    power, most = work.power, cost_at(radius, work.power)
    spare = most - cost_at(distance_to(work, box) * (1 - ROUNDING), power)
    if radius < 0 or spare < 0:
        return False
    for i in range(len(box)):
        axis, side = work.axes[i], box[i]
        if axis.weight:
            room = most if math.isinf(power) else spare + work.costs[i]
            room = (math.sqrt(room) if power == 2 else room) / axis.weight
            side.low = max(side.low, at_least(axis.own - room, axis))
            side.high = min(side.high, at_most(axis.own + room, axis))
        if side.low > side.high:
            return False
    return narrow(work.program, work.axes, box) == HOLDS


@inner
def place_point(work: Work, box: Records, radius: float) -> tuple[float, float, int]:
    """Sets `work.point` to the nearest point or, if that breaks a formula, to a near one that does not.

    Returns a lower bound on the distance; the point's distance, which is infinite if it still breaks a
    formula; and the operation that the nearest point breaks.
    """
    nearest, trial = distance_to(work, box), work.trial
    copy_box(box, trial)
    for i in range(len(box)):
        if not work.axes[i].derived:
            trial[i].low = trial[i].high = min(max(work.axes[i].own, box[i].low), box[i].high)
    broken = narrow(work.program, work.axes, trial)
    for i in range(len(box)):
        work.point[i] = trial[i].low
    if broken == HOLDS:
        return nearest, nearest, broken
    # The least radius that the formulas allow leaves little choice. Under a size, it is the answer.
    for _ in range(_HALVINGS if math.isinf(work.power) else _ROUGH_HALVINGS):
        middle = (nearest + radius) / 2
        copy_box(box, trial)
        nearest, radius = (nearest, middle) if shrink(work, trial, middle) else (middle, radius)
    copy_box(box, trial)
    if not (shrink(work, trial, radius * (1 + _INSET) + 20 * _INSET) and _pinned(work, trial)):
        return nearest, math.inf, broken
    for i in range(len(box)):
        work.point[i] = trial[i].low
    return nearest, distance_to(work, trial), broken


@inner
def _pinned(work: Work, box: Records) -> bool:
    """Puts one input after another at its nearest value. False if a formula is then broken."""
    for i in range(len(box)):
        axis, side = work.axes[i], box[i]
        if not axis.derived and side.low < side.high:
            value = min(max(axis.own, side.low), side.high)
            if value != axis.own and not axis.step:
                inset = min(_INSET * (abs(value) + abs(axis.own)), (side.high - side.low) / 2)
                value += inset if value > axis.own else -inset
            side.low = side.high = value
            if narrow(work.program, work.axes, box) != HOLDS:
                return False
    return True


@inner
def halved(work: Work, box: Records, parents: Vector) -> tuple[int, float, float]:
    """The nearer half of the widest of these `parents`, and of the axes that the point had to move along."""
    found, widest = (-1, 0.0, 0.0), -1.0
    for i in range(len(box)):
        axis, low, high = work.axes[i], box[i].low, box[i].high
        matters = parents[i] or work.point[i] != min(max(axis.own, low), high)
        if axis.derived or not (matters and low < high):
            continue
        # A blank that is being filled has no weight.
        width = (high - low) * (axis.weight or 1 / (abs(low) + abs(high)))
        if width > widest:
            middle, widest = low + (high - low) / 2, width
            if axis.own <= middle < high:
                found = i, -math.inf, at_most(middle, axis)
            else:
                found = i, at_least(middle, axis) if middle > low else high, math.inf
    return found
