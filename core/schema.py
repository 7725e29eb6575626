"""The model's coordinates: which features there are, and how they map to the user's own units."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gameable.core.arrays import Column, Matrix, PerFeature, Vector

_WHOLE_ERROR, _SIZE_ERROR = 1e-6, 1e-14  # rounding error in a step: its least, and per unit of the value


class Feature(BaseModel):
    """One column's mutability and limits, in the user's own units."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    change: Literal["both", "improve", "fake", "none"] = "both"
    direction: Literal["any", "up", "down"] = "any"
    min: float | None = None
    max: float | None = None
    integer: bool = False
    unit: float | None = Field(default=None, gt=0)
    categorical: bool = False
    missing_codes: tuple[int, ...] = ()  # numbers that stand for no value; such a cell never moves

    @field_validator("missing_codes", mode="before")
    @classmethod
    def _one_or_several(cls, codes: Any) -> Any:
        if isinstance(codes, str):
            return [] if codes == "none" else [each for each in codes.strip("[]").split(",") if each.strip()]
        return [codes] if isinstance(codes, int | float) else codes or ()

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min ({self.min:g}) is above max ({self.max:g})")
        return self


@dataclass(frozen=True)
class Limits:
    """What can be done to each feature. Every field is shaped (features,)."""

    improvable: Vector
    fakeable: Vector
    can_rise: Vector
    can_fall: Vector
    low: Vector  # -inf where there is no limit
    high: Vector  # +inf where there is no limit
    step: Vector  # one whole unit of an integer feature; 0 for a continuous one

    @property
    def movable(self) -> Vector:
        return self.improvable | self.fakeable

    @property
    def binding(self) -> bool:
        """Whether a bound or a whole-number step can get in a move's way."""
        return bool((self.movable & (np.isfinite(self.low) | np.isfinite(self.high) | (self.step > 0))).any())

    @property
    def unrestricted(self) -> bool:
        """Whether every feature can be improved and faked, in both directions."""
        return bool((self.improvable & self.fakeable & self.can_rise & self.can_fall).all())


@dataclass(frozen=True, eq=False)
class Schema:
    """`features` lists every input. Arrays run over `names`, the numeric ones; categories never move."""

    features: Mapping[Any, Feature]
    names: tuple[Any, ...]
    median: Vector
    spread: Vector
    center: Vector
    unit: Vector
    magnitude: Vector  # a typical size of each coordinate, which sets the size of rounding errors
    limits: Limits

    @classmethod
    def of(cls, features: Mapping[Any, Feature], values: Matrix, *, standardize: bool) -> Self:
        """`values` is a (people, numeric features) sample in the user's units, NaN where missing."""
        numeric = {name: feature for name, feature in features.items() if not feature.categorical}
        median, spread = np.array([_median_and_spread(column) for column in values.T]).T
        center = median if standardize else np.zeros_like(median)
        default_unit = spread if standardize else np.ones_like(spread)
        unit = np.array(
            [each.unit or usual for each, usual in zip(numeric.values(), default_unit, strict=True)]
        )
        magnitude = (np.abs(median - center) + spread) / unit
        limits = _limits(list(numeric.values()), center, unit)
        return cls(dict(features), tuple(numeric), median, spread, center, unit, magnitude, limits)

    @property
    def categories(self) -> tuple[Any, ...]:
        return tuple(name for name, feature in self.features.items() if feature.categorical)

    def coordinates(self, values: PerFeature) -> PerFeature:
        """User units as model coordinates. A missing cell becomes 0."""
        missing = np.isnan(values)
        if not (self.center.any() or (self.unit != 1).any() or missing.any()):
            return np.ascontiguousarray(values)
        coordinates = np.subtract(values, self.center, order="C")
        coordinates /= self.unit
        if missing.any():
            coordinates[missing] = 0.0
        return coordinates

    def moved(self, values: PerFeature, change: PerFeature) -> PerFeature:
        """`values` after a `change` in coordinates, free of the rounding error that converting adds.

        What did not move is unchanged to the last bit, whole steps stay whole, and bounds hold exactly.
        """
        steps = change * self.unit
        numeric = [self.features[name] for name in self.names]
        if any(each.integer for each in numeric):
            whole = np.rint(steps)
            integer = np.array([each.integer for each in numeric])
            near = np.abs(steps - whole) < _WHOLE_ERROR + _SIZE_ERROR * np.abs(values)
            steps = np.where(integer & near, whole, steps)
        moved = values + steps
        if any(each.min is not None or each.max is not None for each in numeric):
            low, high = _bounds(numeric)
            np.clip(moved, np.minimum(low, values), np.maximum(high, values), out=moved)
        return moved


def _median_and_spread(column: Column) -> tuple[float, float]:
    """The spread is twice the interquartile range, which is 1 for U(0, 1) and ignores outliers."""
    ordered = np.sort(column)  # quicker than the partial sorts of np.quantile; NaN goes last
    present = ordered[: np.searchsorted(ordered, np.nan)]
    if not present.size:
        return 0.0, 1.0
    below, share = np.divmod(np.array([0.25, 0.5, 0.75]) * (present.size - 1), 1)
    low, high = (present.take(below.astype(int) + step, mode="clip") for step in (0, 1))
    lower, median, upper = low + share * (high - low)
    return median, 2 * (upper - lower) or np.sqrt(12) * np.std(present - median) or 1.0


def _bounds(features: list[Feature]) -> tuple[Vector, Vector]:
    return (
        np.array([-np.inf if each.min is None else each.min for each in features]),
        np.array([np.inf if each.max is None else each.max for each in features]),
    )


def _limits(features: list[Feature], center: Vector, unit: Vector) -> Limits:
    low, high = _bounds(features)
    return Limits(
        improvable=np.array([each.change in ("both", "improve") for each in features]),
        fakeable=np.array([each.change in ("both", "fake") for each in features]),
        can_rise=np.array([each.direction != "down" for each in features]),
        can_fall=np.array([each.direction != "up" for each in features]),
        low=(low - center) / unit,
        high=(high - center) / unit,
        step=np.array([each.integer for each in features]) / unit,
    )
