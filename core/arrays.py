"""The shapes of the state arrays, and helpers whose results do not depend on who is computed together.

Leading axes, written `...`, are the cells of a sweep. Any axis may have length 1 and broadcast.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

PerPerson = NDArray[Any]  # (..., runs, people)
PerFeature = NDArray[Any]  # (..., runs, people, features)
PerRun = NDArray[Any]  # (..., runs)
Vector = NDArray[Any]  # (features,)
Column = NDArray[Any]  # (rows,)
Matrix = NDArray[Any]  # (rows, features)
PerTry = NDArray[Any]  # an axis of rows and one of the moves tried for each, then any features
Term = float | PerPerson  # a number for everyone, or an array that broadcasts against people

# In feature values. Arithmetic on a piece stays in the processor's cache, and reuses its memory.
_PIECE = 80_000
_WORTH_CUTTING = 1_000_000
_MOST_THREADS = 4

Item = TypeVar("Item")
Result = TypeVar("Result")


def dot(left: PerFeature, right: PerFeature) -> PerPerson:
    """The inner product over features. Matrix products would round differently for each shape."""
    if left.shape[-1] == 1:
        return left[..., 0] * right[..., 0]
    return np.einsum("...f,...f->...", left, right)


def per_feature(values: Term | np.bool_) -> PerFeature:
    """A per-person value, shaped to broadcast over features."""
    return np.asarray(values)[..., None]


def total(values: PerPerson) -> PerRun:
    """The sum over people."""
    if values.dtype != bool:
        return values.sum(axis=-1)
    # Summing bytes as bytes is several times faster than widening each one.
    width = np.min_scalar_type(values.shape[-1])
    return np.einsum("...p->...", values.view(np.uint8), dtype=width).astype(np.int64)


def whole_people(share: float, people: float | np.ndarray) -> np.ndarray:
    """A share of some people, rounded to the nearest person and upwards from a half."""
    return np.floor(share * people + 0.5 + 1e-9).astype(int)


def of_run(array: np.ndarray, run: int) -> np.ndarray:
    """One run's part of a (runs, ...) array, with its run axis kept."""
    return array if array is None or len(array) == 1 else array[run : run + 1]


def in_any_cell(chosen: PerPerson) -> PerPerson:
    """The (runs, people) mask of those who are `chosen` anywhere on the leading axes."""
    return np.asarray(chosen.reshape(-1, *chosen.shape[-2:]).any(axis=0))


def ratio(top: Term | np.floating, bottom: Term | np.floating, otherwise: float = np.nan) -> np.ndarray:
    """`top / bottom`, and `otherwise` where `bottom` is 0."""
    quotient = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=quotient, where=np.not_equal(bottom, 0))


@dataclass(frozen=True)
class Index:
    """Picks people out of the state arrays: everyone, a cohort (two index arrays) or one person."""

    runs: Column | int = 0
    people: Column | int | None = None

    @classmethod
    def where(cls, chosen: PerPerson) -> Self:
        """The people marked in a (runs, people) mask."""
        return cls() if chosen.all() else cls(*np.divmod(np.flatnonzero(chosen), chosen.shape[1]))

    @classmethod
    def pieces(cls, chosen: PerPerson, features: int) -> list[Self]:
        """The people marked in a (runs, people) mask, in as many cohorts as is quickest."""
        count = np.count_nonzero(chosen)
        if count * features < _WORTH_CUTTING:
            return [cls.where(chosen)] if count else []
        places = np.array_split(np.flatnonzero(chosen), min(count * features // _PIECE, count))
        return [cls(*np.divmod(each, chosen.shape[1])) for each in places]

    @overload
    def values(self, array: PerPerson) -> PerPerson: ...
    @overload
    def values(self, array: Term) -> Term: ...
    def values(self, array: Term) -> Term:
        """These people's part of a per-person array or parameter."""
        if self.people is None or not isinstance(array, np.ndarray) or array.ndim == 0:
            return array
        return self._take(array[..., None])[..., 0][()]

    def vectors(self, array: PerFeature) -> PerFeature:
        """These people's part of a per-feature array."""
        return array if self.people is None or array.ndim == 1 else self._take(array)

    def _take(self, array: PerFeature) -> PerFeature:
        assert self.people is not None
        *leading, runs, people, features = array.shape
        if runs == people == 1:
            return array[..., 0, :, :] if np.ndim(self.people) else array[..., 0, 0, :]
        flat = self.people if runs == 1 else self.runs if people == 1 else self.runs * people + self.people
        return array.reshape(*leading, runs * people, features).take(flat, axis=-2)


class Gathered:
    """An array over everyone that cohorts fill in. It is 0 elsewhere, and gains any leading axes of theirs.

    `shape` is (runs, people) or (runs, people, features).
    """

    def __init__(self, shape: tuple[int, ...], dtype: type = float) -> None:
        self._shape = shape
        self._own = True
        self.array: np.ndarray = np.zeros(shape, dtype)

    @classmethod
    def from_parts(
        cls, parts: Iterable[tuple[Index, ArrayLike]], shape: tuple[int, ...], dtype: type = float
    ) -> np.ndarray:
        gathered = cls(shape, dtype)
        for index, part in parts:
            gathered.put(index, part)
        return gathered.array

    def put(self, index: Index, part: ArrayLike) -> None:
        shape, part = self._shape, np.asarray(part, dtype=self.array.dtype)
        if index.people is None:
            covers = part.ndim >= len(shape) and part.shape[1 - len(shape) :] == shape[1:]
            full = part.shape if covers else np.broadcast_shapes(part.shape, (1, *shape[1:]))
            self.array, self._own = part if covers else np.broadcast_to(part, full), False
            return
        leading, theirs = self.array.shape[: -len(shape)], part.shape[: 1 - len(shape)]
        if not self._own or (theirs and theirs != leading):
            leading = np.broadcast_shapes(leading, theirs)
            self.array, self._own = np.broadcast_to(self.array, (*leading, *shape)).copy(), True
        flat = self.array.reshape(*leading, shape[0] * shape[1], *shape[2:])
        flat[(..., index.runs * shape[1] + index.people, *(slice(None) for _ in shape[2:]))] = part


def chunks(count: int, size: int) -> Iterator[slice]:
    """Slices that cover `count` rows, so that work on them stays small."""
    return (slice(start, start + size) for start in range(0, count, size))


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], values: int) -> Iterator[Result]:
    """The results in order. NumPy lets threads share the work on big arrays, of so many `values` in all."""
    if values < _WORTH_CUTTING or len(items) < 2:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        yield from threads.map(function, items)


def plain(value: Any) -> Any:
    """A NumPy or pandas value as the Python one, which prints and validates as the user would write it."""
    if isinstance(value, np.ndarray | np.number | np.bool_ | np.str_):
        return value.tolist()
    return value.to_dict() if hasattr(value, "to_dict") else value
