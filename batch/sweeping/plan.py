"""A sweep whose every cell has been checked. It is all that a worker needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gameable.batch.sweeping.cells import Cells
from gameable.batch.sweeping.limits import check_size
from gameable.core.errors import InputError
from gameable.core.memo import as_key
from gameable.core.metrics import GAP_METRICS, HOLDOUT_METRICS, METRICS
from gameable.core.parameters import ABOUT
from gameable.core.streams import replicate_seed
from gameable.model.blocks import count_metrics, shares_block, shares_cells
from gameable.model.measures import metric_names
from gameable.model.setup import Setup

_KEPT_SETUPS = 4096


class Family(NamedTuple):
    """What cells have in common when they differ only in values that broadcast."""

    cell: int  # the first
    rounds: int
    people: int
    values: int  # people × features
    bounded: bool  # features have bounds or whole steps, which take longer to respond within
    first_fit: int  # equal for families that probably share their first fits
    shares_block: bool
    shares_cells: bool
    built_in: bool  # it runs neither a user's code nor a learner with threads

    @classmethod
    def of(cls, cell: int, setup: Setup) -> "Family":
        p, schema, people = setup.parameters, setup.source.schema, int(setup.parameters.n_people or 0)
        return cls(
            cell,
            p.rounds,
            people,
            values=people * len(schema.names),
            bounded=schema.limits.binding,
            first_fit=hash((setup.origin.key, people, as_key(p.learner), p.cutoff, p.holdout)),
            shares_block=shares_block(setup),
            shares_cells=shares_cells(setup),
            built_in=p.surely_linear and setup.cast.built_in,
        )


class Task(NamedTuple):
    """The runs that are computed, stored and resumed together."""

    replicates: range
    cells: range

    @property
    def runs(self) -> int:
        return len(self.replicates) * len(self.cells)


@dataclass(frozen=True, eq=False)
class Plan:
    setup: Setup
    cells: Cells
    replicates: int
    seed: int
    families: list[Family]
    family_of: np.ndarray  # by cell
    metrics: tuple[str, ...]  # of any cell
    counts: frozenset[str]  # the metrics that are whole numbers
    idle: tuple[str, ...]  # a sentence for each parameter that has no effect in any cell
    _setups: dict[int, Setup] = field(default_factory=dict)

    @property
    def runs(self) -> int:
        return len(self.cells) * self.replicates

    @cached_property
    def starts(self) -> np.ndarray:
        """Each cell's first row in the summary, and lastly the number of rows."""
        rounds = np.array([family.rounds for family in self.families])[self.family_of]
        return np.concatenate([[0], rounds.cumsum()])

    def rows(self, cells: range) -> slice:
        """The summary's rows for these cells."""
        return slice(int(self.starts[cells.start]), int(self.starts[cells.stop]))

    def row_keys(self, cells: range) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the round of each of those rows."""
        cell = np.repeat(
            np.arange(cells.start, cells.stop), np.diff(self.starts[cells.start : cells.stop + 1])
        )
        rows = self.rows(cells)
        return cell, np.arange(rows.start, rows.stop) - self.starts[cell] + 1

    def seeds(self, replicates: Iterable[int]) -> list[int]:
        return [replicate_seed(self.seed, replicate) for replicate in replicates]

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


def plan_of(setup: Setup, cells: Cells, replicates: int, seed: int, pulse: Callable[[], None]) -> Plan:
    """Refuses a sweep that is too large or has an invalid cell. `pulse` is called as the check goes on."""
    family_of = cells.families()
    families: list[Family] = []
    reported: set[str] = set()
    idle: dict[str, str] | None = None
    cell_rounds = person_rounds = 0
    for members in by_family(family_of, np.arange(len(cells))):
        pulse()
        each = _checked(setup, cells, members)
        family = Family.of(int(members[0]), each)
        families.append(family)
        reported.update(metric_names(each))
        if idle != {}:
            here = _idle(each, cells)
            idle = here if idle is None else {name: why for name, why in idle.items() if name in here}
        cell_rounds += len(members) * family.rounds
        person_rounds += len(members) * family.rounds * family.people
        check_size(len(cells), replicates, cell_rounds, person_rounds)
    order = {name: place for place, name in enumerate((*METRICS, *HOLDOUT_METRICS, *GAP_METRICS))}
    metrics = tuple(sorted(reported, key=lambda name: (order.get(name, len(order)), name)))
    sentences = tuple((idle or {}).values())
    return Plan(setup, cells, replicates, seed, families, family_of, metrics, count_metrics(), sentences)


def by_family(family_of: np.ndarray, cells: np.ndarray) -> Iterator[np.ndarray]:
    """These cells, a family at a time."""
    ordered = cells[np.argsort(family_of[cells], kind="stable")]
    yield from np.split(ordered, np.flatnonzero(np.diff(family_of[ordered])) + 1)


def _checked(setup: Setup, cells: Cells, family: np.ndarray) -> Setup:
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
