"""Array helpers whose results do not depend on how many runs are computed together.

Per-person values are shaped (..., runs, people) and per-feature ones (..., runs, people, features).
Any axis may have length 1 and broadcast. Leading axes are the cells of a sweep or candidate rules.
"""

from dataclasses import dataclass
from typing import Any, Self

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


def ratio(top: Array, bottom: Array, otherwise: float = np.nan) -> Array:
    """`top / bottom`, and `otherwise` where `bottom` is 0."""
    quotient = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), otherwise)
    return np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))


@dataclass(frozen=True)
class Index:
    """Picks people out of the state arrays: everyone, a cohort (two index arrays) or one person."""

    runs: Array = None
    people: Array = None

    @classmethod
    def where(cls, chosen: Array) -> Self:
        """The people marked in a (runs, people) mask."""
        return cls() if chosen.all() else cls(*np.nonzero(chosen))

    def values(self, array: Array) -> Array:
        """These people's part of a per-person array or parameter."""
        if self.people is None or np.ndim(array) == 0:
            return array
        return self._take(array[..., None])[..., 0][()]

    def vectors(self, array: Array) -> Array:
        """These people's part of a per-feature array."""
        return array if self.people is None or array.ndim == 1 else self._take(array)

    def _take(self, array: Array) -> Array:
        *leading, runs, people, features = array.shape
        flat = self.runs * (people if runs > 1 else 0) + self.people * (people > 1)
        if runs == people == 1 and np.ndim(flat):
            flat = flat[:1]
        return array.reshape(*leading, runs * people, features).take(flat, axis=-2)


def assemble(parts: list[tuple[Index, Array]], shape: tuple[int, ...]) -> Array:
    """One array from parts that cover everyone. `shape` is (runs, people) or (runs, people, features)."""
    if parts[0][0].people is None:
        whole = np.asarray(parts[0][1])
        covers = whole.ndim >= len(shape) and whole.shape[1 - len(shape) :] == shape[1:]
        return whole if covers else np.broadcast_to(whole, np.broadcast_shapes(whole.shape, (1, *shape[1:])))
    features = shape[2:]
    leading = np.broadcast_shapes(*{np.shape(part)[: -1 - len(features)] for _, part in parts})
    kind = np.result_type(*{np.asarray(part).dtype for _, part in parts})
    whole = np.empty((*leading, shape[0] * shape[1], *features), dtype=kind)
    for index, part in parts:
        whole[(..., index.runs * shape[1] + index.people, *(slice(None) for _ in features))] = part
    return whole.reshape(*leading, *shape)
