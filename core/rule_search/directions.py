"""Linear rules as unit vectors, in coordinates where a turn means as much for one feature as for another."""

from functools import cached_property

import numpy as np

from gameable.core.arrays import Array, dot
from gameable.core.population import People
from gameable.core.rules import LinearRule

# Prelec's curve is infinitely steep at 0, so a search could exploit weights that are nearly nothing.
_NEGLIGIBLE = 1e-3
_OUTLIER = 10.0  # in spreads
_BLURS = (0.3, 0.1)  # in standard deviations of the score


def scores_of(rule: LinearRule, people: People) -> Array:
    """The number that each person's threshold is compared with, categories included."""
    return (dot(rule.weights, people.reported) + rule.threshold - rule.explain(people).threshold)[0]


class Directions:
    """The rules that can be made from a `fitted` one.

    Categories keep their fitted scores relative to each other: together they are one last coordinate.
    """

    def __init__(self, fitted: LinearRule, people: People) -> None:
        self._offsets, self._people = fitted.offsets, people
        schema = people.source.schema
        self._features = len(schema.names)
        self._scale = schema.spread / schema.unit
        if self._offsets is not None:
            self._scale = np.append(self._scale, np.sqrt(12) * self._offsets.std() or 1.0)
        scaled = np.append(fitted.weights, 1.0)[: len(self._scale)] * self._scale
        self._size = float(np.linalg.norm(scaled)) or 1.0
        self.fitted = self.tidied(scaled)

    def tidied(self, vector: Array) -> Array:
        """The nearest direction that has no negligible weight and does not turn categories upside down."""
        vector = vector.copy()
        vector[self._features :] = np.maximum(vector[self._features :], 0.0)
        if not vector.any():
            vector[0] = 1.0
        vector[np.abs(vector) < _NEGLIGIBLE * np.linalg.norm(vector)] = 0.0
        return vector / np.linalg.norm(vector)

    def rule(self, direction: Array) -> LinearRule:
        """The rule with this direction, on the scale of the fitted one and with a threshold of 0."""
        weights = direction * self._size / self._scale
        offsets = None if self._offsets is None else self._offsets[0] * weights[-1]
        return LinearRule.of(weights[: self._features], 0.0, offsets)

    def strategic_turns(self, direction: Array) -> list[Array]:
        """Turns that responses often call for: to or from what can be faked or improved, and against bias."""
        limits = self._people.source.schema.limits
        classes = limits.fakeable, limits.improvable, limits.movable & (limits.step == 0)
        padding = np.zeros(len(direction) - self._features)
        sharpened = direction * np.abs(direction)
        return [sharpened, *(direction * np.append(each, padding) for each in classes)]

    def smoothed_best(self, gain: Array, accepted_share: float) -> Array:
        """The direction that is best if nobody responds and the boundary is blurred, by gradient ascent."""
        from scipy.optimize import minimize
        from scipy.special import expit

        columns = self._columns
        covariance = columns.T @ columns / len(columns) + 1e-6 * np.eye(len(self._scale))
        gain = gain / (np.abs(gain).sum() or 1.0)

        def loss(point: Array, blur: float) -> tuple[float, Array]:
            pull = covariance @ point[:-1]
            spread = np.sqrt(point[:-1] @ pull)
            score = columns @ point[:-1] / spread
            accepted = expit((score - point[-1]) / blur)
            slope = gain * accepted * (1 - accepted) / blur
            turn = (slope @ columns - (slope @ score) * pull / spread) / spread
            return -float(gain @ accepted), -np.append(turn, -slope.sum())

        start = self.fitted / np.sqrt(self.fitted @ covariance @ self.fitted)
        point = np.append(start, np.quantile(columns @ start, 1 - accepted_share))
        for blur in _BLURS:
            point = minimize(loss, point, (blur,), "L-BFGS-B", jac=True, options={"maxiter": 50}).x
        return self.tidied(point[:-1])

    @cached_property
    def _columns(self) -> Array:
        columns = self._people.reported[0]
        if self._offsets is not None:
            columns = np.column_stack([columns, self._offsets[0, self._people.arrivals.rows[0]]])
        columns = np.clip((columns - np.median(columns, axis=0)) / self._scale, -_OUTLIER, _OUTLIER)
        return columns - columns.mean(axis=0)
