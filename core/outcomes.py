"""The outcome model of a user's table: how the chance of a good outcome depends on real features."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.core.arrays import Array, dot
from gameable.core.design import design_matrix, split_coefficients
from gameable.core.logistic import fit_logistic, logistic
from gameable.core.population import Arrivals, Source

_MOST_ROWS = 100_000


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """Logistic in the arcsinh of each standardized feature, so that outliers do not steer it."""

    source: Source
    weights: Array
    intercept: float
    offsets: Array | None

    @classmethod
    def fitted(cls, source: Source, everyone: Arrivals) -> Self:
        qualified = everyone.qualified[0]
        rows = np.arange(len(qualified))
        if len(rows) > _MOST_ROWS:
            sample = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
            rows = np.union1d(sample, [qualified.argmin(), qualified.argmax()])
        inputs = design_matrix(_inputs(source, everyone.start[0, rows]), source, rows)
        coefficients, intercept = fit_logistic(inputs, qualified[rows])
        weights, offsets = split_coefficients(coefficients, source)
        return cls(source, weights, intercept, offsets)

    def chance(self, real: Array, rows: Array) -> Array:
        log_odds = dot(self.weights, _inputs(self.source, real)) + self.intercept
        return logistic(log_odds if self.offsets is None else log_odds + self.offsets[rows])


def _inputs(source: Source, features: Array) -> Array:
    """The same whatever `standardize` and `unit` say, as those describe effort and not outcomes."""
    schema = source.schema
    inputs = features - (schema.median - schema.center) / schema.unit
    inputs *= schema.unit / schema.spread
    return np.arcsinh(inputs, out=inputs)
