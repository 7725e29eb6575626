"""The model's coordinates: which features there are, and how they map to the user's own units."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix, PerFeature, Vector, in_threads
from gameable.core.counting import as_repeats, mean, ranked
from gameable.core.features import Feature
from gameable.core.moves.space import ActionSpace

# A middle half is narrow if it spans less than this share of what lies between the two tails.
_NARROW, _TAIL, _LEAST_TAIL = 0.03, 0.025, 3


@dataclass(frozen=True, eq=False)
class Schema:
    """`features` lists every column that people have. Arrays run over `names`, the numeric ones."""

    features: Mapping[Any, Feature]
    names: tuple[Any, ...]
    median: Vector
    spread: Vector
    center: Vector
    unit: Vector
    magnitude: Vector  # a typical size of each coordinate, which sets the size of rounding errors
    space: ActionSpace

    @classmethod
    def from_features(
        cls,
        features: Mapping[Any, Feature],
        values: Matrix,
        *,
        standardize: bool,
        frame: pd.DataFrame | None = None,
        one_hot: Sequence[Collection[Any]] = (),
        knockouts: Sequence[str] = (),
        like: "Schema | None" = None,
        weight: Column | None = None,
    ) -> Self:
        """`values` is a (people, numeric features) sample in the user's units, NaN where missing.

        `frame` is the whole table that they are from, if any. With `like`, the coordinates are that one's.
        """
        numeric = {name: feature for name, feature in features.items() if not feature.categorical}
        if like is None:
            scales = in_threads(partial(_median_and_spread, weight=weight), list(values.T), values.size)
            median, spread = np.array([*scales]).T
        else:
            median, spread = like.median, like.spread
        center = median if standardize else np.zeros_like(median)
        default_unit = spread if standardize else np.ones_like(spread)
        unit = np.array(
            [each.unit or usual for each, usual in zip(numeric.values(), default_unit, strict=True)]
        )
        magnitude = (np.abs(median - center) + spread) / unit
        space = ActionSpace.from_features(features, values, (center, unit, spread), frame, one_hot, knockouts)
        return cls(dict(features), tuple(numeric), median, spread, center, unit, magnitude, space)

    @property
    def inputs(self) -> dict[Any, Feature]:
        """The features that the rule sees."""
        return {name: feature for name, feature in self.features.items() if not feature.hidden}

    @property
    def categories(self) -> tuple[Any, ...]:
        """Those that the rule sees."""
        return tuple(name for name, feature in self.inputs.items() if feature.categorical)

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


def _median_and_spread(column: Column, weight: Column | None = None) -> tuple[float, float]:
    """The spread is twice the interquartile range, which is 1 for U(0, 1) and ignores outliers.

    That says nothing of a column that is mostly about one value. As the middle half shrinks to a point, the
    width of a uniform law with the column's variance takes over, so that pennies cannot make a cliff.
    """
    has_value = ~np.isnan(column) if weight is None else ~np.isnan(column) & (weight > 0)
    present = column[has_value]
    if not present.size:
        return 0.0, 1.0
    repeats = None if weight is None else as_repeats(weight[has_value])
    size = present.size if repeats is None else round(repeats.sum())
    last, tail = size - 1, min(max(round(_TAIL * size), _LEAST_TAIL), size // 4)
    below, share = np.divmod(np.array([0.25, 0.5, 0.75]) * last, 1)
    ranks = np.concatenate([below, np.minimum(below + 1, last), [tail, last - tail]]).astype(int)
    low, high, (least, most) = np.split(ranked(present, ranks, repeats), [3, 6])
    lower, median, upper = low + share * (high - low)
    narrow, middle = _NARROW * (most - least), upper - lower
    if middle >= narrow and middle:
        return median, 2 * middle
    narrowness = 1 - middle / narrow if middle else 1.0
    if repeats is None:
        deviation = np.std(np.sort(present) - median)  # sorted, so that the rows' order cannot show
    else:
        deviation = np.sqrt(mean((present - median - mean(present - median, repeats)) ** 2, repeats))
    uniform = np.sqrt(12) * deviation
    # Geometric, so that a wild outlier's variance does not take over at the first step.
    return median, (2 * narrow) ** (1 - narrowness) * uniform**narrowness or 1.0
