"""The axes of a search: the inputs that move, the figures that follow them, and the knock-outs."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.moves.formulas import Formula
from gameable.core.moves.knockouts import Knockout
from gameable.core.people.frames import Cases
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
_KNOCKOUT_ROUNDING = 1e-12  # as in `Knockout.excess`


class Axes:
    """Each list has a column for each axis, with a row for each case. The moving inputs come first."""

    def __init__(self, cases: Cases, low: Matrix, high: Matrix, moving: Vector) -> None:
        self._cases, space = cases, cases.source.schema.space
        self.places = np.flatnonzero(moving).tolist()  # of the inputs that change, on the first axes
        self.own = list(cases.values.T[moving])
        self.low, self.high = list(low.T[moving]), list(high.T[moving])
        self.computed = [np.zeros(len(cases))] * len(self.own)
        self.derived = [False] * len(self.own)
        self._steps: list[tuple[int, int, int, float]] = []
        self._parents: list[set[int]] = []
        self._written: dict[int, int] = {}  # the operation that writes each derived axis

        formulas = space.formulas.by_name if space.formulas else {}
        following = [
            name for name in formulas if space.formulas and moving[[*space.formulas.ancestors(name)]].any()
        ]
        for name in following:
            self.places.append(space.names.index(name))
            self._add(cases.values[:, self.places[-1]], derived=True)
        self._axis_of = {space.names[place]: axis for axis, place in enumerate(self.places)}
        for name in following:
            assert space.formulas is not None
            constants = {key: each[cases.rows] for key, each in space.formulas.constants.items()}
            self._write(self._axis_of[name], self._formula(formulas[name], constants))
            computed = formulas[name].value(lambda parent, others=constants: self._column(parent, others))  # type: ignore[misc]
            stays_blank = np.isnan(self._column(name, {})) & ~np.isnan(computed)
            axis = self._axis_of[name]
            self.computed[axis] = np.where(stays_blank, np.inf, computed)
            self.high[axis] = np.where(stays_blank, BLANK, LARGEST)
        for knockout in space.knockouts:
            self._knockout(knockout)

    def program(self) -> op.Program:
        operation, first, second, number = np.array(self._steps).reshape(-1, 4).T
        parents = np.zeros((len(self._steps), len(self.own)), dtype=bool)
        for row, axes in zip(parents, self._parents, strict=True):
            row[list(axes)] = True
        return op.Program(
            *(each.astype(np.int64) for each in (operation, first, second)), number.copy(), parents
        )

    def _add(self, own: Column, *, derived: bool) -> int:
        """A figure that has a value must keep one."""
        held = np.where(np.isnan(own), BLANK, own)
        self.own.append(held)
        self.low.append(np.where(np.isnan(own), BLANK, -LARGEST) if derived else held)
        self.high.append(np.full(len(own), LARGEST) if derived else held)
        self.computed.append(own)
        self.derived.append(derived)
        return len(self.own) - 1

    def _knockout(self, knockout: Knockout) -> None:
        """Adds an axis for how far a report is on the declined side, and bounds it."""
        cases, sign = self._cases, knockout.sign
        others = {name: each[cases.rows_for(name)] for name, each in knockout.columns.items()}
        left = self._formula(knockout.left, others)
        if sign in ("blank", "present"):
            axis = self._add(knockout.left.value(lambda name: self._column(name, others)), derived=True)
            bounds, bound = (self.low, -LARGEST) if sign == "blank" else (self.high, BLANK)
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
        self.high[axis] = np.full(len(cases), -np.finfo(float).tiny if inclusive else 0.0)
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
