"""A sum of trees as one person meets it: the leaves that they could reach, each a box over their axes."""

import math
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.solvers.boxes.compiled import BLANK, above, at_most, compiled, inner
from gameable.core.solvers.boxes.intervals import Person

LEVEL_BITS = 32
NO_ROOM = -1


class Trees(NamedTuple):
    """Arrays run over the nodes of all trees. A split reads one of the model's own columns."""

    roots: Column
    left: Column  # -1 for a leaf
    right: Column
    value: Column  # of a leaf
    column: Column
    threshold: Column  # a number up to this goes left; NaN in a split on categories
    blank_left: Column
    left_levels: Column  # sorted; (node << LEVEL_BITS) + code for each category that goes left


class Cuts(NamedTuple):
    """The same splits in terms of the numeric inputs. Going up, the side changes just past each cut."""

    place: Column  # of the input that a node reads; -1 if it reads none
    starts_left: Column
    first: Column  # a node's cuts are values[first:last]
    last: Column
    values: Column


class Leaves(NamedTuple):
    """Room for one person's leaves. Leaf i has the conditions from `start[i]` to `start[i + 1]`."""

    tree: Column
    value: Column
    start: Column
    axis: Column
    conditions: Matrix  # low, high, and the cost of getting there along that axis
    path: Matrix  # the conditions on the way to a node: axis, low, high, cost
    waiting: Matrix  # nodes to visit: the same four, then the node, its depth and the cost of its path


@inner
def _goes_left(trees: Trees, node: int, columns: Vector) -> bool:
    value, threshold = columns[trees.column[node]], trees.threshold[node]
    if math.isnan(value):
        return trees.blank_left[node]
    if not math.isnan(threshold):
        return value <= threshold
    key, low, high = (node << LEVEL_BITS) + int(value), 0, len(trees.left_levels)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if trees.left_levels[middle] < key else (low, middle)
    return low < len(trees.left_levels) and trees.left_levels[low] == key


@compiled
def add_up(trees: Trees, cuts: Cuts, columns: Matrix, values: Matrix, sums: Column) -> None:
    """Each row's sum of leaves with these numeric `values`. Blanks and the rest go by its `columns`."""
    for root in trees.roots:
        for row in range(len(sums)):
            node = np.int64(root)
            while trees.left[node] >= 0:
                place = cuts.place[node]
                if place < 0 or math.isnan(values[row, place]):
                    left = _goes_left(trees, node, columns[row])
                else:
                    left = cuts.starts_left[node]
                    for cut in range(cuts.first[node], cuts.last[node]):
                        left ^= values[row, place] > cuts.values[cut]
                node = trees.left[node] if left else trees.right[node]
            sums[row] += trees.value[node]


@inner
def cost_of(low: float, high: float, axis: int, person: Person, power: float) -> float:
    """One axis's part in the cost of reaching an interval. A cost is a distance, squared under l2."""
    if person.weight[axis] == 0:
        return 0.0
    distance = max(low - person.own[axis], person.own[axis] - high, 0.0) * person.weight[axis]
    return distance * distance if power == 2 else distance


@inner
def list_leaves(
    trees: Trees,
    cuts: Cuts,
    axis_of: Vector,
    columns: Vector,
    person: Person,
    low: Vector,
    high: Vector,
    power: float,
    most_cost: float,
    leaves: Leaves,
) -> tuple[int, float]:
    """Lists the leaves that meet the box within `most_cost`. `axis_of` is -1 for an input that stays.

    Returns their number, or NO_ROOM, and the sum of the trees in which there is no choice.
    """
    path, waiting = leaves.path, leaves.waiting
    count, settled = 0, 0.0
    leaves.start[0] = 0
    for tree in range(len(trees.roots)):
        node, depth, cost, top = np.int64(trees.roots[tree]), 0, 0.0, 0
        while True:
            if trees.left[node] >= 0:
                axis = axis_of[cuts.place[node]]
                if axis < 0:
                    node = trees.left[node] if _goes_left(trees, node, columns) else trees.right[node]
                    continue
                least, most, paid = low[axis], high[axis], 0.0
                for level in range(depth):
                    if path[level, 0] == axis:
                        least, most, paid = path[level, 1], path[level, 2], path[level, 3]
                cut, last, left = cuts.first[node], cuts.last[node], cuts.starts_left[node]
                while cut < last and cuts.values[cut] < least:
                    cut, left = cut + 1, not left
                if least != BLANK and (cut == last or cuts.values[cut] >= most):
                    node = trees.left[node] if left else trees.right[node]
                    continue
                if top + last - cut + 2 > len(waiting):
                    return NO_ROOM, 0.0
                own, step = person.own[axis], person.step[axis]
                while least <= most:
                    if least == BLANK:
                        end, side = BLANK, _goes_left(trees, node, columns)
                    else:
                        end, side = most if cut == last else at_most(cuts.values[cut], own, step), left
                        cut, left = cut + 1, not left
                    end = min(end, most)
                    price = cost_of(least, end, axis, person, power)
                    total = max(cost, price) if math.isinf(power) else cost - paid + price
                    if least <= end and total <= most_cost:
                        waiting[top, 0], waiting[top, 1], waiting[top, 2] = axis, least, end
                        waiting[top, 3] = price
                        waiting[top, 4] = trees.left[node] if side else trees.right[node]
                        waiting[top, 5], waiting[top, 6] = depth, total
                        top += 1
                    least = max(least, above(end, own, step))
            elif depth == 0:
                settled += trees.value[node]
            elif count == len(leaves.tree):
                return NO_ROOM, 0.0
            else:
                _add_leaf(leaves, count, tree, trees.value[node], depth)
                count += 1
            if top == 0:
                break
            top -= 1
            node, depth, cost = np.int64(waiting[top, 4]), int(waiting[top, 5]) + 1, waiting[top, 6]
            for part in range(4):
                path[depth - 1, part] = waiting[top, part]
    return count, settled


@inner
def _add_leaf(leaves: Leaves, leaf: int, tree: int, value: float, depth: int) -> None:
    """Of the conditions on one axis, the last is the narrowest."""
    first = end = np.int64(leaves.start[leaf])
    for level in range(depth):
        axis, place = int(leaves.path[level, 0]), first
        while place < end and leaves.axis[place] != axis:
            place += 1
        end = max(end, place + 1)
        leaves.axis[place] = axis
        for part in range(3):
            leaves.conditions[place, part] = leaves.path[level, part + 1]
    leaves.tree[leaf], leaves.value[leaf], leaves.start[leaf + 1] = tree, value, end
