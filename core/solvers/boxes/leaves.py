"""A sum of trees as one person meets it: the leaves that they could reach, each a box over their axes."""

import math
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.solvers.boxes.box import cost_at, cost_of
from gameable.core.solvers.boxes.compiled import BLANK, above, at_most, compiled, inner
from gameable.core.solvers.boxes.records import Records, Work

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


@inner
def _goes_left(trees: Trees, node: int, columns: Vector) -> bool:
    value, threshold = columns[trees.column[node]], trees.threshold[node]
    if math.isnan(value):
        return trees.blank_left[node]
    if not math.isnan(threshold):
        return value <= threshold
    key = (node << LEVEL_BITS) + int(value)
    place = np.searchsorted(trees.left_levels, key)
    return bool(place < len(trees.left_levels) and trees.left_levels[place] == key)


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
def list_leaves(
    trees: Trees, cuts: Cuts, axis_of: Vector, columns: Vector, radius: float, work: Work
) -> tuple[int, float]:
    """Lists the leaves that meet the first box within the `radius`. `axis_of` is -1 for an input that stays.

    Returns their number, or NO_ROOM, and the sum of the trees in which there is no choice.
    """
    box, path, power, most_cost = work.boxes[0], work.path, work.power, cost_at(radius, work.power)
    count, end_of_conditions, settled = 0, np.int64(0), 0.0
    for tree in range(len(trees.roots)):
        node, depth, cost, top = np.int64(trees.roots[tree]), 0, 0.0, 0
        while True:
            if trees.left[node] >= 0:
                axis = axis_of[cuts.place[node]]
                if axis < 0:
                    node = trees.left[node] if _goes_left(trees, node, columns) else trees.right[node]
                    continue
                least, most, paid = box[axis].low, box[axis].high, 0.0
                for level in range(depth):
                    if path[level].axis == axis:
                        least, most, paid = path[level].low, path[level].high, path[level].cost
                cut, last, left = cuts.first[node], cuts.last[node], cuts.starts_left[node]
                while cut < last and cuts.values[cut] < least:
                    cut, left = cut + 1, not left
                if least != BLANK and (cut == last or cuts.values[cut] >= most):
                    node = trees.left[node] if left else trees.right[node]
                    continue
                if top + last - cut + 2 > len(work.forks):
                    return NO_ROOM, 0.0
                while least <= most:
                    if least == BLANK:
                        end, side = BLANK, _goes_left(trees, node, columns)
                    else:
                        end, side = most if cut == last else at_most(cuts.values[cut], work.axes[axis]), left
                        cut, left = cut + 1, not left
                    end = min(end, most)
                    price = cost_of(least, end, work.axes[axis], power)
                    total = max(cost, price) if math.isinf(power) else cost - paid + price
                    if least <= end and total <= most_cost:
                        fork, top = work.forks[top], top + 1
                        fork.axis, fork.low, fork.high, fork.cost = axis, least, end, price
                        fork.node = trees.left[node] if side else trees.right[node]
                        fork.depth, fork.path_cost = depth + 1, total
                    least = max(least, above(end, work.axes[axis]))
            elif depth == 0:
                settled += trees.value[node]
            elif count == len(work.leaves):
                return NO_ROOM, 0.0
            else:
                leaf, work.live[count] = work.leaves[count], count
                leaf.tree, leaf.value, leaf.first = tree, trees.value[node], end_of_conditions
                leaf.end = end_of_conditions = _narrowest(path[:depth], work.conditions, end_of_conditions)
                count += 1
            if top == 0:
                break
            fork, top = work.forks[top - 1], top - 1
            node, depth, cost = fork.node, fork.depth, fork.path_cost
            path[depth - 1] = fork
    return count, settled


@inner
def _narrowest(path: Records, conditions: Records, first: int) -> int:
    """Writes the last condition on each axis, from `first` on, and returns where they end."""
    end = first
    for each in path:
        place = first
        while place < end and conditions[place].axis != each.axis:
            place += 1
        kept, end = conditions[place], max(end, place + 1)
        kept.axis, kept.low, kept.high, kept.cost = each.axis, each.low, each.high, each.cost
    return end
