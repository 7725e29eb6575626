"""Branch and bound over boxes, for one person after another.

A box's nearest point bounds the distance from below. Each tree's best leaf that meets the box, within the
shortest distance so far, bounds the sum from above. Small radii are searched first, as they hold few leaves.
"""

import math

import numpy as np

from gameable.core.arrays import Vector
from gameable.core.solvers.boxes.box import (
    ROUNDING,
    copy_box,
    cost_at,
    distance_to,
    halved,
    place_point,
    shrink,
)
from gameable.core.solvers.boxes.compiled import above, below, compiled, inner
from gameable.core.solvers.boxes.intervals import HOLDS
from gameable.core.solvers.boxes.leaves import NO_ROOM, Cuts, Trees, list_leaves
from gameable.core.solvers.boxes.projections import number_cells, trim
from gameable.core.solvers.boxes.records import Leaf, OpenLeaves, Person, Problem, Records, Work

_FIRST_RADIUS, _GROWTH = 0.01, 1.6
_EASY = 2  # nodes of one radius, after which the tighter bound pays
_RESOLUTION = 1e-7 * _FIRST_RADIUS  # distances that differ by less are the same
# Along a curved bound, a point is the nearest if no other can be nearer by this share.
_CURVE_SHARE = 1e-4
_SUM_ERROR = 1e-11


