"""Cutting a sweep into tasks. The cut never changes a result, only the time and memory taken."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gameable.batch.sweeping.plan import Plan, Task

_TASK_SECONDS = 0.25
_TASK_ROWS = 250_000
_FEWEST_OPAQUE_TASKS = 32  # a user's agent or estimator may take any time
_MOST_TASKS = 20_000  # each is a file
# Rough costs in seconds: of a model's round, of one person's feature in it (free or bounded), and of a fit.
_ROUND, _VALUE, _BOUNDED, _FIT = 1.5e-3, 4e-8, 2e-7, 2e-3


class Cut(NamedTuple):
    """The size of a full task."""

    replicates: int
    cells: int

    def tasks(self, plan: Plan) -> Iterator[Task]:
        """In order of replicate, which the summary relies on and which uses each fit while it is held."""
        replicates, cells = range(plan.replicates), range(len(plan.cells))
        for first in replicates[:: self.replicates]:
            for cell in cells[:: self.cells]:
                yield Task(replicates[first : first + self.replicates], cells[cell : cell + self.cells])


def cut_of(plan: Plan, engine: str) -> Cut:
    cells, rows = len(plan.cells), int(plan.starts[-1])
    per_task, per_replicate = _seconds(plan, engine)
    budget = max(_TASK_SECONDS, per_replicate * plan.replicates / _MOST_TASKS)
    if engine == "mesa" or not all(family.shares_block for family in plan.families):
        budget = min(budget, per_replicate * plan.replicates / _FEWEST_OPAQUE_TASKS)
    # Enough replicates side by side that making the models is a small part of the work.
    replicates = max(1, min(plan.replicates, int(max(budget, 4 * per_task) / per_replicate)))
    replicates = _evened(replicates, plan.replicates)
    longest = 5 * max(budget, per_task / len(plan.families))
    pieces = max((per_task + replicates * per_replicate) / longest, replicates * rows / _TASK_ROWS)
    if pieces > cells:
        replicates = max(1, int(replicates * cells / pieces))
    return Cut(replicates, _in_whole_rows(plan, math.ceil(cells / math.ceil(pieces))))


def rough_seconds(plan: Plan, engine: str) -> float:
    per_task, per_replicate = _seconds(plan, engine)
    return per_task + plan.replicates * per_replicate


def _seconds(plan: Plan, engine: str) -> tuple[float, float]:
    """What a task of all the cells takes to start, and what each of its replicates adds."""
    per_task, per_replicate = 0.0, _FIT * len({family.first_fit for family in plan.families})
    for family, cells in zip(plan.families, np.bincount(plan.family_of).tolist(), strict=True):
        per_replicate += cells * family.rounds * family.values * (_BOUNDED if family.bounded else _VALUE)
        if engine == "mesa" or not family.shares_block:
            per_replicate += cells * family.rounds * 2 * _ROUND
        elif family.shares_cells:
            per_task += family.rounds * _ROUND
        else:
            per_replicate += cells * family.rounds * _FIT
    return per_task, per_replicate


def _evened(size: int, whole: int) -> int:
    return math.ceil(whole / math.ceil(whole / size))


def _in_whole_rows(plan: Plan, cells: int) -> int:
    """Whole rows of a grid are a grid again, which a block computes faster."""
    row = len(plan.cells.axes[-1].values) if plan.cells.axes else 1
    return cells // row * row if row < cells < len(plan.cells) else cells
