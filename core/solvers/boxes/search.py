"""Branch and bound over boxes, for one person after another.

A box's nearest point bounds the distance from below. Each tree's best leaf that meets the box, within the
shortest distance so far, bounds the sum from above. Small radii are searched first, as they hold few leaves.
"""

import math
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.solvers.boxes.box import (
    ROUNDING,
    START,
    WHOLE,
    Boxes,
    copy_box,
    cost_at,
    distance_to,
    halved,
    place_point,
    shrink,
)
from gameable.core.solvers.boxes.compiled import above, below, compiled, inner
from gameable.core.solvers.boxes.intervals import HOLDS, Person, Program
from gameable.core.solvers.boxes.leaves import NO_ROOM, Cuts, Leaves, Trees, list_leaves
from gameable.core.solvers.boxes.projections import Cells, number_cells, trim

_GROWTH = 1.6
_EASY = 2  # nodes of one radius, after which the tighter bound pays
_RESOLUTION = 1e-7  # of the first radius: distances that differ by less are the same
# Along a curved bound, a point is the nearest if no other can be nearer by this share.
_CURVE_SHARE = 1e-4
_SUM_ERROR = 1e-11


class Problem(NamedTuple):
    """What is asked. Matrices have a row for each person; the first five make a `Person`."""

    own: Matrix
    weight: Matrix
    step: Vector
    derived: Vector
    computed: Matrix
    low: Matrix
    high: Matrix
    axis_of: Matrix  # of each numeric input that may change, else -1. The last is always -1
    columns: Matrix
    needed: Column  # the least sum that is accepted
    most: Column  # the largest distance
    first_radius: float
    enough: float  # the search may stop at any point that is no farther
    power: float  # 1, 2 or infinity
    nodes: int


class Answers(NamedTuple):
    points: Matrix
    distance: Column  # infinite where no point was found
    at_least: Column


class Live(NamedTuple):
    """The leaves that are still open to each box on the stack, in the order of their trees."""

    leaves: Column
    spans: Matrix  # by box: where its list is read from, its length, and where it is written
    settled: Column  # by box: the sum of the trees that have one leaf left
    ends: Column  # for the latest box, where each tree's leaves end
    values: Matrix  # and that tree's best value, and its value at the point


