"""The axes of a search: the inputs that move, the figures that follow them, and the knock-outs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix
from gameable.core.exposure.reach import Reach
from gameable.core.moves.formulas import Formula
from gameable.core.moves.knockouts import SIDES_ERROR, Knockout
from gameable.core.solvers.boxes import intervals as op
from gameable.core.solvers.boxes.compiled import BLANK, LARGEST
from gameable.core.solvers.boxes.records import Axis, Operation, Person, Problem, Records, records

_KINDS = {"+": op.ADD, "-": op.SUBTRACT, "*": op.MULTIPLY, "/": op.DIVIDE, "**": op.POWER}
_KINDS |= {"log": op.LOG, "min": op.MIN, "max": op.MAX}
_STEP_ERROR = 1e-6

_Reader = Callable[[Any], Column]  # a column's real values, by its name


class Axes:
    """The moving inputs come first. Formulas and knock-outs become one list of operations on the axes."""

    def __init__(self, reach: Reach) -> None:
        self._reach, self._cases, self._space = reach, reach.cases, reach.space
        self._moving = np.flatnonzero(reach.room.any(axis=0))
        self._axes: list[Records] = []  # each has an Axis for every case
        self.places: list[int | None] = []  # each axis's among the numeric inputs, if it is one that changes
        self._operations: list[tuple[float, float, int, int, int, bool]] = []
        self._parents: list[set[int]] = []  # the axes that each operation depends on
        self._written: dict[int, set[int]] = {}  # the same for each derived axis
        for place in self._moving.tolist():
            self._input(place)
        if formulas := reach.space.formulas:
            column = formulas.reader(reach.cases.values, reach.cases.rows)
            for name, formula in formulas.by_name.items():
                if not formulas.ancestors(name).isdisjoint(self._moving):
                    self._follow(formulas.places[name], formula, column)
        for knockout in reach.space.knockouts:
            self._knockout(knockout)

    def problem(self, columns: Matrix, least_sum: float) -> Problem:
        people = records(Person, len(self._cases))
        people.needed, people.most = least_sum, self._reach.most
        room, axes = self._reach.room, records(Axis, (len(self._cases), len(self._axes)))
        axis_of = np.full((len(room), room.shape[1] + 1), -1)
        for number, (axis, place) in enumerate(zip(self._axes, self.places, strict=True)):
            axes[:, number] = axis
            if place is not None:
                axis_of[room[:, place] | axis.derived, place] = number
        for each in (axes.own, axes.low, axes.high):
            each[np.isnan(each)] = BLANK
        return Problem(people, axes, axis_of, columns, np.zeros(axes.shape))

    def program(self) -> tuple[Records, Matrix]:
        """The `program` and `parents` of a `Work`."""
        program = records(Operation, len(self._operations))
        parents = np.zeros((len(program), len(self._axes)), dtype=bool)
        for number, axes in enumerate(self._parents):
            program[number], parents[number, list(axes)] = self._operations[number], True
        return program, parents

    def values(self, rows: Column, points: Matrix) -> Matrix:
        """The numeric inputs of some cases, moved to these points. Formulas are not yet followed."""
        values, reach = self._cases.values[rows], self._reach.take(rows)
        values[:, self._moving] = points[:, : len(self._moving)]
        return np.where(reach.room, values.clip(reach.low, reach.high), reach.cases.values)

    def _add(self, own: Column, place: int | None = None) -> Records:
        """A new axis, which stays at its `own` values."""
        axis = records(Axis, len(own))
        axis.own = axis.low = axis.high = axis.computed = own
        axis.weight = axis.step = axis.derived = 0
        self._axes.append(axis)
        self.places.append(place)
        return axis

    def _input(self, place: int) -> None:
        reach = self._reach
        axis, step = self._add(self._cases.values[:, place], place), reach.step[place]
        axis.low, axis.high, axis.step = reach.low[:, place], reach.high[:, place], step
        axis.weight = np.where(axis.low < axis.high, 1 / reach.base[:, place], 0.0)
        # The last step may end a hair past a bound, and is put on it afterwards.
        for bound in (axis.low, axis.high) if step else ():
            last_step = axis.own + step * np.rint((bound - axis.own) / step)
            np.copyto(bound, last_step, where=np.abs(last_step - bound) < _STEP_ERROR * step)

    def _derived(self, own: Column, operand: int, place: int | None = None) -> Records:
        """A new axis for the result of an operation. A figure that has a value must keep one."""
        number, axis = len(self._axes), self._add(own, place)
        axis.low, axis.high, axis.derived = np.where(np.isnan(own), BLANK, -LARGEST), LARGEST, True
        self._written[number] = self._parents[operand]
        self._listed(op.WRITE, operand, number, self._parents[operand])
        return axis

    def _follow(self, place: int, formula: Formula, column: _Reader) -> None:
        """Adds an axis for a derived input. One that was blank though it could be computed stays blank."""
        axis = self._derived(self._cases.values[:, place], self._formula(formula, column), place)
        axis.computed = formula.value(column)
        stays_blank = np.isnan(axis.own) & ~np.isnan(axis.computed)
        axis.computed[stays_blank], axis.high[stays_blank] = np.inf, BLANK

    def _knockout(self, knockout: Knockout) -> None:
        """Adds an axis for how far a report is on the declined side, and bounds it."""
        cases, sign, step = self._cases, knockout.sign, self._step
        column = knockout.reader(cases.values, cases.rows, cases.category_rows)
        left = self._formula(knockout.left, column)
        if sign in ("blank", "present"):
            axis = self._derived(knockout.left.value(column), left)
            axis.low, axis.high = (-LARGEST, LARGEST) if sign == "blank" else (axis.low, BLANK)
            return
        right = self._number(1.0) if knockout.right is None else self._formula(knockout.right, column)
        excess = step("-", right, left) if sign[0] == "<" else step("-", left, right)
        if sign[0] in "=!":
            excess = step("max" if sign[0] == "!" else "min", excess, step("negative", excess))
        sizes = (step("max", each, step("negative", each)) for each in (left, right))
        # The error matters only where the sides are equal. The smaller keeps it finite beside a divisor of 0.
        error = step("*", self._number(2 * SIDES_ERROR), step("min", *sizes))
        own, own_error = knockout.excess(cases.values, cases.rows, cases.category_rows)
        if knockout.inclusive:
            self._derived(own + own_error, step("+", excess, error)).high = -np.finfo(float).tiny
        else:
            self._derived(own - own_error, step("-", excess, error)).high = 0.0

    def _formula(self, formula: Formula, column: _Reader) -> int:
        """Lists its operations, and returns the last."""

        def read(name: Any) -> int:
            if name in self._space.names and (place := self._space.names.index(name)) in self.places:
                axis = self.places.index(place)
            else:
                axis = len(self._axes)
                self._add(column(name))
            return self._listed(op.READ, 0, axis, self._written.get(axis, {axis}))

        return formula.folded(self._number, read, self._step)

    def _step(self, name: str, *operands: int) -> int:
        if name == "negative":
            return self._step("-", self._number(0.0), *operands)
        first, second = operands[0], operands[-1]
        return self._listed(_KINDS[name], first, second, self._parents[first] | self._parents[second])

    def _number(self, number: float) -> int:
        return self._listed(op.NUMBER, 0, 0, set(), number)

    def _listed(self, kind: int, first: int, second: int, parents: set[int], number: float = 0.0) -> int:
        self._operations.append((number, number, kind, first, second, False))
        self._parents.append(parents)
        return len(self._parents) - 1
