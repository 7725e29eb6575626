"""A sweep's design: its cells and replicates, checked, grouped into families and divided into tasks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from gameable.batch.sweep.blocks import shares_block, whole_metrics
from gameable.batch.sweep.grid import Cells, check_size
from gameable.core.arrays import Column, chunks
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.core.rounds.metrics import GAP_METRICS, HOLDOUT_METRICS, METRICS
from gameable.core.streams import replicate_seed
from gameable.model.scenario import Setup
from gameable.model.subclasses import SubclassSetup

_KEPT_SETUPS = 4096
_KEYS = ("round", "replicate", "replicates", "seed")  # columns of the tables


class Family(NamedTuple):
    """What cells have in common when they differ only in values that broadcast."""

    cell: int  # the first
    rounds: int
    people: int
    values: int  # people × features
    bounded: bool  # features have bounds or whole steps, which take longer to respond within
    first_fit: int  # equal for families that probably share their first fits
    shares_block: bool  # several seeds are played as one block
    shares_cells: bool  # and so are several cells


class Task(NamedTuple):
    """The runs that are computed, stored and resumed together."""

    replicates: range
    cells: range

    @property
    def runs(self) -> int:
        return len(self.replicates) * len(self.cells)


@dataclass(frozen=True, eq=False)
class Design:
    """Everything that decides which runs a sweep makes, and how they are computed."""

    setup: Setup
    cells: Cells
    replicates: int
    seed: int
    engine: str
    families: list[Family]
    family_of: Column  # by cell
    metrics: tuple[str, ...]  # of any cell
    counts: frozenset[str]  # the metrics that are whole numbers
    idle: tuple[str, ...]  # a sentence for each parameter that has no effect in any cell
    _setups: dict[int, Setup] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        return len(self.cells) * self.replicates

    @cached_property
    def starts(self) -> Column:
        """Each cell's first row in the summary, and lastly the number of rows."""
        rounds = np.array([family.rounds for family in self.families])[self.family_of]
        return np.concatenate([[0], rounds.cumsum()])

    def rows(self, cells: range) -> slice:
        """The summary's rows for these cells."""
        return slice(int(self.starts[cells.start]), int(self.starts[cells.stop]))

    def row_keys(self, cells: range) -> tuple[Column, Column]:
        """The cell and the round of each of those rows."""
        rows = self.rows(cells)
        cell = np.searchsorted(self.starts, np.arange(rows.start, rows.stop), side="right") - 1
        return cell, np.arange(rows.start, rows.stop) - self.starts[cell] + 1

    def seeds(self, replicates: Iterable[int]) -> list[int]:
        return [replicate_seed(self.seed, replicate) for replicate in replicates]

    def family(self, cell: int) -> Family:
        return self.families[self.family_of[cell]]

    def setup_of(self, cell: int) -> Setup:
        if cell in self._setups:
            return self._setups[cell]
        setup = self.setup.varied(self.cells.settings(cell))
        if len(self._setups) < _KEPT_SETUPS:
            self._setups[cell] = setup
        return setup

    def described(self, task: Task) -> str:
        first, last = (self.cells.described(task.cells[place]) for place in (0, -1))
        cells = f"the cell {first}" if first == last else f"the cells from {first} to {last}"
        return f"replicates {task.replicates[0]} to {task.replicates[-1]} of {cells}"

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_setups": {}}


def design_of(
    setup: Setup, cells: Cells, replicates: int, seed: int, engine: str, heartbeat: Callable[[], None]
) -> Design:
    """Refuses a sweep that is too large or has an invalid cell, calling `heartbeat` as it checks."""
    for axis in cells.axes:
        if axis.name in ABOUT and not ABOUT[axis.name].simulated and not isinstance(setup, SubclassSetup):
            raise InputError(f"No run depends on {axis.name}: only `exposure` and `audit` read it.")
    # A subclass's constructor may do anything with a value, so no cell can stand for another.
    family_of = np.arange(len(cells)) if isinstance(setup, SubclassSetup) else cells.families()
    families: list[Family] = []
    reported: set[str] = set()
    counts = whole_metrics(setup)
    idle: dict[str, str] | None = None
    cell_rounds = person_rounds = 0
    for members in by_family(family_of, np.arange(len(cells))):
        heartbeat()
        each = _checked(setup, cells, members)
        family = _family(int(members[0]), each, engine)
        families.append(family)
        reported.update(each.metric_names)
        counts &= whole_metrics(each)
        if idle != {}:  # keep what is idle in every family so far
            here = _idle(each, cells)
            idle = here if idle is None else {name: why for name, why in idle.items() if name in here}
        cell_rounds += len(members) * family.rounds
        person_rounds += len(members) * family.rounds * family.people
        check_size(len(cells), replicates, cell_rounds, person_rounds)
    order = {name: place for place, name in enumerate((*METRICS, *HOLDOUT_METRICS, *GAP_METRICS))}
    reported -= {*_KEYS, *(axis.name for axis in cells.axes)}  # a reporter may repeat one of these
    metrics = tuple(sorted(reported, key=lambda name: (order.get(name, len(order)), name)))
    sentences = tuple((idle or {}).values())
    return Design(setup, cells, replicates, seed, engine, families, family_of, metrics, counts, sentences)


