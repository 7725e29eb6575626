"""The axes of a search: the inputs that move, the figures that follow them, and the knock-outs."""

import ast
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.exposure.reach import Reach
from gameable.core.moves.formulas import Formula
from gameable.core.moves.knockouts import Knockout
from gameable.core.solvers.boxes import intervals as op
from gameable.core.solvers.boxes.compiled import BLANK, LARGEST

_OPERATIONS = {
    ast.Add: op.ADD,
    ast.Sub: op.SUBTRACT,
    ast.Mult: op.MULTIPLY,
    ast.Div: op.DIVIDE,
    ast.Pow: op.POWER,
    "log": op.LOG,
    "min": op.MIN,
    "max": op.MAX,
}
_STEP_ERROR = 1e-6
_KNOCKOUT_ROUNDING = 1e-12  # as in `Knockout.excess`


class Axes:
    """The moving inputs come first. Each list has an entry for each axis: a column over the cases."""

    def __init__(self, reach: Reach) -> None:
        self._reach, self._cases, space = reach, reach.cases, reach.cases.source.schema.space
        self._moving = moving = np.flatnonzero(reach.room.any(axis=0))
        self._own, self._low, self._high = (
            list(each.T[moving]) for each in (reach.cases.values, reach.low, reach.high)
        )
        self._computed, self._derived = list(self._own), [False] * len(moving)
        self._axis_of = {space.names[place]: axis for axis, place in enumerate(moving)}
        self._steps: list[tuple[int, int, int, float]] = []
        self._parents: list[set[int]] = []
        self._written: dict[int, int] = {}  # the operation that writes each derived axis
        if formulas := space.formulas:
            constants = {name: each[reach.cases.rows] for name, each in formulas.constants.items()}
            for name, formula in formulas.by_name.items():
                if not formulas.ancestors(name).isdisjoint(moving):
                    self._follow(name, formula, constants)
        for knockout in space.knockouts:
            self._knockout(knockout)

    @property
    def places(self) -> list[int | None]:
        """Each axis's place among the numeric inputs, if it is one that changes."""
        place_of = {axis: self._cases.source.schema.names.index(name) for name, axis in self._axis_of.items()}
        return [place_of.get(axis) for axis in range(len(self._own))]

    def arrays(self) -> tuple[Matrix, Matrix, Vector, Vector, Matrix, Matrix, Matrix, Matrix]:
        """The first fields of a `Problem`."""
        reach, moving, derived = self._reach, self._moving, np.array(self._derived, dtype=bool)
        own, low, high, computed = (
            np.array(each).reshape(-1, len(reach)).T.copy()
            for each in (self._own, self._low, self._high, self._computed)
        )
        for each in (own, low, high):
            each[np.isnan(each)] = BLANK
        weight, step, room = np.zeros(own.shape), np.zeros(len(derived)), reach.room
        weight[:, : len(moving)] = np.where(room, 1 / reach.base, 0.0)[:, moving]
        step[: len(moving)] = reach.step[moving]
        whole = (step > 0) & (own != BLANK)
        start, size = own[whole], np.broadcast_to(step, own.shape)[whole]
        for each in (low, high):  # the last step may end a hair past a bound, and is put on it afterwards
            last_step = start + size * np.rint((each[whole] - start) / size)
            each[whole] = np.where(
                np.abs(last_step - each[whole]) < _STEP_ERROR * size, last_step, each[whole]
            )
        axis_of = np.full((len(reach), room.shape[1] + 1), -1)
        for axis, place in enumerate(self.places):
            if place is not None:
                axis_of[room[:, place] | derived[axis], place] = axis
        return own, weight, step, derived, computed, low, high, axis_of

    def values(self, rows: Column, points: Matrix) -> Matrix:
        """The numeric inputs of some cases, moved to these points. Formulas are not yet followed."""
        values, reach = self._cases.values[rows], self._reach
        values[:, self._moving] = points[:, : len(self._moving)]
        return np.where(
            reach.room[rows], values.clip(reach.low[rows], reach.high[rows]), self._cases.values[rows]
        )

    def program(self) -> op.Program:
        steps = np.array(self._steps).reshape(-1, 4).T.copy()
        operation, first, second = steps[:3].astype(np.int64)
        parents = np.zeros((len(self._steps), len(self._own)), dtype=bool)
        for row, axes in zip(parents, self._parents, strict=True):
            row[list(axes)] = True
        return op.Program(operation, first, second, steps[3], parents)

    def _add(self, own: Column, *, derived: bool) -> int:
        """A figure that has a value must keep one."""
        self._own.append(own)
        self._low.append(np.where(np.isnan(own), BLANK, -LARGEST) if derived else own)
        self._high.append(np.full(len(own), LARGEST) if derived else own)
        self._computed.append(own)
        self._derived.append(derived)
        return len(self._own) - 1

    def _follow(self, name: Any, formula: Formula, constants: Mapping[Any, Column]) -> None:
        """Adds an axis for a derived input. One that was blank though it could be computed stays blank."""
        own, computed = self._column(name, constants), formula.value(partial(self._column, others=constants))
        self._axis_of[name] = axis = self._add(own, derived=True)
        stays_blank = np.isnan(own) & ~np.isnan(computed)
        self._computed[axis] = np.where(stays_blank, np.inf, computed)
        self._high[axis] = np.where(stays_blank, BLANK, LARGEST)
        self._write(axis, self._formula(formula, constants))

    def _knockout(self, knockout: Knockout) -> None:
        """Adds an axis for how far a report is on the declined side, and bounds it."""
        cases, sign = self._cases, knockout.sign
        others = {name: each[cases.rows_for(name)] for name, each in knockout.columns.items()}
        left = self._formula(knockout.left, others)
        if sign in ("blank", "present"):
            axis = self._add(knockout.left.value(partial(self._column, others=others)), derived=True)
            bounds, bound = (self._low, -LARGEST) if sign == "blank" else (self._high, BLANK)
            bounds[axis] = np.full(len(cases), bound)
            self._write(axis, left)
            return
        right = self._number(1.0) if knockout.right is None else self._formula(knockout.right, others)
        excess = self._step(op.SUBTRACT, *((right, left) if sign[0] == "<" else (left, right)))
        if sign[0] in "=!":
            excess = self._step(op.MAX if sign[0] == "!" else op.MIN, excess, self._negative(excess))
        sizes = (self._step(op.MAX, each, self._negative(each)) for each in (left, right))
        error = self._step(op.MULTIPLY, self._number(_KNOCKOUT_ROUNDING), self._step(op.ADD, *sizes))
        inclusive = sign in ("<=", ">=", "==")
        own, own_error = knockout.excess(cases.values, cases.rows, cases.category_rows)
        axis = self._add(own + own_error if inclusive else own - own_error, derived=True)
        self._high[axis] = np.full(len(cases), -np.finfo(float).tiny if inclusive else 0.0)
        self._write(axis, self._step(op.ADD if inclusive else op.SUBTRACT, excess, error))

    def _column(self, name: Any, others: Mapping[Any, Column]) -> Column:
        names = self._cases.source.schema.names
        return self._cases.values[:, names.index(name)] if name in names else others[name]

    def _formula(self, formula: Formula, others: Mapping[Any, Column]) -> int:
        """Lists its operations, and returns the last. `others` are the columns that are no numeric inputs."""

        def listed(node: Any) -> int:
            if isinstance(node, ast.Constant):
                return self._number(float(str(node.value)))
            if isinstance(node, ast.Name):
                name = formula.parents[node.id]
                axis = self._axis_of.get(name)
                return self._read(
                    self._add(self._column(name, others), derived=False) if axis is None else axis
                )
            if isinstance(node, ast.UnaryOp):
                operand = listed(node.operand)
                return self._negative(operand) if isinstance(node.op, ast.USub) else operand
            if isinstance(node, ast.BinOp):
                return self._step(_OPERATIONS[type(node.op)], listed(node.left), listed(node.right))
            result, *rest = map(listed, node.args)
            for operand in rest or [result]:
                result = self._step(_OPERATIONS[node.func.id], result, operand)
            return result

        return listed(formula.tree)

    def _negative(self, operand: int) -> int:
        return self._step(op.SUBTRACT, self._number(0.0), operand)

    def _step(self, operation: int, first: int, second: int) -> int:
        return self._listed((operation, first, second, 0.0), self._parents[first] | self._parents[second])

    def _number(self, number: float) -> int:
        return self._listed((op.NUMBER, 0, 0, number), set())

    def _read(self, axis: int) -> int:
        parents = self._parents[self._written[axis]] if axis in self._written else {axis}
        return self._listed((op.READ, 0, axis, 0.0), parents)

    def _write(self, axis: int, operand: int) -> None:
        self._written[axis] = self._listed((op.WRITE, operand, axis, 0.0), self._parents[operand])

    def _listed(self, step: tuple[int, int, int, float], parents: set[int]) -> int:
        self._steps.append(step)
        self._parents.append(parents)
        return len(self._steps) - 1
