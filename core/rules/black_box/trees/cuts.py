"""Where a model's splits lie in the table's own units, behind whatever scales, imputes or encodes a column.

The transformers are asked, not read: a grid shows which columns follow an input and where they cross a
threshold, and bisection finds the last float before each crossing.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.solvers.boxes.leaves import Cuts, Trees

_GRID = 512
_MAGNITUDE_BITS = np.int64(2**63 - 1)


class _Crossings(NamedTuple):
    """Intervals of one input. In each, one kind of split changes sides."""

    split: Column  # a node that stands for all with its column, threshold and side for blanks
    low: Column
    high: Column
    left: Column  # whether `low` goes left


def find_cuts(
    trees: Trees, columns: Callable[[Matrix], Matrix], values: Matrix, low: Vector, high: Vector
) -> tuple[Cuts, Vector]:
    """The cuts, and for which inputs they are the whole truth.

    `columns` are the model's for one person with the given numeric values. `values` are the table's, and no
    input is tried outside `low` and `high`.
    """
    grids = [_grid(*each) for each in zip(values.T, low, high, strict=True)]
    usual = np.array([grid[len(grid) // 2] for grid in grids])
    follows, responses = [], []
    for place, grid in enumerate(grids):
        # A column that only marks blanks follows its input too, as a formula may gain a value.
        tried = np.append(grid, np.nan if np.isnan(values[:, place]).any() else grid[0])
        response = columns(np.where(np.arange(len(usual)) == place, tried[:, None], usual))
        varies = ((response != response[0]) & ~(np.isnan(response) & np.isnan(response[0]))).any(axis=0)
        follows.append(varies)
        responses.append(dict(zip(np.flatnonzero(varies).tolist(), response[:-1].T[varies], strict=True)))
    splits = np.flatnonzero(trees.left >= 0)
    unclear = np.sum(follows, axis=0) > 1
    unclear[trees.column[splits[np.isnan(trees.threshold[splits])]]] = True
    exact = ~(np.array(follows) & unclear).any(axis=1)

    count = len(trees.left)
    place_of, kind_of, starts_left = np.full(count, -1), np.arange(count), np.zeros(count, dtype=bool)
    crossings = {}
    for place in np.flatnonzero(exact).tolist():
        found = []
        for column, response in responses[place].items():
            reads = splits[trees.column[splits] == column]
            for nodes in (reads[trees.blank_left[reads]], reads[~trees.blank_left[reads]]):
                _, first, kind = np.unique(trees.threshold[nodes], return_index=True, return_inverse=True)
                place_of[nodes], kind_of[nodes] = place, nodes[first][kind]
                starts_left[nodes] = _goes_left(trees, nodes, response[0])
                if nodes.size:
                    found.append(_crossings(trees, nodes[first], grids[place], response))
        if found:
            crossings[place] = _Crossings(*map(np.concatenate, zip(*found, strict=True)))
    _bisect(trees, columns, usual, crossings)
    split = np.concatenate([np.zeros(0, dtype=int), *(each.split for each in crossings.values())])
    cuts = np.concatenate([np.zeros(0), *(each.low for each in crossings.values())])
    order = np.lexsort((cuts, split))
    first, last = (np.searchsorted(split[order], kind_of, side) for side in ("left", "right"))
    return Cuts(place_of.astype(np.int32), starts_left, first, last, cuts[order]), exact


def _grid(column: Column, low: float, high: float) -> Column:
    seen = np.unique(column[~np.isnan(column)])
    seen = seen[np.linspace(0, len(seen) - 1, min(len(seen), _GRID)).astype(int)]
    return np.unique(np.clip([low, 0.0, *seen, *(seen[1:] + seen[:-1]) / 2, high], low, high))


def _goes_left(trees: Trees, nodes: Column, numbers: Column) -> Column:
    return np.where(np.isnan(numbers), trees.blank_left[nodes], numbers <= trees.threshold[nodes])


def _crossings(trees: Trees, nodes: Column, grid: Column, response: Column) -> _Crossings:
    """`nodes` have rising thresholds on one column, and send a blank the same way."""
    ranks = np.searchsorted(trees.threshold[nodes], response)
    ranks[np.isnan(response)] = 0 if trees.blank_left[nodes[0]] else len(nodes)
    counts = np.abs(np.diff(ranks))
    gaps = np.repeat(np.arange(len(counts)), counts)
    within_gap = np.arange(len(gaps)) - (np.cumsum(counts) - counts)[gaps]
    crossed = np.minimum(ranks[:-1], ranks[1:])[gaps] + within_gap
    return _Crossings(nodes[crossed], grid[gaps], grid[gaps + 1], crossed >= ranks[gaps])


def _bisect(
    trees: Trees, columns: Callable[[Matrix], Matrix], usual: Vector, crossings: dict[int, _Crossings]
) -> None:
    """Narrows each interval to two neighbouring floats. All inputs are tried at once, each in its column."""
    for turn in itertools.count():
        tries = {}
        for place, each in crossings.items():
            low, high = _in_order(each.low.view(np.int64)), _in_order(each.high.view(np.int64))
            rows = np.flatnonzero(low + 1 < high)
            middle = _in_order((low >> 1) + (high >> 1) + (low & high & 1))[rows].view(float)
            if turn < 2:  # most columns reach the trees as they are
                guess = trees.threshold[each.split[rows]]
                guess = np.nextafter(guess, np.inf) if turn else guess
                middle = np.where((each.low[rows] < guess) & (guess < each.high[rows]), guess, middle)
            if rows.size:
                tries[place] = rows, middle
        if not tries:
            return
        values = np.tile(usual, (max(len(rows) for rows, _ in tries.values()), 1))
        for place, (rows, middle) in tries.items():
            values[: len(rows), place] = middle
        numbers = columns(values)
        for place, (rows, middle) in tries.items():
            each, nodes = crossings[place], crossings[place].split[rows]
            left = _goes_left(trees, nodes, numbers[np.arange(len(rows)), trees.column[nodes]])
            same = left == each.left[rows]
            each.low[rows[same]], each.high[rows[~same]] = middle[same], middle[~same]


def _in_order(bits: Column) -> Column:
    """The bits of floats as integers in the floats' order, and the other way round."""
    return np.where(bits < 0, bits ^ _MAGNITUDE_BITS, bits)