@compiled
def search(trees: Trees, cuts: Cuts, problem: Problem, work: Work) -> None:
    """Fills in the answers. A radius that was searched to the end is a lower bound for the next ones."""
    box, start = work.boxes[0], work.open_leaves[0]
    for row, person in enumerate(problem.people):
        axis_of, columns, farthest = problem.axis_of[row], problem.columns[row], 0.0
        for i, axis in enumerate(problem.axes[row]):
            work.axes[i] = axis
            if axis.weight:
                farthest += max(axis.own - axis.low, axis.high - axis.own) * axis.weight
        most, radius = min(person.most, farthest), max(_FIRST_RADIUS, work.enough)
        nodes, finished, listed = work.nodes, True, 0
        person.distance, person.at_least = math.inf, 0.0
        while True:
            radius, before = min(radius, most), listed
            # Past a radius that was too hard, any way in will do, and a wider one has more of them.
            patience = nodes if radius == most else nodes // 2 if finished else work.nodes // 16
            finished = True
            for i, axis in enumerate(work.axes):
                box[i].low, box[i].high = axis.low, axis.high
            if shrink(work, box, radius):
                listed, start.settled = list_leaves(trees, cuts, axis_of, columns, radius, work)
                if listed == NO_ROOM:
                    break
                start.first, start.end, start.spare = 0, listed, 0
                used, finished = _branch(work, person, problem.points[row], radius, nodes, patience)
                nodes = max(nodes - used, work.nodes // 4)
            last = person.distance < math.inf or radius == most
            if finished:
                person.at_least = person.distance if last else radius
            if last:
                break
            radius *= _GROWTH if listed > before else _GROWTH * _GROWTH


@inner
def _branch(
    work: Work, person: Person, answer: Vector, radius: float, nodes: int, patience: int
) -> tuple[int, bool]:
    """Searches the first box depth first, for `patience` nodes or, once it has an `answer`, for `nodes`.

    Returns the number of nodes used, and whether it finished.
    """
    point, top, used, listed = work.point, np.int64(0), 0, work.open_leaves[0].end
    while top >= 0:
        box, leaves = work.boxes[top], work.open_leaves[top]
        full = top + 1 == len(work.boxes) or leaves.spare + leaves.end - leaves.first > len(work.live)
        if full or used >= patience or person.distance <= work.enough:
            return used, False
        used += 1
        if used == _EASY:
            number_cells(work, listed)
        top -= 1  # the box is done with, unless it is put back
        if not shrink(work, box, radius):
            continue
        nearest, distance, broken = place_point(work, box, radius)
        count, upper, reached = _bound(work, box, leaves, radius)
        if upper < person.needed:
            continue
        has_point = distance < math.inf
        if has_point and reached >= person.needed:
            if distance <= radius * (1 + 2 * ROUNDING):
                radius = distance * (1 - 4 * ROUNDING) - _RESOLUTION
                person.distance, patience = distance, nodes
                for i in range(len(point)):
                    answer[i] = point[i]
            # Where a formula bent the way, the box may still hold a nearer point.
            if broken == HOLDS or nearest > radius * (1 if math.isinf(work.power) else 1 - _CURVE_SHARE):
                continue
            has_point = False
        leaf, moved = _simplify(work, box, leaves, count, upper - person.needed)
        if used >= _EASY and not moved:
            if not trim(work, box, work.live[leaves.first : leaves.end], upper - person.needed):
                continue
            for i in range(len(point)):
                if has_point or not work.axes[i].derived:
                    moved |= not box[i].low <= point[i] <= box[i].high
        if moved:
            top += 1
            continue
        if has_point:
            axis, low, high = _farthest_condition(work, work.leaves[leaf])
        else:
            axis, low, high = halved(work, box, work.parents[broken])
        if axis >= 0:
            _split(work, top + 1, axis, low, high)
            top += 2
    return used, True


@inner
def _split(work: Work, top: int, axis: int, low: float, high: float) -> None:
    """The part of a box on this half-line goes on top of it, and the rest stays."""
    copy_box(work.boxes[top], work.boxes[top + 1])
    work.open_leaves[top + 1] = work.open_leaves[top]
    work.open_leaves[top + 1].spare = work.open_leaves[top].end
    rest, part = work.boxes[top, axis], work.boxes[top + 1, axis]
    if low > -math.inf:
        part.low, rest.high = low, min(rest.high, below(low, work.axes[axis]))
    else:
        part.high, rest.low = high, max(rest.low, above(high, work.axes[axis]))


@inner
def _bound(work: Work, box: Records, leaves: OpenLeaves, radius: float) -> tuple[int, float, float]:
    """Drops the leaves that are out of reach.

    Returns the number of trees, the most that the sum can be in the box, and the sum at its point.
    """
    live, power, spent = work.live, work.power, distance_to(work, box) * (1 - 4 * ROUNDING)
    spare = math.inf if math.isinf(power) else cost_at(radius, power) - cost_at(spent, power)
    source, end, kept, count = leaves.first, leaves.end, leaves.spare, 0
    upper = reached = leaves.settled
    while source < end:
        tree, best, here = work.leaves[live[source]].tree, -math.inf, -math.inf
        while source < end and work.leaves[live[source]].tree == tree:
            leaf, meets, holds, extra = work.leaves[live[source]], True, True, 0.0
            for i in range(leaf.first, leaf.end):
                each = work.conditions[i]
                side, point = box[each.axis], work.point[each.axis]
                meets &= (each.low <= side.high) & (each.high >= side.low)
                holds &= (each.low <= point) & (each.high >= point)
                extra += max(each.cost - work.costs[each.axis], 0.0)
            meets &= extra <= spare
            value = leaf.value if meets else -math.inf
            best, here = max(best, value), value if holds else here
            live[kept] = live[source]
            source, kept = source + 1, kept + meets
        prospect = work.prospects[count]
        prospect.end, prospect.best, prospect.at_point = kept, best, here
        count, upper, reached = count + 1, upper + best, reached + here
    return count, upper, reached


@inner
def _simplify(work: Work, box: Records, leaves: OpenLeaves, count: int, slack: float) -> tuple[int, bool]:
    """Drops the leaves that lose more than the `slack`, and shrinks the box to any tree's only leaf.

    Returns the best leaf of the tree with most to gain, and whether the point has left the box.
    """
    leaves.first = source = kept = leaves.spare
    chosen, most_gain, moved = 0, 0.0, False
    for tree in work.prospects[:count]:
        first, best, best_leaf, gain = kept, tree.best, 0, tree.best - tree.at_point
        while source < tree.end:
            leaf = work.live[kept] = work.live[source]
            value = work.leaves[leaf].value
            best_leaf = leaf if value == best else best_leaf
            source, kept = source + 1, kept + (best - value <= slack + _SUM_ERROR)
        if kept == first + 1:
            kept, moved = first, moved or gain > 0
            leaves.settled += best
            for i in range(work.leaves[best_leaf].first, work.leaves[best_leaf].end):
                each = work.conditions[i]
                side = box[each.axis]
                side.low, side.high = max(side.low, each.low), min(side.high, each.high)
        elif gain > most_gain:
            chosen, most_gain = best_leaf, gain
    leaves.end = kept
    return chosen, moved


@inner
def _farthest_condition(work: Work, leaf: Leaf) -> tuple[np.int64, float, float]:
    """The side of a leaf that the point is farthest from, as an axis and a half-line."""
    found, farthest = (np.int64(-1), 0.0, 0.0), -1.0
    for each in work.conditions[leaf.first : leaf.end]:
        axis, point = np.int64(each.axis), work.point[each.axis]
        if each.cost > farthest and not each.low <= point <= each.high:
            farthest = each.cost
            found = (axis, each.low, math.inf) if point < each.low else (axis, -math.inf, each.high)
    return found
