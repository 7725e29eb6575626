"""What the compiled functions share: how they are compiled, and whole steps."""

import math
from functools import partial
from typing import Any

import numba
import numpy as np

from gameable.core.solvers.boxes.records import Axis

# They allocate nothing, so they do without reference counts, which would take much of their time.
_njit: Any = partial(numba.njit, error_model="numpy", _nrt=False)
compiled = _njit(cache=True, nogil=True)
# For those that Python never calls. Without wrappers they compile sooner.
inner = _njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)

LARGEST = float(np.finfo(float).max)
BLANK = -math.inf  # stands for a derived figure that has no value, so that a box can hold it


@inner
def at_least(bound: float, axis: Axis) -> float:
    """The least value from `bound` on that is a whole number of steps from the axis's own."""
    return _on_step(bound, axis.own, axis.step)


@inner
def at_most(bound: float, axis: Axis) -> float:
    return 0.0 - _on_step(-bound, -axis.own, axis.step)  # never -0.0


@inner
def above(value: float, axis: Axis) -> float:
    """The next value that can be reported."""
    return at_least(np.nextafter(value, math.inf), axis)


@inner
def below(value: float, axis: Axis) -> float:
    return at_most(np.nextafter(value, -math.inf), axis)


@inner
def _on_step(bound: float, own: float, step: float) -> float:
    if step == 0 or not abs(bound) < LARGEST:
        return bound
    steps = np.rint((bound - own) / step)
    return own + (steps if own + steps * step >= bound else steps + 1) * step
