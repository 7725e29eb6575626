"""The model's coordinates: which features there are, and how they map to the user's own units."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Vector, in_threads
from gameable.core.moves.formulas import Formulas
from gameable.core.moves.switches import Switch, switches_of

_WHOLE_ERROR, _SIZE_ERROR = 1e-6, 1e-14  # rounding error in a step: its least, and per unit of the value
# A middle half is narrow if it spans less than this share of what lies between the two tails.
_NARROW, _TAIL, _LEAST_TAIL = 0.03, 0.025, 3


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
    missing_codes: tuple[int | float, ...] = ()  # numbers that stand for no value; such a cell never moves
    step: float | None = Field(default=None, gt=0)  # moves are whole multiples of this
    fake_unit: float | None = Field(default=None, gt=0)  # one unit of faking; `unit` unless given
    disclose: bool = True
    blank: Literal["fixed", "fill", "withhold", "both"] = "fixed"
    switch: float = Field(default=0.25, gt=0, le=1e100)  # the length of a lie that is no matter of degree
    formula: str | None = None
    check_rate: float = Field(default=0.0, ge=0, le=1)
    catch_rate: float = Field(default=1.0, ge=0, le=1)
    check_cost: float = Field(default=0.0, ge=0, le=1e100)

    @property
    def whole_step(self) -> float:
        """0 for a continuous feature."""
        return self.step or float(self.integer)

    @property
    def caught(self) -> float:
        """The chance that a check finds a fake in this feature."""
        return self.check_rate * self.catch_rate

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
        if self.formula and (self.categorical or self.check_rate or self.blank != "fixed"):
            raise ValueError(
                "a feature with a formula follows its parents, so it cannot be a category, be checked or be "
                "left blank. Set that on the parents"
            )
        return self


@dataclass(frozen=True, eq=False)
class Derivation:
    """The formulas, as they act on model coordinates."""

    formulas: Formulas
    center: Vector
    unit: Vector

    def change(self, real: Matrix, missing: Matrix | None, rows: Column | None, move: Matrix) -> Matrix:
        """The `move`, with the change that it brings in each derived feature; NaN if one has no value."""
        before = real * self.unit + self.center
        before = before if missing is None else np.where(missing, np.nan, before)
        after = self.formulas.followed(before + move * self.unit, before, rows)
        change, derived = np.array(move), self.formulas.derived
        change[..., derived] = np.where(np.isnan(before), 0.0, (after - before) / self.unit)[..., derived]
        return change


@dataclass(frozen=True)
class Limits:
    """What can be done to each feature."""

    improvable: Vector
    fakeable: Vector
    can_rise: Vector
    can_fall: Vector
    low: Vector  # -inf where there is no limit
    high: Vector  # +inf where there is no limit
    step: Vector  # one whole unit of an integer feature; 0 for a continuous one
    fake_scale: Vector | None = None  # the length of faking one coordinate, where that is not always 1
    caught: Vector | None = None  # the chance that a check finds a fake, where there are any checks
    switches: tuple[Switch, ...] = ()
    derivation: Derivation | None = None

    @property
    def plain(self) -> bool:
        """Whether a move is all there is to a response, and one length measures both of its parts."""
        return self.fake_scale is None and self.caught is None and not (self.switches or self.derivation)

    def scaled(self, fake: PerFeature) -> PerFeature:
        """A fake in the units that its cost and detection go by."""
        return fake if self.fake_scale is None else fake * self.fake_scale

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
    """`features` lists every input. Arrays run over `names`, the numeric ones."""

    features: Mapping[Any, Feature]
    names: tuple[Any, ...]
    median: Vector
    spread: Vector
    center: Vector
    unit: Vector
    magnitude: Vector  # a typical size of each coordinate, which sets the size of rounding errors
    limits: Limits

    @classmethod
    def of(
        cls,
        features: Mapping[Any, Feature],
        values: Matrix,
        *,
        standardize: bool,
        frame: pd.DataFrame | None = None,
        one_hot: Sequence[Collection[Any]] = (),
        like: "Schema | None" = None,
    ) -> Self:
        """`values` is a (people, numeric features) sample in the user's units, NaN where missing.

        `frame` is the whole table that they are from, if any. With `like`, the coordinates are that one's.
        """
        numeric = {name: feature for name, feature in features.items() if not feature.categorical}
        if like is None:
            median, spread = np.array([*in_threads(_median_and_spread, list(values.T), values.size)]).T
        else:
            median, spread = like.median, like.spread
        center = median if standardize else np.zeros_like(median)
        default_unit = spread if standardize else np.ones_like(spread)
        unit = np.array(
            [each.unit or usual for each, usual in zip(numeric.values(), default_unit, strict=True)]
        )
        magnitude = (np.abs(median - center) + spread) / unit
        switches = () if frame is None else switches_of(features, frame, values, one_hot)
        derivation = None
        if texts := {name: each.formula for name, each in numeric.items() if each.formula}:
            derivation = Derivation(Formulas.of(texts, tuple(numeric), frame), center, unit)
            derivation.formulas.check(values, spread)
        limits = _limits(list(numeric.values()), center, unit, switches, derivation)
        return cls(dict(features), tuple(numeric), median, spread, center, unit, magnitude, limits)

    @property
    def formulas(self) -> Formulas | None:
        return None if self.limits.derivation is None else self.limits.derivation.formulas

    @property
    def can_change(self) -> bool:
        return bool(self.limits.movable.any() or self.limits.switches)

    @property
    def check_price(self) -> float:
        """The expected cost of the checks on one application."""
        return sum(each.check_rate * each.check_cost for each in self.features.values())

    @property
    def plain(self) -> bool:
        """Whether the features use nothing that the fast paths do not know."""
        return self.limits.plain and all(
            each.disclose and not each.check_rate for each in self.features.values()
        )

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
        step = np.array([each.whole_step for each in numeric])
        if step.any():
            size = np.where(step > 0, step, 1.0)
            whole = np.rint(steps / size) * size
            near = np.abs(steps - whole) < _WHOLE_ERROR * size + _SIZE_ERROR * np.abs(values)
            steps = np.where((step > 0) & near, whole, steps)
        moved = values + steps
        if any(each.min is not None or each.max is not None for each in numeric):
            low, high = _bounds(numeric)
            np.clip(moved, np.minimum(low, values), np.maximum(high, values), out=moved)
        return moved

    def reported(
        self,
        values: PerFeature,
        before: PerFeature,
        rows: PerPerson | None,
        switches: PerFeature | None = None,
    ) -> PerFeature:
        """`values` with any `switches` made, and derived features following what differs from `before`."""
        if switches is not None:
            values = np.array(values)
            for place, switch in enumerate(self.limits.switches):
                switch.write(values, switches[..., place])
        return values if self.formulas is None else self.formulas.followed(values, before, rows)


def _median_and_spread(column: Column) -> tuple[float, float]:
    """The spread is twice the interquartile range, which is 1 for U(0, 1) and ignores outliers.

    That says nothing of a column that is mostly about one value. As the middle half shrinks to a point, the
    width of a uniform law with the column's variance takes over, so that pennies cannot make a cliff.
    """
    present = column[~np.isnan(column)]
    if not present.size:
        return 0.0, 1.0
    last, tail = present.size - 1, min(max(round(_TAIL * present.size), _LEAST_TAIL), present.size // 4)
    below, share = np.divmod(np.array([0.25, 0.5, 0.75]) * last, 1)
    ranks = np.minimum(np.array([below, below + 1], dtype=int), last)
    present.partition([*ranks.flat, tail, last - tail])
    low, high = present[ranks]
    lower, median, upper = low + share * (high - low)
    narrow = _NARROW * (present[last - tail] - present[tail])
    middle = upper - lower
    if middle >= narrow and middle:
        return median, 2 * middle
    weight = 1 - middle / narrow if middle else 1.0
    uniform = np.sqrt(12) * np.std(np.sort(present) - median)  # so that the rows' order cannot show
    # Geometric, so that a wild outlier's variance does not take over at the first step.
    return median, (2 * narrow) ** (1 - weight) * uniform**weight or 1.0


def _bounds(features: list[Feature]) -> tuple[Vector, Vector]:
    return (
        np.array([-np.inf if each.min is None else each.min for each in features]),
        np.array([np.inf if each.max is None else each.max for each in features]),
    )


def _limits(
    features: list[Feature],
    center: Vector,
    unit: Vector,
    switches: tuple[Switch, ...],
    derivation: Derivation | None,
) -> Limits:
    low, high = _bounds(features)
    by_degree = np.array([not each.formula for each in features])
    by_degree[[place for switch in switches if switch.changes for place in switch.places]] = False
    fakeable = by_degree & [each.change in ("both", "fake") for each in features]
    fake_scale = np.where(
        fakeable, unit / [each.fake_unit or own for each, own in zip(features, unit, strict=True)], 1.0
    )
    caught = fakeable * [each.caught for each in features]
    return Limits(
        improvable=by_degree & [each.change in ("both", "improve") for each in features],
        fakeable=fakeable,
        can_rise=np.array([each.direction != "down" for each in features]),
        can_fall=np.array([each.direction != "up" for each in features]),
        low=(low - center) / unit,
        high=(high - center) / unit,
        step=np.array([each.whole_step for each in features]) / unit,
        fake_scale=None if (fake_scale == 1).all() else fake_scale,
        caught=caught if caught.any() else None,
        switches=switches,
        derivation=derivation,
    )
