"""The settings that a sweep visits: a full grid, or any list."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from gameable.batch.sweeping.axes import Axis, listed
from gameable.batch.sweeping.limits import check_size
from gameable.core.errors import InputError


def listed_axes(vary: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    if not isinstance(vary, Mapping):
        raise InputError("`vary` maps parameters to their values, as in {'detection': [0.3, 0.7]}.")
    return {name: listed(name, values) for name, values in vary.items()}


@dataclass(frozen=True, eq=False)
class Cells:
    axes: tuple[Axis, ...]
    codes: np.ndarray  # (cells, axes): each cell's place on each axis

    @classmethod
    def grid(cls, vary: Mapping[str, Any], replicates: int) -> Self:
        """Every combination, with the last axis changing fastest."""
        given = listed_axes(vary)
        shape = [len(values) for values in given.values()]
        check_size(math.prod(shape), replicates)
        axes = []
        for name, values in given.items():
            axis, codes = Axis.of(name, values)
            if len(axis.values) < len(codes):
                again = axis.labels[np.bincount(codes).argmax()]
                raise InputError(f"The axis {name} has the value {again} more than once. Give each once.")
            axes.append(axis)
        return cls(tuple(axes), np.indices(shape, dtype=np.int32).reshape(len(shape), math.prod(shape)).T)

    @classmethod
    def of(cls, cells: Sequence[Mapping[str, Any]], replicates: int) -> Self:
        """These cells, in this order. All must set the same parameters."""
        if not len(cells):
            raise InputError("There are no cells to run. Give at least one.")
        check_size(len(cells), replicates)
        if odd := next((set(each) ^ set(cells[0]) for each in cells if each.keys() != cells[0].keys()), None):
            raise InputError(f"Only some cells set {min(odd)}. Give every cell the same parameters.")
        pairs = [Axis.of(name, (cell[name] for cell in cells)) for name in cells[0]]
        codes = np.array([codes for _, codes in pairs], dtype=np.int32).reshape(len(pairs), len(cells))
        return cls(tuple(axis for axis, _ in pairs), codes.T)

    def __len__(self) -> int:
        return len(self.codes)

    def settings(self, cell: int) -> dict[str, Any]:
        return {axis.name: axis.loaded[code] for axis, code in zip(self.axes, self.codes[cell], strict=True)}

    def columns(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """The labels of these cells, by axis."""
        return {axis.name: axis.labels[self.codes[cells, place]] for place, axis in enumerate(self.axes)}

    def described(self, cell: int) -> str:
        labels = {name: column.tolist()[0] for name, column in self.columns(np.array([cell])).items()}
        return ", ".join(f"{name}={'none' if each != each else each}" for name, each in labels.items())

    def numbers(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """The values of these cells, of one family, that a block can take as arrays."""
        taken = {axis.name: axis.numbers[self.codes[cells, place]] for place, axis in enumerate(self.axes)}
        return {name: values for name, values in taken.items() if not np.isnan(values[0])}

    def families(self) -> np.ndarray:
        """A number for each cell, equal for cells that differ only in values that broadcast."""
        family = np.zeros(len(self), dtype=np.int64)
        for axis, codes in zip(self.axes, self.codes.T, strict=True):
            own = np.where(np.isnan(axis.numbers)[codes], codes + 1, 0)
            family = np.unique(family * (len(axis.values) + 1) + own, return_inverse=True)[1]
        return family
