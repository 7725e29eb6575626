"""One box of reports: its distance from a person, and a near point in it that obeys the formulas."""

import math
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Matrix, Vector
from gameable.core.solvers.boxes.compiled import at_least, at_most, inner
from gameable.core.solvers.boxes.intervals import HOLDS, Person, Program, narrow
from gameable.core.solvers.boxes.leaves import cost_of

ROUNDING = 1e-13  # of a distance
_INSET = 1e-11  # of a value: how far inside a formula's bound a point is put, so that rounding cannot undo it
_HALVINGS, _ROUGH_HALVINGS = 36, 6
# All that a person can report, two boxes for trials, and the bottom of the search's stack.
# As NumPy integers, so that Numba does not compile a function anew for each.
WHOLE, _TRIAL, _POINT, START = (np.int64(each) for each in range(4))


class Boxes(NamedTuple):
    """One thread's room for boxes, a row each."""

    lows: Matrix
    highs: Matrix
    point: Vector
    costs: Vector  # by axis, of the box whose distance was measured last
    results: Matrix  # for `narrow`


@inner
def copy_box(boxes: Boxes, source: int, target: int) -> None:
    for axis in range(len(boxes.point)):
        boxes.lows[target, axis] = boxes.lows[source, axis]
        boxes.highs[target, axis] = boxes.highs[source, axis]


@inner
def cost_at(radius: float, power: float) -> float:
    radius *= 1 + ROUNDING
    return radius * radius if power == 2 else radius


@inner
def distance_to(person: Person, low: Vector, high: Vector, power: float, costs: Vector) -> float:
    total = 0.0
    for axis in range(len(low)):
        costs[axis] = cost_of(low[axis], high[axis], axis, person, power)
        total = max(total, costs[axis]) if math.isinf(power) else total + costs[axis]
    return math.sqrt(total) if power == 2 else total


@inner
def shrink(program: Program, person: Person, boxes: Boxes, box: int, radius: float, power: float) -> bool:
    """Cuts a box down to what lies within the radius and obeys the formulas. False if nothing does."""
    low, high = boxes.lows[box], boxes.highs[box]
    spent = distance_to(person, low, high, power, boxes.costs) * (1 - ROUNDING)
    spare = cost_at(radius, power) - cost_at(spent, power)
    if radius < 0 or spare < 0:
        return False
    for axis in range(len(low)):
        if person.weight[axis]:
            own, step = person.own[axis], person.step[axis]
            room = cost_at(radius, power) if math.isinf(power) else spare + boxes.costs[axis]
            room = (math.sqrt(room) if power == 2 else room) / person.weight[axis]
            low[axis] = max(low[axis], at_least(own - room, own, step))
            high[axis] = min(high[axis], at_most(own + room, own, step))
        if low[axis] > high[axis]:
            return False
    return narrow(program, person, low, high, boxes.results) == HOLDS


@inner
def place_point(
    program: Program, person: Person, boxes: Boxes, box: int, radius: float, power: float
) -> tuple[float, int, bool]:
    """Sets `boxes.point` to the nearest point or, if that breaks a formula, to a near one that does not.

    Returns a lower bound on the distance, the operation that the nearest point breaks, and whether the point
    obeys the formulas.
    """
    nearest = distance_to(person, boxes.lows[box], boxes.highs[box], power, boxes.costs)
    low, high = boxes.lows[_POINT], boxes.highs[_POINT]
    copy_box(boxes, box, _POINT)
    for axis in range(len(low)):
        if not person.derived[axis]:
            low[axis] = high[axis] = min(max(person.own[axis], low[axis]), high[axis])
    broken = narrow(program, person, low, high, boxes.results)
    for axis in range(len(low)):
        boxes.point[axis] = low[axis]
    if broken == HOLDS:
        return nearest, broken, True
    # The least radius that the formulas allow leaves little choice. Under a size, it is the answer.
    for _ in range(_HALVINGS if math.isinf(power) else _ROUGH_HALVINGS):
        middle = (nearest + radius) / 2
        copy_box(boxes, box, _TRIAL)
        if shrink(program, person, boxes, _TRIAL, middle, power):
            radius = middle
        else:
            nearest = middle
    copy_box(boxes, box, _TRIAL)
    obeys = shrink(program, person, boxes, _TRIAL, radius * (1 + _INSET) + 20 * _INSET, power)
    low, high = boxes.lows[_TRIAL], boxes.highs[_TRIAL]
    for axis in range(len(low)):
        if obeys and not person.derived[axis] and low[axis] < high[axis]:
            own = person.own[axis]
            value = min(max(own, low[axis]), high[axis])
            if value != own and not person.step[axis]:
                inset = min(_INSET * (abs(value) + abs(own)), (high[axis] - low[axis]) / 2)
                value += inset if value > own else -inset
            low[axis] = high[axis] = value
            obeys = narrow(program, person, low, high, boxes.results) == HOLDS
    for axis in range(len(low) if obeys else 0):
        boxes.point[axis] = low[axis]
    return nearest, broken, obeys


@inner
def halved(parents: Vector, person: Person, boxes: Boxes, box: int) -> tuple[int, float, float]:
    """The nearer half of the widest of these `parents`, and of the axes that the point had to move along."""
    found, widest = (-1, 0.0, 0.0), -1.0
    for axis in range(len(parents)):
        low, high, own = boxes.lows[box, axis], boxes.highs[box, axis], person.own[axis]
        matters = parents[axis] or boxes.point[axis] != min(max(own, low), high)
        if person.derived[axis] or not (matters and low < high):
            continue
        # A blank that is being filled has no weight.
        width = (high - low) * (person.weight[axis] or 1 / (abs(low) + abs(high)))
        if width > widest:
            middle, step, widest = low + (high - low) / 2, person.step[axis], width
            if own <= middle < high:
                found = axis, -math.inf, at_most(middle, own, step)
            else:
                found = axis, at_least(middle, own, step) if middle > low else high, math.inf
    return found
