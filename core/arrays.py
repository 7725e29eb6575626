"""Array helpers whose results do not depend on how many runs are computed together.

Per-person values are shaped (..., runs, people) and per-feature ones (..., runs, people, features).
Any axis may have length 1 and broadcast. Leading axes are the cells of a sweep or candidate rules.
"""

from typing import Any

import numpy as np

# An array, or a plain number that broadcasts like one.
Array = Any


def dot(left: Array, right: Array) -> Array:
    """The inner product over features. Matrix products would round differently for each shape."""
    if left.shape[-1] == 1:
        return left[..., 0] * right[..., 0]
    return np.einsum("...f,...f->...", left, right)


def per_feature(values: Array) -> Array:
    """A per-person value, shaped to broadcast over features."""
    return np.asarray(values)[..., None]


def total(values: Array) -> Array:
    """The sum over people."""
    if values.dtype != bool:
        return values.sum(axis=-1)
    # Summing bytes as bytes is several times faster than widening each one.
    width = np.min_scalar_type(values.shape[-1])
    return np.einsum("...p->...", values.view(np.uint8), dtype=width).astype(np.int64)


def whole_people(share: float, people: Array) -> Array:
    """A share of some people, rounded to the nearest person and upwards from a half."""
    return np.floor(share * people + 0.5 + 1e-9).astype(int)


def of_run(array: Array, run: int) -> Array:
    """One run's part of a (runs, ...) array, with its run axis kept."""
    return array if array is None or len(array) == 1 else array[run : run + 1]


def in_any_cell(chosen: Array) -> Array:
    """The (runs, people) mask of those who are `chosen` anywhere on the leading axes."""
    return chosen.reshape(-1, *chosen.shape[-2:]).any(axis=0)


def ratio(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    """`top / bottom`, and `otherwise` where `bottom` is 0."""
    quotient = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))
