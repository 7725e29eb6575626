"""What a search works on. Most classes only name the fields of a NumPy record, for Numba to change."""

from typing import NamedTuple, get_type_hints

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector

Records = np.recarray


def records(kind: type, shape: int | tuple[int, int]) -> Records:
    """Room for so many records. The system lends only the pages that are used."""
    return np.recarray(shape, np.dtype(list(get_type_hints(kind).items()), align=True))


class Interval:
    """A box is one of these for each axis."""

    low: float
    high: float


class Axis(Interval):
    """One person's numeric input, other column that a formula reads, or knock-out, and all that it can be."""

    own: float
    weight: float  # the distance of a unit's change; 0 for what is derived
    step: float
    derived: bool
    # What its formula gives at the own values. While it gives that, the axis keeps its own, perhaps rounded,
    # value. Infinite for a figure that stays blank.
    computed: float


class Person:
    needed: float  # the least sum that is accepted
    most: float  # the largest distance to search
    distance: float  # of the nearest accepted point that was found; infinite if none was
    at_least: float  # what is proved


class Operation(Interval):
    """A step of a formula, and the interval of its result. An operand is the number of an earlier step.

    READ takes the axis `second`. WRITE puts the operand `first` on the axis `second`.
    """

    kind: int
    first: int
    second: int
    narrowed: bool  # since it was computed


class Condition(Interval):
    """Where a leaf needs one axis to be. Places are unsigned, which spares Numba a test for negative ones."""

    cost: float  # of getting there along that axis
    axis: np.uint32
    first_cell: np.int32
    last_cell: np.int32


class Leaf:
    value: float
    tree: np.int32
    first: np.uint32  # its conditions are those from `first` up to `end`
    end: np.uint32


class Fork(Condition):
    """A node of a tree, and the last condition on the way to it."""

    node: int
    depth: int
    path_cost: float


class Prospect:
    """What the latest box offers in one tree."""

    end: int  # of its leaves in `live`
    best: float
    at_point: float


class OpenLeaves:
    """The leaves that are still open to one box: those in `live` from `first` up to `end`."""

    first: int
    end: int
    spare: int  # where a shorter list may be written
    settled: float  # the sum of the trees that have one leaf left


class Cells:
    """One axis's cells, each of which lies between two neighbouring cuts."""

    start: int  # its cuts are those in `cuts` from `start` up to `end`, and a gap follows for the last cell
    end: int
    first: int  # the first and the last cell of the latest box
    last: int
    least_loss: float


class Problem(NamedTuple):
    """What is asked and what is found, with a row for each person."""

    people: Records
    axes: Records
    axis_of: Matrix  # of each numeric input that may change, else -1. The last is always -1
    columns: Matrix  # the numbers that the trees split on
    points: Matrix

    def take(self, rows: Column | slice) -> "Problem":
        return Problem._make(each[rows] for each in self)


class Work(NamedTuple):
    """One thread's search."""

    power: float  # of the norm: 1, 2 or infinity
    enough: float  # the search may stop at any point that is no farther
    nodes: int  # for each person
    program: Records  # of Operation
    parents: Matrix  # (operations, axes): which axes a result depends on
    axes: Records  # of the person who is being searched
    forks: Records  # a stack of the nodes that are still to be visited, while their leaves are listed
    path: Records  # the Fork at each depth
    leaves: Records  # that they could reach, in the order of the trees
    conditions: Records
    boxes: Records  # a stack: (boxes, axes)
    open_leaves: Records  # by box
    live: Column  # numbers of leaves
    trial: Records  # a spare box
    point: Vector  # in the latest box
    costs: Vector  # by axis, of the box whose distance was measured last
    prospects: Records
    cuts: Column
    cells: Records
    losses: Column  # by cell