def _family(cell: int, setup: Setup, engine: str) -> Family:
    p, schema, people = setup.parameters, setup.source.schema, int(setup.parameters.n_people or 0)
    values, first_fit = people * len(schema.names), hash((setup.dataset.key, p.key("arrival", "fit")))
    seeds = engine == "fast" and shares_block(setup)
    return Family(
        cell, p.rounds, people, values, schema.space.binding, first_fit, seeds, seeds and not p.retrains
    )


def by_family(family_of: Column, cells: Column) -> Iterator[Column]:
    """These cells, a family at a time."""
    ordered = cells[np.argsort(family_of[cells], kind="stable")]
    yield from np.split(ordered, np.flatnonzero(np.diff(family_of[ordered])) + 1)


def _checked(setup: Setup, cells: Cells, family: Column) -> Setup:
    """One setup stands for a family, since a value that broadcasts is valid whatever the others are."""
    # The greatest values leave the fewest parameters idle.
    greatest = {name: float(values.max()) for name, values in cells.numbers(family).items()}
    try:
        return setup.varied(cells.settings(family[0]) | greatest)
    except InputError as error:
        raise InputError(f"In the cell {cells.described(family[0])}: {error}") from None


def _idle(setup: Setup, cells: Cells) -> dict[str, str]:
    names = [axis.name for axis in cells.axes if axis.name in ABOUT and len(axis.values) > 1]
    reasons = {name: setup.idle_reason(name) for name in names}
    if setup.parameters.track_people or "track_people" in names:
        reasons["track_people"] = "a sweep keeps metrics only; replay a run with its seed to see its people"
    return setup.idle | {name: f"{name} has no effect here: {why}." for name, why in reasons.items() if why}


_TASK_SECONDS = 0.25
_TASK_ROWS = 250_000
_FEWEST_OPAQUE_TASKS = 32  # a user's agent or estimator may take any time
_MOST_TASKS = 20_000  # each is a file
# Rough costs in seconds: of a model's round, of one person's feature in it (free or bounded), and of a fit.
_ROUND, _VALUE, _BOUNDED, _FIT = 1.5e-3, 4e-8, 2e-7, 2e-3


class TaskSize(NamedTuple):
    """The size of a full task."""

    replicates: int
    cells: int

    def tasks(self, design: Design) -> list[Task]:
        """In order of replicate, which the summary relies on and which uses each fit while it is held."""
        replicates, cells = range(design.replicates), range(len(design.cells))
        parts = product(chunks(len(replicates), self.replicates), chunks(len(cells), self.cells))
        return [Task(replicates[some], cells[others]) for some, others in parts]


def task_size(design: Design) -> TaskSize:
    """Tasks are long enough to hide their start, and short enough to share out and to lose little."""
    cells, rows = len(design.cells), int(design.starts[-1])
    per_task, per_replicate = _seconds(design)
    budget = max(_TASK_SECONDS, per_replicate * design.replicates / _MOST_TASKS)
    if not all(family.shares_block for family in design.families):
        budget = min(budget, per_replicate * design.replicates / _FEWEST_OPAQUE_TASKS)
    # Enough replicates side by side that making the models is a small part of the work.
    replicates = max(1, min(design.replicates, int(max(budget, 4 * per_task) / per_replicate)))
    replicates = evened(replicates, design.replicates)
    # The cells are then cut into pieces, so that no task takes too long or has too many rows.
    longest = 5 * max(budget, per_task / len(design.families))
    pieces = max((per_task + replicates * per_replicate) / longest, replicates * rows / _TASK_ROWS)
    if pieces > cells:
        replicates = max(1, int(replicates * cells / pieces))
    some = math.ceil(cells / math.ceil(pieces))
    # Whole rows of a grid are a grid again, which a block computes faster.
    row = len(design.cells.axes[-1].values) if design.cells.axes else 1
    return TaskSize(replicates, some // row * row if row < some < cells else some)


def _seconds(design: Design) -> tuple[float, float]:
    """What a task of all the cells takes to start, and what each of its replicates adds."""
    per_task, per_replicate = 0.0, _FIT * len({family.first_fit for family in design.families})
    for family, cells in zip(design.families, np.bincount(design.family_of).tolist(), strict=True):
        per_replicate += cells * family.rounds * family.values * (_BOUNDED if family.bounded else _VALUE)
        if not family.shares_block:
            per_replicate += cells * family.rounds * 2 * _ROUND
        elif family.shares_cells:
            per_task += family.rounds * _ROUND
        else:
            per_replicate += cells * family.rounds * _FIT
    return per_task, per_replicate


def evened(size: int, whole: int) -> int:
    """The least size that cuts `whole` into as few pieces as `size` does."""
    return math.ceil(whole / math.ceil(whole / size))
