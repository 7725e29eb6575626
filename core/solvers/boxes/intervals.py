"""Formulas and knock-outs over a box: interval arithmetic, forwards to the figures and back to their parents.

An interval of NaNs says that there is no value anywhere in the box. One that is not finite may lack a value.
"""

import math
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector
from gameable.core.solvers.boxes.compiled import BLANK, LARGEST, at_least, at_most, inner

NUMBER, READ, WRITE, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, LOG, MIN, MAX = range(11)
HOLDS = -1
_ROUNDING = 1e-15
_PASSES = 4


class Program(NamedTuple):
    """Formulas as a list of operations. An operand is the number of an earlier operation.

    READ takes the axis `second`. WRITE puts the operand `first` on the axis `second`.
    """

    operation: Column
    first: Column
    second: Column
    number: Column
    parents: Matrix  # (operations, axes): which axes the result depends on


class Person(NamedTuple):
    """One person's axes: numeric inputs, then other columns that formulas read, then knock-outs."""

    own: Vector
    weight: Vector  # the distance of a unit's change; 0 for what is derived
    step: Vector
    derived: Vector
    # What an axis's formula gives at `own`. While it gives that, the axis keeps its own, perhaps rounded,
    # value. Infinite for a figure that stays blank.
    computed: Vector


@inner
def narrow(program: Program, person: Person, low: Vector, high: Vector, results: Matrix) -> int:
    """Shrinks the box to where its derived axes agree with their parents.

    Returns HOLDS, or the operation that leaves nothing. For a single point the answer is exact.
    """
    count = len(program.operation)
    for _ in range(_PASSES if count else 0):
        for i in range(count):
            if not _forwards(program, i, person, low, high, results):
                return i
        shrunk = False
        for i in range(count - 1, -1, -1):
            operation, axis = program.operation[i], program.second[i]
            if operation == WRITE:
                _back_from_axis(program.first[i], axis, person, low, high, results)
            elif not results[i, 2]:
                continue
            elif operation == READ:
                own, step = person.own[axis], person.step[axis]
                least, most = at_least(results[i, 0], own, step), at_most(results[i, 1], own, step)
                shrunk |= least > low[axis] or most < high[axis]
                low[axis], high[axis] = max(low[axis], least), min(high[axis], most)
                if low[axis] > high[axis]:
                    return i
            elif operation != NUMBER:
                _backwards(operation, i, program.first[i], program.second[i], results)
        if not shrunk:
            break
    return HOLDS


@inner
def _forwards(program: Program, i: int, person: Person, low: Vector, high: Vector, results: Matrix) -> bool:
    """A row of `results` has an interval, and whether it has been narrowed since it was computed."""
    operation, first, second = program.operation[i], program.first[i], program.second[i]
    if operation == WRITE:
        return _written(results[first, 0], results[first, 1], second, person, low, high)
    if operation == NUMBER:
        least = most = program.number[i]
    elif operation == READ:
        least, most = low[second], high[second]
        if least == BLANK:
            least, most = (math.nan, math.nan) if most == BLANK else (-math.inf, math.inf)
    else:
        least, most = _range(
            operation, results[first, 0], results[first, 1], results[second, 0], results[second, 1]
        )
    results[i, 0], results[i, 1], results[i, 2] = least, most, 0.0
    return True


@inner
def _written(least: float, most: float, axis: int, person: Person, low: Vector, high: Vector) -> bool:
    own, computed = person.own[axis], person.computed[axis]
    if math.isinf(computed):
        return True
    may_keep = not math.isfinite(most - least) if math.isnan(computed) else least <= computed <= most
    changes = not (math.isnan(least) or least == most == computed)
    least, most = max(low[axis], least, -LARGEST), min(high[axis], most, LARGEST)
    if not (changes and least <= most):
        least, most = math.inf, -math.inf
    if may_keep and low[axis] <= own <= high[axis]:
        least, most = min(least, own), max(most, own)
    low[axis], high[axis] = least, most
    return least <= most


@inner
def _back_from_axis(i: int, axis: int, person: Person, low: Vector, high: Vector, results: Matrix) -> None:
    least, most, computed = low[axis], high[axis], person.computed[axis]
    if least <= person.own[axis] <= most:
        if not math.isfinite(computed):
            return
        least, most = min(least, computed), max(most, computed)
    _keep_within(i, least, most, results)


@inner
def _range(operation: int, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The range of an operation on [a, b] and [c, d]."""
    if math.isnan(a) or math.isnan(c):
        return math.nan, math.nan
    if (operation == DIVIDE and c <= 0 <= d and c < d and c != 0) or (operation == LOG and a < 0 <= b):
        return -math.inf, math.inf
    c += 0.0  # so that a divisor that starts at 0 does so from above
    least, most, undefined = math.inf, -math.inf, 0
    if operation == POWER and a < 0 and (a < b or c < d):
        if c < d or c != np.rint(c) or (c < 0 <= b):
            return -math.inf, math.inf
        if b > 0:
            least = most = 0.0**c
    # Otherwise each operation is monotone in each operand, also as floats round it.
    for corner in range(4):
        value = _value(operation, a if corner < 2 else b, c if corner % 2 else d)
        undefined += math.isnan(value)
        least, most = min(least, value), max(most, value)
    if undefined:
        nowhere = operation == LOG or (a == b and c == d)
        return (math.nan, math.nan) if nowhere else (-math.inf, math.inf)
    return least, most


@inner
def _value(operation: int, x: float, y: float) -> float:
    if operation == ADD:
        return x + y
    if operation == SUBTRACT:
        return x - y
    if operation == MULTIPLY:
        return x * y
    if operation == DIVIDE:
        return x / y
    if operation == POWER:
        return x**y
    if operation == LOG:
        return np.log(x)
    return min(x, y) if operation == MIN else max(x, y)


@inner
def _backwards(operation: int, i: int, first: int, second: int, results: Matrix) -> None:
    """Narrows both operands to what can give the result. A power is left to the search."""
    least, most = _widened(results[i, 0], results[i, 1])
    for side in range(2):
        this, other = (second, first) if side else (first, second)
        c, d = results[other, 0], results[other, 1]
        if operation == LOG:
            a, b = np.exp(least), np.exp(most)
        elif operation == MIN:
            a, b = least, most if c > most else math.inf
        elif operation == MAX:
            a, b = least if d < least else -math.inf, most
        elif operation == POWER:
            return
        elif side and operation in (SUBTRACT, DIVIDE):
            a, b = _range(operation, c, d, least, most)
        else:
            undoing = operation + 1 if operation in (ADD, MULTIPLY) else operation - 1
            a, b = _range(undoing, least, most, c, d)
        a, b = _widened(a, b)
        _keep_within(this, a, b, results)


@inner
def _widened(least: float, most: float) -> tuple[float, float]:
    return least - _ROUNDING * abs(least), most + _ROUNDING * abs(most)


@inner
def _keep_within(i: int, least: float, most: float, results: Matrix) -> None:
    if least > results[i, 0]:
        results[i, 0], results[i, 2] = least, 1.0
    if most < results[i, 1]:
        results[i, 1], results[i, 2] = most, 1.0
