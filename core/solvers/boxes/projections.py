"""A tighter bound, for hard searches: trees that split on the same axis cannot all have their best leaf.

Each tree is projected on one axis, as the least that it loses in each cell of that axis. Together, an axis's
trees lose at least the smallest of their sums by cell.
"""

import math

import numpy as np

from gameable.core.arrays import Column
from gameable.core.solvers.boxes.compiled import above, at_most, inner
from gameable.core.solvers.boxes.records import Cells, Leaf, Records, Work

_SUM_ERROR = 1e-9
_MOST_LEAVES = 10  # projecting a tree with more takes long, and tells little


@inner
def _cells_of(cuts: Column, cells: Cells, low: float, high: float) -> tuple[np.intp, np.intp]:
    own = cuts[cells.start : cells.end]
    return cells.start + np.searchsorted(own, low), cells.start + np.searchsorted(own, high)


@inner
def number_cells(work: Work, leaves: int) -> None:
    for each in work.conditions[: work.leaves[leaves - 1].end if leaves else 0]:
        each.first_cell, each.last_cell = _cells_of(work.cuts, work.cells[each.axis], each.low, each.high)


@inner
def trim(work: Work, box: Records, live: Column, slack: float) -> bool:
    """Cuts off each axis's outer cells while they lose more than the `slack`. False if nothing is left."""
    losses, leaves = work.losses, work.leaves
    for i, cells in enumerate(work.cells):
        cells.first, cells.last = _cells_of(work.cuts, cells, box[i].low, box[i].high)
        for cell in range(cells.first, cells.last + 1):
            losses[cell] = 0.0
    first = 0
    while first < len(live):
        end, best = first, leaves[live[first]]
        while end < len(live) and leaves[live[end]].tree == best.tree:
            best = leaves[live[end]] if leaves[live[end]].value > best.value else best
            end += 1
        if end - first <= _MOST_LEAVES:
            _project(leaves, work.conditions, work.cells, losses, live[first:end], best, slack + 1.0)
        first = end
    for cells in work.cells:
        loss, cells.least_loss = 0.0, math.inf
        for cell in range(cells.first, cells.last + 1):
            loss += losses[cell]
            losses[cell], cells.least_loss = loss, min(cells.least_loss, loss)
        slack -= cells.least_loss
    if slack < -_SUM_ERROR:
        return False
    for i, cells in enumerate(work.cells):
        first, last, most = cells.first, cells.last, cells.least_loss + slack + 2 * _SUM_ERROR
        while first < last and losses[first] > most:
            box[i].low = above(work.cuts[first], work.axes[i])
            first += 1
        while first < last and losses[last] > most:
            last -= 1
            box[i].high = at_most(work.cuts[last], work.axes[i])
    return True


@inner
def _project(
    leaves: Records,
    conditions: Records,
    cells: Records,
    losses: Column,
    live: Column,
    best: Leaf,
    ruin: float,
) -> None:
    """Adds one tree's losses, as changes from cell to cell, on the first axis that parts its best leaf."""
    for parting in conditions[best.first : best.end]:
        axis, span = parting.axis, cells[parting.axis]
        if parting.first_cell > span.first or parting.last_cell < span.last:
            break
    else:
        return
    cell, before = span.first, 0.0
    while cell <= span.last:
        loss, change = ruin, span.last + 1
        for number in live:
            leaf, first, last = leaves[number], cell, span.last
            for i in range(leaf.first, leaf.end):
                if conditions[i].axis == axis:
                    first, last = conditions[i].first_cell, conditions[i].last_cell
            if first > cell:
                change = min(change, first)
            elif last >= cell:
                loss, change = min(loss, best.value - leaf.value), min(change, last + 1)
        losses[cell] += loss - before
        cell, before = change, loss
