"""The nearest report that a sum of trees accepts, for many people at once and on every core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, chunks
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.people.frames import Cases
from gameable.core.solvers.boxes.axes import Axes
from gameable.core.solvers.boxes.box import Boxes
from gameable.core.solvers.boxes.intervals import Program
from gameable.core.solvers.boxes.leaves import Cuts, Leaves, Trees, add_up
from gameable.core.solvers.boxes.projections import Cells
from gameable.core.solvers.boxes.search import Answers, Live, Problem, search

_FIRST_RADIUS = 0.01
_CELLS = 4_000_000  # of the model's columns, that are held at once
_PEOPLE_PER_TASK = 16  # few, so that hard people are shared out and an interrupt is soon heard
_DEEPEST_STACK = 4096
_ATTEMPTS = 40
_SUM_ERROR = 1e-10
_MARGIN = 1e-8  # of a value: how far past a split a report goes, so that rounding cannot undo it
_BY_PERSON = ("own", "weight", "computed", "low", "high", "axis_of", "columns", "needed", "most")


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
    program, columns = axes.program(), trees.columns(reach.cases)
    cuts = [trees.cuts_of(place) for place in axes.places]
    needed = np.full(len(reach), goal.least_sum)
    limits = reach.most.astype(float), _FIRST_RADIUS, float(reach.enough), float(goal.power), goal.nodes
    problem = Problem(*axes.arrays(), columns, needed, *limits)
    rows = np.flatnonzero(~(reach.low > reach.high).any(axis=-1))
    for _ in range(_ATTEMPTS):
        points, distance, found.at_least[rows] = _in_threads(trees, program, cuts, _of_rows(problem, rows))
        rows, points, distance = (each[np.isfinite(distance)] for each in (rows, points, distance))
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


def _of_rows(problem: Problem, rows: Column | slice) -> Problem:
    return problem._replace(**{name: getattr(problem, name)[rows] for name in _BY_PERSON})


def _in_threads(trees: SumOfTrees, program: Program, cuts: list[Column], problem: Problem) -> Answers:
    count, axes = problem.own.shape
    answers = Answers(np.zeros((count, axes)), np.zeros(count), np.zeros(count))
    tasks = chunks(count, _PEOPLE_PER_TASK)
    spare: list[tuple[Leaves, Boxes, Live, Cells]] = []

    def run(task: slice) -> None:
        try:
            memory = spare.pop()
        except IndexError:
            memory = _memory(trees, program, cuts)
        part = Answers(*(each[task] for each in answers))
        search(trees.trees, trees.cuts, program, _of_rows(problem, task), *memory, part)
        spare.append(memory)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(run, tasks))
    return answers


def _memory(trees: SumOfTrees, program: Program, cuts: list[Column]) -> tuple[Leaves, Boxes, Live, Cells]:
    """Ample room for one thread. The system lends only the pages that are used."""
    count, depth, axes = len(trees.trees.roots), trees.depth + 1, len(cuts)
    most = 2 * len(trees.trees.left) + 200_000  # a column with several cuts can repeat a leaf
    conditions = most * min(axes, depth)
    leaves = Leaves(
        np.empty(most, dtype=np.int32),
        np.empty(most),
        np.empty(most + 1, dtype=np.uint32),
        np.empty(conditions, dtype=np.uint32),
        np.empty((conditions, 3)),
        np.empty((depth, 4)),
        np.empty((_DEEPEST_STACK, 7)),
    )
    lows, highs = np.empty((2, _DEEPEST_STACK, axes))
    boxes = Boxes(lows, highs, np.empty(axes), np.empty(axes), np.empty((len(program.operation), 3)))
    live = Live(
        np.empty(16 * most + 1_000_000, dtype=np.uint32),
        np.empty((_DEEPEST_STACK, 3), dtype=np.int64),
        np.empty(_DEEPEST_STACK),
        np.empty(count, dtype=np.int64),
        np.empty((count, 2)),
    )
    ends = np.concatenate([np.zeros(0), *(np.append(each, np.inf) for each in cuts)])
    cells = Cells(
        ends,
        np.cumsum([0, *(len(each) + 1 for each in cuts)]),
        np.empty((conditions, 2), dtype=np.int64),
        np.empty((axes, 2), dtype=np.int64),
        np.empty(len(ends)),
        np.empty(axes),
    )
    return leaves, boxes, live, cells
