"""Formulas and knock-outs over a box: interval arithmetic, forwards to the figures and back to their parents.

An interval of NaNs says that there is no value anywhere in the box. One that is not finite may lack a value.
"""

import math

import numpy as np

from gameable.core.solvers.boxes.compiled import BLANK, LARGEST, at_least, at_most, inner
from gameable.core.solvers.boxes.records import Axis, Interval, Operation, Records

NUMBER, READ, WRITE, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, LOG, MIN, MAX = range(11)
HOLDS = -1
_ROUNDING = 1e-15
_PASSES = 4


@inner
def narrow(program: Records, axes: Records, box: Records) -> int:
    """Shrinks the box to where its derived axes agree with their parents.

    Returns HOLDS, or the operation that leaves nothing. For a single point the answer is exact.
    """
    for _ in range(_PASSES if len(program) else 0):
        for i, step in enumerate(program):
            step.narrowed = False
            if step.kind == WRITE:
                if not _written(program[step.first], axes[step.second], box[step.second]):
                    return i
            elif step.kind == READ:
                step.low, step.high = box[step.second].low, box[step.second].high
                if step.low == BLANK:
                    step.low, step.high = (
                        (math.nan, math.nan) if step.high == BLANK else (-math.inf, math.inf)
                    )
            elif step.kind != NUMBER:
                first, second = program[step.first], program[step.second]
                step.low, step.high = _range(step.kind, first.low, first.high, second.low, second.high)
        shrunk = False
        for i in range(len(program) - 1, -1, -1):
            step = program[i]
            if step.kind == WRITE:
                _back_from_axis(program[step.first], axes[step.second], box[step.second])
            elif step.narrowed and step.kind == READ:
                axis, side = axes[step.second], box[step.second]
                low, high = at_least(step.low, axis), at_most(step.high, axis)
                shrunk |= low > side.low or high < side.high
                side.low, side.high = max(side.low, low), min(side.high, high)
                if side.low > side.high:
                    return i
            elif step.narrowed and step.kind != POWER:  # a power is left to the search
                _backwards(step, program[step.first], program[step.second])
        if not shrunk:
            break
    return HOLDS


@inner
def _written(result: Operation, axis: Axis, side: Interval) -> bool:
    """Narrows a derived axis to the `result` of its formula. False if nothing is left."""
    least, most, computed = result.low, result.high, axis.computed
    if math.isinf(computed):
        return True
    may_keep = not math.isfinite(most - least) if math.isnan(computed) else least <= computed <= most
    changes = not (math.isnan(least) or least == most == computed)
    least, most = max(side.low, least, -LARGEST), min(side.high, most, LARGEST)
    if not (changes and least <= most):
        least, most = math.inf, -math.inf
    if may_keep and side.low <= axis.own <= side.high:
        least, most = min(least, axis.own), max(most, axis.own)
    side.low, side.high = least, most
    return least <= most


@inner
def _back_from_axis(result: Operation, axis: Axis, side: Interval) -> None:
    if not side.low <= axis.own <= side.high:
        _keep_within(result, side.low, side.high)
    elif math.isfinite(axis.computed):
        _keep_within(result, min(side.low, axis.computed), max(side.high, axis.computed))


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
def _backwards(step: Operation, first: Operation, second: Operation) -> None:
    """Narrows both operands to what can give the result."""
    operation, (least, most) = step.kind, _widened(step.low, step.high)
    for side in range(2):
        this, other = (second, first) if side else (first, second)
        c, d = other.low, other.high
        if operation == LOG:
            a, b = np.exp(least), np.exp(most)
        elif operation == MIN:
            a, b = least, most if c > most else math.inf
        elif operation == MAX:
            a, b = least if d < least else -math.inf, most
        elif side and operation in (SUBTRACT, DIVIDE):
            a, b = _range(operation, c, d, least, most)
        else:
            undoing = operation + 1 if operation in (ADD, MULTIPLY) else operation - 1
            a, b = _range(undoing, least, most, c, d)
        _keep_within(this, *_widened(a, b))


@inner
def _widened(least: float, most: float) -> tuple[float, float]:
    return least - _ROUNDING * abs(least), most + _ROUNDING * abs(most)


@inner
def _keep_within(step: Operation, least: float, most: float) -> None:
    if step.kind != NUMBER and (least > step.low or most < step.high):
        step.low, step.high, step.narrowed = max(step.low, least), min(step.high, most), True
