"""The nearest report that a sum of trees accepts, for many people at once and on every core."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, chunks
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.people.frames import Cases
from gameable.core.solvers.boxes import records as kinds
from gameable.core.solvers.boxes.axes import Axes
from gameable.core.solvers.boxes.leaves import Cuts, Trees, add_up
from gameable.core.solvers.boxes.records import Problem, Work, records
from gameable.core.solvers.boxes.search import search

_CELLS = 4_000_000  # of the model's columns, that are held at once
_PEOPLE_PER_TASK = 16  # few, so that hard people are shared out and an interrupt is soon heard
_DEEPEST_STACK = 4096
_ATTEMPTS = 40
_SUM_ERROR = 1e-10
_MARGIN = 1e-8  # of a value: how far past a split a report goes, so that rounding cannot undo it


@dataclass(frozen=True, eq=False)
class SumOfTrees:
    """`columns` gives the numbers that the trees split on."""

    trees: Trees
    cuts: Cuts
    columns: Callable[[Cases], Matrix]

    def at(self, columns: Matrix, values: Matrix) -> Column:
        """The sums of the cases that have these `columns`, once their numeric inputs have these `values`."""
        sums = np.zeros(len(values))
        add_up(self.trees, self.cuts, columns, np.array(values, order="C"), sums)
        return sums

    @staticmethod
    def just_above(sums: Column) -> Column:
        """Clear of the rounding error in adding the same leaves in another order."""
        return sums + _SUM_ERROR * (1 + np.abs(sums))

    def cuts_of(self, place: int | None) -> Column:
        """The values of a numeric input just past which some split changes sides, in order."""
        return self._cuts_by_place.get(place, np.zeros(0))

    @cached_property
    def _cuts_by_place(self) -> dict[int | None, Column]:
        cuts, has_cuts = self.cuts, self.cuts.first < self.cuts.last
        firsts, nodes = np.unique(cuts.first[has_cuts], return_index=True)
        places = np.repeat(cuts.place[has_cuts][nodes], np.diff(firsts, append=len(cuts.values)))
        return {place: np.unique(cuts.values[places == place]) for place in np.unique(places).tolist()}

    @cached_property
    def depth(self) -> int:
        trees, level, depth = self.trees, self.trees.roots, 0
        while (level := level[trees.left[level] >= 0]).size:
            level, depth = np.unique([trees.left[level], trees.right[level]]), depth + 1
        return depth


class Goal(NamedTuple):
    """Who is accepted, and how hard to look."""

    passes: Callable[[Cases], Column]  # the model's own verdicts, which rise with the sum
    least_sum: float  # no smaller sum passes
    power: float  # a distance is this norm of the changes as shares of `Reach.base`: 1, 2 or infinity
    nodes: int  # for each person


def nearest_accepted(trees: SumOfTrees, reach: Reach, goal: Goal) -> Lies:
    """Each case's nearest report that the model passes and no knock-out declines, and what is proved."""
    found = reach.no_lies()
    width = int(trees.trees.column.max()) + 1 + reach.low.shape[1]
    for part in chunks(len(reach), _CELLS // width + 1):
        _solve(trees, reach.take(part), goal, Lies(*(each[part] for each in found)))
    return found


def _solve(trees: SumOfTrees, reach: Reach, goal: Goal, found: Lies) -> None:
    """Fills in `found`. Someone whose point the model declines is searched again, for a larger sum."""
    axes = Axes(reach)
    problem = axes.problem(trees.columns(reach.cases), goal.least_sum)
    columns, needed = problem.columns, problem.people.needed
    rows = np.flatnonzero(~(reach.low > reach.high).any(axis=-1))
    for _ in range(_ATTEMPTS):
        solved = _searched(trees, problem.take(rows), partial(_new_work, trees, axes, goal, reach.enough))
        found.at_least[rows], distance = solved.people.at_least, solved.people.distance
        rows, points, distance = (each[np.isfinite(distance)] for each in (rows, solved.points, distance))
        if not rows.size:
            return
        some = reach.take(rows)
        suffices = partial(_suffices, trees, some, columns[rows], needed[rows])
        values = _with_margin(axes.values(rows, points), some, suffices)
        report, valid = some.report(values), suffices(values)
        passes = goal.passes(report) & valid
        found.values[rows[passes]], found.size[rows[passes]] = report.values[passes], distance[passes]
        needed[rows] = trees.just_above(np.maximum(trees.at(columns[rows], report.values), needed[rows]))
        rows = rows[valid & ~passes]


def _suffices(trees: SumOfTrees, reach: Reach, columns: Matrix, needed: Column, values: Matrix) -> Column:
    report = reach.report(values)
    return (trees.just_above(trees.at(columns, report.values)) >= needed) & (reach.barred(report) == 0)


def _with_margin(values: Matrix, reach: Reach, suffices: Callable[[Matrix], Column]) -> Matrix:
    own = reach.cases.values
    base = np.where(np.isfinite(reach.base), reach.base, 0.0)
    margin = np.sign(values - own) * _MARGIN * (np.abs(values) + base) * (reach.step == 0)
    tried = np.where(np.abs(margin) > 0, np.clip(values + margin, reach.low, reach.high), values)
    return np.where(suffices(tried)[:, None], tried, values)


def _searched(trees: SumOfTrees, problem: Problem, new_work: Callable[[], Work]) -> Problem:
    own = threading.local()

    def run(task: slice) -> None:
        search(trees.trees, trees.cuts, problem.take(task), own.work)

    with ThreadPoolExecutor(os.cpu_count(), initializer=lambda: setattr(own, "work", new_work())) as threads:
        list(threads.map(run, chunks(len(problem.people), _PEOPLE_PER_TASK)))
    return problem


def _new_work(trees: SumOfTrees, axes: Axes, goal: Goal, enough: float) -> Work:
    """Ample room for one thread."""
    cuts = [np.append(trees.cuts_of(place), np.inf) for place in axes.places]
    count, depth, cells = len(cuts), trees.depth + 1, records(kinds.Cells, len(cuts))
    starts = np.cumsum([0, *map(len, cuts)])
    cells.start, cells.end = starts[:-1], starts[1:] - 1
    most = 2 * len(trees.trees.left) + 200_000  # a column with several cuts can repeat a leaf
    return Work(
        float(goal.power),
        float(enough),
        goal.nodes,
        *axes.program(),
        axes=records(kinds.Axis, count),
        forks=records(kinds.Fork, _DEEPEST_STACK),
        path=records(kinds.Fork, depth),
        leaves=records(kinds.Leaf, most),
        conditions=records(kinds.Condition, most * min(count, depth)),
        boxes=records(kinds.Interval, (_DEEPEST_STACK, count)),
        open_leaves=records(kinds.OpenLeaves, _DEEPEST_STACK),
        live=np.empty(16 * most + 1_000_000, dtype=np.uint32),
        trial=records(kinds.Interval, count),
        point=np.empty(count),
        costs=np.empty(count),
        prospects=records(kinds.Prospect, len(trees.trees.roots)),
        cuts=np.concatenate([np.zeros(0), *cuts]),
        cells=cells,
        losses=np.empty(starts[-1]),
    )