@compiled
def search(
    trees: Trees,
    cuts: Cuts,
    program: Program,
    problem: Problem,
    leaves: Leaves,
    boxes: Boxes,
    live: Live,
    cells: Cells,
    out: Answers,
) -> None:
    """Fills in `out`. A radius that was searched to the end is a lower bound for the next ones."""
    power, low, high = problem.power, boxes.lows[START], boxes.highs[START]
    for row in range(len(problem.needed)):
        person = Person(
            problem.own[row], problem.weight[row], problem.step, problem.derived, problem.computed[row]
        )
        axis_of, columns, farthest = problem.axis_of[row], problem.columns[row], 0.0
        for axis in range(len(low)):
            least, greatest = problem.low[row, axis], problem.high[row, axis]
            boxes.lows[WHOLE, axis], boxes.highs[WHOLE, axis] = least, greatest
            if person.weight[axis]:
                farthest += max(person.own[axis] - least, greatest - person.own[axis]) * person.weight[axis]
        most, radius = min(problem.most[row], farthest), max(problem.first_radius, problem.enough)
        nodes, finished, listed = problem.nodes, True, 0
        out.distance[row], out.at_least[row] = math.inf, 0.0
        while True:
            radius, before = min(radius, most), listed
            # Past a radius that was too hard, any way in will do, and a wider one has more of them.
            patience = nodes if radius == most else nodes // 2 if finished else problem.nodes // 16
            finished = True
            copy_box(boxes, WHOLE, START)
            if shrink(program, person, boxes, START, radius, power):
                most_cost = cost_at(radius, power)
                listed, settled = list_leaves(
                    trees, cuts, axis_of, columns, person, low, high, power, most_cost, leaves
                )
                if listed == NO_ROOM:
                    break
                for leaf in range(listed):
                    live.leaves[leaf] = leaf
                live.spans[START, 0], live.spans[START, 1], live.spans[START, 2] = 0, listed, 0
                live.settled[START] = settled
                used, finished = _branch(
                    program, problem, row, person, radius, nodes, patience, leaves, boxes, live, cells, out
                )
                nodes = max(nodes - used, problem.nodes // 4)
            last = out.distance[row] < math.inf or radius == most
            if finished:
                out.at_least[row] = out.distance[row] if last else radius
            if last:
                break
            radius *= _GROWTH if listed > before else _GROWTH * _GROWTH


@inner
def _branch(
    program: Program,
    problem: Problem,
    row: int,
    person: Person,
    radius: float,
    nodes: int,
    patience: int,
    leaves: Leaves,
    boxes: Boxes,
    live: Live,
    cells: Cells,
    out: Answers,
) -> tuple[int, bool]:
    """Searches the box START depth first, for `patience` nodes or, once it has a point, for `nodes`.

    Returns the number of nodes used, and whether it finished.
    """
    power, needed, point, spans = problem.power, problem.needed[row], boxes.point, live.spans
    top, used, listed = START, 0, spans[START, 1]
    while top >= START:
        full = top + 1 == len(spans) or spans[top, 1] + spans[top, 2] > len(live.leaves)
        if full or used >= patience or out.distance[row] <= problem.enough:
            return used, False
        used += 1
        if used == _EASY:
            number_cells(leaves, listed, cells)
        if not shrink(program, person, boxes, top, radius, power):
            top -= 1
            continue
        nearest, broken, has_point = place_point(program, person, boxes, top, radius, power)
        count, upper, reached = _bound(person, leaves, boxes, live, top, radius, power)
        if upper < needed:
            top -= 1
            continue
        if has_point and reached >= needed:
            distance = distance_to(person, point, point, power, boxes.costs)
            if distance <= radius * (1 + 2 * ROUNDING):
                radius = distance * (1 - 4 * ROUNDING) - _RESOLUTION * problem.first_radius
                out.distance[row], patience = distance, nodes
                for axis in range(len(point)):
                    out.points[row, axis] = point[axis]
            # Where a formula bent the way, the box may still hold a nearer point.
            if broken == HOLDS or nearest > radius * (1 if math.isinf(power) else 1 - _CURVE_SHARE):
                top -= 1
                continue
            has_point = False
        leaf, moved = _simplify(leaves, boxes, live, top, count, upper - needed)
        if used >= _EASY and not moved:
            low, high = boxes.lows[top], boxes.highs[top]
            open_leaves = live.leaves[spans[top, 0] : spans[top, 0] + spans[top, 1]]
            if not trim(person, leaves, open_leaves, cells, low, high, upper - needed):
                top -= 1
                continue
            for axis in range(len(point)):
                if has_point or not person.derived[axis]:
                    moved |= not low[axis] <= point[axis] <= high[axis]
        if moved:
            continue
        if has_point:
            axis, least, most = _farthest_condition(leaves, leaf, point)
        else:
            axis, least, most = halved(program.parents[broken], person, boxes, top)
        if axis < 0:
            top -= 1
            continue
        # The part that meets the condition goes on top, and the rest stays below it.
        copy_box(boxes, top, top + 1)
        spans[top + 1, 0], spans[top + 1, 1] = spans[top, 0], spans[top, 1]
        spans[top + 1, 2], live.settled[top + 1] = spans[top, 0] + spans[top, 1], live.settled[top]
        own, step = person.own[axis], person.step[axis]
        if least > -math.inf:
            boxes.lows[top + 1, axis] = least
            boxes.highs[top, axis] = min(boxes.highs[top, axis], below(least, own, step))
        else:
            boxes.highs[top + 1, axis] = most
            boxes.lows[top, axis] = max(boxes.lows[top, axis], above(most, own, step))
        top += 1
    return used, True


@inner
def _bound(
    person: Person, leaves: Leaves, boxes: Boxes, live: Live, box: int, radius: float, power: float
) -> tuple[int, float, float]:
    """Drops the leaves that are out of reach.

    Returns the number of trees, the most that the sum can be in the box, and the sum at its point.
    """
    low, high, point, costs = boxes.lows[box], boxes.highs[box], boxes.point, boxes.costs
    spent = distance_to(person, low, high, power, costs) * (1 - 4 * ROUNDING)
    spare = math.inf if math.isinf(power) else cost_at(radius, power) - cost_at(spent, power)
    source, kept = live.spans[box, 0], live.spans[box, 2]
    end, count = source + live.spans[box, 1], 0
    upper = reached = live.settled[box]
    while source < end:
        tree, best, here = leaves.tree[live.leaves[source]], -math.inf, -math.inf
        while source < end and leaves.tree[live.leaves[source]] == tree:
            leaf, meets, holds, extra = live.leaves[source], True, True, 0.0
            for each in range(leaves.start[leaf], leaves.start[leaf + 1]):
                axis, least, most = leaves.axis[each], leaves.conditions[each, 0], leaves.conditions[each, 1]
                meets &= (least <= high[axis]) & (most >= low[axis])
                holds &= (least <= point[axis]) & (most >= point[axis])
                extra += max(leaves.conditions[each, 2] - costs[axis], 0.0)
            meets &= extra <= spare
            value = leaves.value[leaf] if meets else -math.inf
            best, here = max(best, value), value if holds else here
            live.leaves[kept] = leaf
            source, kept = source + 1, kept + meets
        live.ends[count], live.values[count, 0], live.values[count, 1] = kept, best, here
        count, upper, reached = count + 1, upper + best, reached + here
    return count, upper, reached


@inner
def _simplify(
    leaves: Leaves, boxes: Boxes, live: Live, box: int, count: int, slack: float
) -> tuple[int, bool]:
    """Drops the leaves that lose more than the `slack`, and shrinks the box to any tree's only leaf.

    Returns the best leaf of the tree with most to gain, and whether the point has left the box.
    """
    low, high = boxes.lows[box], boxes.highs[box]
    start = source = kept = live.spans[box, 2]
    chosen, most_gain, moved = 0, 0.0, False
    for tree in range(count):
        first, best, best_leaf = kept, live.values[tree, 0], 0
        while source < live.ends[tree]:
            leaf = live.leaves[source]
            best_leaf = leaf if leaves.value[leaf] == best else best_leaf
            live.leaves[kept] = leaf
            source, kept = source + 1, kept + (best - leaves.value[leaf] <= slack + _SUM_ERROR)
        gain = best - live.values[tree, 1]
        if kept == first + 1:
            kept, moved = first, moved or gain > 0
            live.settled[box] += best
            for each in range(leaves.start[best_leaf], leaves.start[best_leaf + 1]):
                axis = leaves.axis[each]
                low[axis] = max(low[axis], leaves.conditions[each, 0])
                high[axis] = min(high[axis], leaves.conditions[each, 1])
        elif gain > most_gain:
            chosen, most_gain = best_leaf, gain
    live.spans[box, 0], live.spans[box, 1] = start, kept - start
    return chosen, moved


@inner
def _farthest_condition(leaves: Leaves, leaf: int, point: Vector) -> tuple[np.int64, float, float]:
    """The side of a leaf that the point is farthest from, as an axis and a half-line."""
    found, farthest = (np.int64(-1), 0.0, 0.0), -1.0
    for each in range(leaves.start[leaf], leaves.start[leaf + 1]):
        axis = np.int64(leaves.axis[each])
        least = leaves.conditions[each, 0]
        most = leaves.conditions[each, 1]
        if leaves.conditions[each, 2] > farthest and not least <= point[axis] <= most:
            farthest = leaves.conditions[each, 2]
            found = (axis, least, math.inf) if point[axis] < least else (axis, -math.inf, most)
    return found
