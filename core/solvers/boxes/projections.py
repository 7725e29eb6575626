"""A tighter bound, for hard searches: trees that split on the same axis cannot all have their best leaf.

Each tree is projected on one axis, as the least that it loses in each cell of that axis. Together, an axis's
trees lose at least the smallest of their sums by cell.
"""

import math
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.solvers.boxes.compiled import above, at_most, inner
from gameable.core.solvers.boxes.intervals import Person
from gameable.core.solvers.boxes.leaves import Leaves

_SUM_ERROR = 1e-9
_MOST_LEAVES = 10  # projecting a tree with more takes long, and tells little


class Cells(NamedTuple):
    """A cell lies between two neighbouring cuts of an input. The last four fields are one thread's room."""

    ends: Column  # each axis's cuts in order, followed by infinity
    starts: Column  # where each axis's are, and where the last one's end
    of_conditions: Matrix  # the first and the last cell
    of_axes: Matrix  # the same for the box
    losses: Column  # by cell
    least: Vector  # by axis


@inner
def _cell(cells: Cells, axis: int, value: float) -> int:
    low, high = cells.starts[axis], cells.starts[axis + 1] - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cells.ends[middle] < value else (low, middle)
    return low


@inner
def number_cells(leaves: Leaves, count: int, cells: Cells) -> None:
    for each in range(leaves.start[count]):
        for side in range(2):
            axis = np.int64(leaves.axis[each])
            cells.of_conditions[each, side] = _cell(cells, axis, leaves.conditions[each, side])


@inner
def trim(
    person: Person, leaves: Leaves, live: Column, cells: Cells, low: Vector, high: Vector, slack: float
) -> bool:
    """Cuts off each axis's outer cells while they lose more than the `slack`. False if nothing is left."""
    losses, spans = cells.losses, cells.of_axes
    for axis in range(len(low)):
        spans[axis, 0], spans[axis, 1] = _cell(cells, axis, low[axis]), _cell(cells, axis, high[axis])
        for cell in range(spans[axis, 0], spans[axis, 1] + 1):
            losses[cell] = 0.0
    first = 0
    while first < len(live):
        end, best = first, live[first]
        while end < len(live) and leaves.tree[live[end]] == leaves.tree[live[first]]:
            best = live[end] if leaves.value[live[end]] > leaves.value[best] else best
            end += 1
        if end - first <= _MOST_LEAVES:
            _project(leaves, live[first:end], best, cells, slack + 1.0)
        first = end
    for axis in range(len(low)):
        loss, cells.least[axis] = 0.0, math.inf
        for cell in range(spans[axis, 0], spans[axis, 1] + 1):
            loss += losses[cell]
            losses[cell], cells.least[axis] = loss, min(cells.least[axis], loss)
        slack -= cells.least[axis]
    if slack < -_SUM_ERROR:
        return False
    for axis in range(len(low)):
        first, last, most = spans[axis, 0], spans[axis, 1], cells.least[axis] + slack + 2 * _SUM_ERROR
        while first < last and losses[first] > most:
            low[axis] = above(cells.ends[first], person.own[axis], person.step[axis])
            first += 1
        while first < last and losses[last] > most:
            last -= 1
            high[axis] = at_most(cells.ends[last], person.own[axis], person.step[axis])
    return True


@inner
def _project(leaves: Leaves, live: Column, best: int, cells: Cells, ruin: float) -> None:
    """Adds one tree's losses, as changes from cell to cell, on the first axis that parts its best leaf."""
    spans, conditions, axis = cells.of_axes, cells.of_conditions, np.int64(-1)
    for each in range(leaves.start[best], leaves.start[best + 1]):
        along = np.int64(leaves.axis[each])
        if axis < 0 and (conditions[each, 0] > spans[along, 0] or conditions[each, 1] < spans[along, 1]):
            axis = along
    cell, before = spans[axis, 0], 0.0
    while axis >= 0 and cell <= spans[axis, 1]:
        loss, change = ruin, spans[axis, 1] + 1
        for leaf in live:
            first, last = cell, spans[axis, 1]
            for each in range(leaves.start[leaf], leaves.start[leaf + 1]):
                if leaves.axis[each] == axis:
                    first, last = conditions[each, 0], conditions[each, 1]
            if first > cell:
                change = min(change, first)
            elif last >= cell:
                loss, change = min(loss, leaves.value[best] - leaves.value[leaf]), min(change, last + 1)
        cells.losses[cell] += loss - before
        cell, before = change, loss
