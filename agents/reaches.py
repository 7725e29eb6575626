"""How far fakers go, asked of their own response code, for the exact threshold sweep."""

import math

import numpy as np

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Individual
from gameable.core.arrays import Array, dot
from gameable.core.cohorts import Sheet
from gameable.core.moves import Position
from gameable.core.perception import Belief
from gameable.core.rule_search.threshold_sweep import Reach

_PROBES = 512  # gaps tried at once
_PER_PROBING = 5_000  # the work of a call, in features of people
_BITS = 45  # of the range below, which gives the widest gap to about 12 digits
_GAP_RANGE = 30.0  # in e-folds either side of a typical score


class Reaches:
    """Without bounds, only a person's class, group and missing cells decide how far they would go."""

    def __init__(self, crowd: Crowd) -> None:
        self._crowd = crowd
        real, limits, missing = crowd.people.position
        self._pattern: Array = 0
        if missing is not None:
            missing, pattern = np.unique(missing[0], axis=0, return_inverse=True)
            self._pattern = pattern.reshape(1, -1)
        patterns, features = 1 if missing is None else len(missing), real.shape[-1]
        self._position = Position(np.zeros((patterns, features)), limits, missing)
        self._parts = max(_PROBES // patterns, 2)
        self._probings = math.ceil(_BITS / math.log2(self._parts))
        self.effort = self._probings * (_PER_PROBING + self._parts * patterns * features)

    def under(self, weights: Array, score: Array) -> Reach:
        crowd = self._crowd
        sheets = [Sheet(crowd.shape) for _ in Reach._fields]
        probed: dict[tuple[type, int], tuple[Array, Array]] = {}
        for cohort in crowd.actors:
            belief, kind = Belief(cohort.weigh(weights), 0.0), (type(cohort), id(cohort.parameters))
            if kind not in probed:
                probed[kind] = self._probe(cohort, belief, weights)
            widest, rate = (each[cohort.index.values(self._pattern)] for each in probed[kind])
            believed = cohort.index.values(score[None]) + dot(belief.weights - weights, cohort.real)
            margin = belief.raised(cohort.setting("margin")).threshold
            for sheet, part in zip(sheets, Reach(believed, widest, rate, margin), strict=True):
                sheet.put(cohort.index, part)
        return Reach(*(sheet.array[0] for sheet in sheets))

    def _probe(self, cohort: Individual, belief: Belief, weights: Array) -> tuple[Array, Array]:
        """By pattern of missing cells, the widest gap that is closed and the true gain per unit of it."""

        def gained(gap: Array) -> Array:
            return dot(weights, belief.way_in(gap, cohort.costs, self._position).fake)

        typical = float(np.abs(weights) @ self._crowd.people.source.schema.magnitude) or 1.0
        low, width = np.full(len(self._position.real), -_GAP_RANGE), 2 * _GAP_RANGE
        ends = typical * np.exp([low, low + width])
        rate, far_rate = gained(ends) / ends
        for _ in range(self._probings):
            width /= self._parts
            closed = gained(typical * np.exp(low + width * np.arange(1, self._parts)[:, None])) > 0
            low = low + width * closed.sum(axis=0)
        return np.where(far_rate > 0, np.inf, typical * np.exp(low) * (rate > 0)), rate
