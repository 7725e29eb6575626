"""A classifier as a sum of trees over the table's inputs, checked against the classifier's own answers."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logit

from gameable.core.arrays import Column, Matrix, chunks
from gameable.core.exposure.reach import Lies, Reach
from gameable.core.people.frames import Cases
from gameable.core.rules.black_box.trees.cuts import find_cuts
from gameable.core.rules.black_box.trees.nodes import Reading, Tree
from gameable.core.solvers.boxes.leaves import LEVEL_BITS, Trees
from gameable.core.solvers.boxes.nearest import Goal, SumOfTrees, nearest_accepted

if TYPE_CHECKING:
    from gameable.core.rules.black_box.sampled import BlackBox

LARGEST_MODEL = 5_000_000  # splits and leaves; a larger one is treated as any other model
# The boxes that a search may visit for one person. Every run needs moves, so a large model gets fewer.
NODES_FOR_A_LIE, _NODES_FOR_A_MOVE, _WORK_FOR_A_MOVE = 100_000, (750, 50_000), 200_000_000
_MADE_UP = 2048  # applications that check a reading, beside the table's own
_CELLS = 4_000_000
_FAR = 1e30  # trees work in float32
_SUM_ERROR, _SCORE_ERROR = 2e-5, 1e-6  # XGBoost adds up in float32
_PROBABLE = 0.01  # nearer to 0 or 1, a float32 says too little of the log-odds


class Ensemble:
    """`sum` rises with the model's score. It is the whole truth about changes in the `exact` inputs."""

    def __init__(self, model: "BlackBox", reading: Reading) -> None:
        self._model, classifier, sample = model, model.classifier, model.sample
        trees, used = _joined(reading.trees)

        def columns(cases: Cases) -> Matrix:
            """A few rows at a time, as an encoder may make thousands of columns that no tree uses."""
            parts = (cases.take(rows) for rows in chunks(len(cases), _CELLS // (used[-1] + 1) + 1))
            with warnings.catch_warnings(action="ignore"):  # they would be about points that nobody reported
                tables = (classifier.layout.inputs_from(each.frame()) for each in parts)
                return np.concatenate([reading.columns(each).take(used, 1) for each in tables])

        def of_one_person(values: Matrix) -> Matrix:
            return columns(sample.take(np.zeros(len(values), dtype=int)).with_values(values))

        self.low, self.high = np.maximum(model.domain.low, -_FAR), np.minimum(model.domain.high, _FAR)
        for place, codes in model.domain.codes.items():
            self.low[place] = self.high[place] = codes[0]
        cuts, self.exact = find_cuts(trees, of_one_person, model.everyone.values, self.low, self.high)
        self.exact[list(model.domain.codes)] = False
        self.sum = SumOfTrees(trees, cuts, columns)

        # As in a search, the columns are those from before the change.
        before = sample.take(np.append(np.arange(len(sample)), np.arange(_MADE_UP) % len(sample)))
        after = before.with_values(np.vstack([sample.values, self._made_up(before.values[len(sample) :])]))
        self._sums = self.sum.at(columns(before), after.values)
        self._sum_error = _SUM_ERROR * max(np.abs(self._sums).max(), 1.0)
        with warnings.catch_warnings(action="ignore"):
            self._scores, self._accepted = classifier.score(after), classifier.accepts(after)
        if self._scores[self._sums.argmax()] < self._scores[self._sums.argmin()]:
            self._sums = -self._sums
            np.negative(trees.value, out=trees.value)

    @classmethod
    def read(cls, model: "BlackBox", reader: Callable[[], Reading]) -> "Ensemble | None":
        """None unless the model's scores and verdicts rise with the sum, on the table and beside it."""
        try:
            reading = reader()
            if sum(len(each.left) for each in reading.trees) > LARGEST_MODEL:
                return None
            ensemble = cls(model, reading)
        except Exception:  # a user's transformers, and another version's trees, may raise anything
            return None
        return ensemble if ensemble._rises(ensemble._scores) and ensemble._rises(ensemble._accepted) else None

    def nearest(
        self, reach: Reach, passes: Callable[[Cases], Column], raised_by: float, power: float
    ) -> Lies:
        """As `nearest_accepted`, among the values that the model can score."""
        low = np.maximum(reach.low, np.minimum(self.low, reach.cases.values))
        high = np.minimum(reach.high, np.maximum(self.high, reach.cases.values))
        for_a_move = int(np.clip(_WORK_FOR_A_MOVE // len(self.sum.trees.left), *_NODES_FOR_A_MOVE))
        nodes = NODES_FOR_A_LIE if np.isinf(power) else for_a_move
        goal = Goal(passes, self._least_sum(raised_by), power, nodes)
        return nearest_accepted(self.sum, replace(reach, low=low, high=high), goal)

    def _least_sum(self, raised_by: float) -> float:
        """No smaller sum is accepted. A search finds out from the model whether this one is."""
        needed, sums, scores = self._model.needed + raised_by, self._sums, self._scores
        accepted = scores >= needed if raised_by else self._accepted
        least = self.sum.just_above(sums[~accepted].max(initial=-_FAR))
        if not raised_by and (accepted != (scores >= self._model.classifier.usual_score_needed)).any():
            return float(least)
        # Most scores are the sum or its logistic function, scaled, and then the boundary is known closely.
        links = {np.asarray: np.isfinite(scores), logit: np.abs(scores - 0.5) < 0.5 - _PROBABLE}
        for link, usable in links.items():
            if len(np.unique(scores[usable])) > 2:
                line = np.polynomial.Polynomial.fit(link(scores[usable]), sums[usable], 1)
                error = np.abs(line(link(scores[usable])) - sums[usable]).max()
                if error < self._sum_error:
                    return float(max(least, line(link(needed)) - 2 * error - 1e-9))
        return float(least)

    def _rises(self, answers: Column) -> bool:
        order = np.argsort(self._sums)
        sums, answers = self._sums[order], answers[order]
        clearly_lower = np.searchsorted(sums, sums - self._sum_error)
        best_below = np.maximum.accumulate([-np.inf, *answers])[clearly_lower]
        return bool((best_below <= answers + _SCORE_ERROR).all())

    def _made_up(self, values: Matrix) -> Matrix:
        """Each exact input is left, taken from someone else, or put on one side or the other of a cut."""
        random, values = np.random.default_rng(0), values.copy()
        for place in np.flatnonzero(self.exact).tolist():
            column, cuts = values[:, place], self.sum.cuts_of(place)
            others = random.permutation(column)
            if cuts.size:
                sides = random.choice(np.append(cuts, np.nextafter(cuts, np.inf)), len(column))
                others = np.where(random.random(len(column)) < 0.3, sides, others)
            changed = (random.random(len(column)) < 0.5) & ~np.isnan(column + others)
            column[changed] = others[changed]
        return values


def _joined(trees: list[Tree]) -> tuple[Trees, Column]:
    """The trees as one, and the columns that they use, which are numbered anew."""
    sizes = [len(each.left) for each in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, value, column, threshold, blank_left = (
        np.concatenate([each[part] for each in trees]) for part in range(6)
    )
    offsets, levels = np.repeat(roots, sizes), [np.zeros(0, dtype=np.int64)]
    for root, tree in zip(roots, trees, strict=True):
        for node, codes in tree.left_levels.items():
            threshold[root + node] = np.nan
            levels.append(((root + node) << LEVEL_BITS) + np.asarray(codes, dtype=np.int64))
    used, column = np.unique(np.where(left < 0, 0, column).astype(int), return_inverse=True)
    joined = Trees(
        roots,
        np.where(left < 0, -1, left + offsets).astype(np.int32),
        (right + offsets).astype(np.int32),
        value.astype(float),
        column.astype(np.int32),
        threshold.astype(float),
        blank_left.astype(bool),
        np.sort(np.concatenate(levels)),
    )
    return joined, used
