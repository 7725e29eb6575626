"""Whether people have arrived above the cutoff, and are not only missing below it.

Selection can do anything to the number of declined rows, but leaves the accepted as they were. So each band
of declined scores gets a free term in a regression of "is later", beside the drift of every field. What is
then tested is a surplus of accepted rows of a kind that a response would make.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr

from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.crossing import Excess
from gameable.batch.monitoring.regression import (
    chance_of_later,
    drift_terms,
    fields_of,
    least_squares,
    normal_scores,
    pooled,
)
from gameable.batch.monitoring.scores import ROUNDING
from gameable.core.arrays import Column, Matrix
from gameable.core.people.frames import Cases
from gameable.core.rules.rule import Rule

_FULL_RANGE = 10_000  # rows of a table; past this, ever fewer are used, so that misfit stays below the noise
_MOST_ROWS = 15_000  # of each table
_DECLINED_BANDS = 10
_PILES = (0.004, 0.015, 0.05, 0.12)  # how fast a pile thins out, in shares of all rows
_STEPS_BACK = (0.01, 0.05, 0.2)  # in a field's spreads
_MOST_FIELDS = 6  # that are stepped back
_FEWEST_IN_SHAPE = 15  # rows; with fewer, a surplus is not normal
_DRAWS = 4000


@dataclass(frozen=True, eq=False)
class Arrivals:
    """Rows are those of the earlier table, and then those of the later one."""

    score: Column
    is_later: Column
    weight: Column
    terms: Matrix  # for drift, and for any selection among the declined
    shapes: Matrix  # (rows, kinds of response): how typical each row is of someone who arrived
    applicants_per_row: float  # of the later table

    @cached_property
    def _chance(self) -> Column:
        return chance_of_later(self.terms, self.is_later, self.weight)

    @cached_property
    def _tests(self) -> tuple[Column, Matrix]:
        """The score test of each shape, and their correlations."""
        chance = self._chance
        information = self.weight * chance * (1 - chance)
        fitted = least_squares(self.terms, information, information[:, None] * self.shapes)
        contrasts, surplus = self.shapes - self.terms @ fitted, self.weight * (self.is_later - chance)
        covariance = (contrasts * surplus[:, None] ** 2).T @ contrasts + 1e-9 * np.eye(contrasts.shape[1])
        errors = np.sqrt(np.diag(covariance))
        return surplus @ contrasts / errors, covariance / np.outer(errors, errors)

    @cached_property
    def p_value(self) -> float:
        """The chance that some shape would stand out as far as the clearest does, if nobody had arrived."""
        z, correlation = self._tests
        draws = np.random.default_rng(0).multivariate_normal(
            0 * z, correlation, _DRAWS, method="eigh", check_valid="ignore"
        )
        bound, beyond = len(z) * float(ndtr(-z.max())), np.count_nonzero(draws.max(axis=1) >= z.max())
        return float(min(bound, (beyond + 1) / _DRAWS))  # Bonferroni's bound is the sharper far out

    def excess_below(self, top: float) -> Excess | None:
        """The applicants who arrived with a score up to `top`. None if too few score more to show drift."""
        pile = (self.score >= 0) & (self.score < top)
        return self._excess(pile) if pile.sum() < (self.score >= top).sum() else None

    def clearest_excess(self) -> Excess:
        """The surplus in the clearest shape, which is fewer than arrived."""
        z = self._tests[0]
        shape = self.shapes[:, z.argmax()] / self.shapes[:, z.argmax()].max()
        surplus = self.weight * shape * (self.is_later - self._chance)
        rows = max(float(surplus.sum() / (1 - self.is_later.mean())), 1.0)
        return Excess(rows, rows / max(z.max(), 1.0), math.inf).times(self.applicants_per_row)

    def _excess(self, pile: Column) -> Excess:
        """Drift is fitted to the rows outside the `pile`."""
        outside = self.weight * ~pile
        chance = chance_of_later(self.terms, self.is_later, outside)
        found = self.weight * (pile & self.is_later)
        expected = self.weight * (pile & ~self.is_later) * chance / (1 - chance)
        # Rows outside add to the error through the drift that is fitted to them.
        sway = self.terms @ least_squares(self.terms, outside * chance * (1 - chance), expected)
        error = np.linalg.norm(found - expected - sway * outside * (self.is_later - chance))
        return Excess(float((found - expected).sum()), float(error), float(found.sum())).times(
            self.applicants_per_row
        )


def find_arrivals(earlier: Scored, later: Scored, rule: Rule | None) -> Arrivals:
    """`rule` is the one that scored both tables, if one did."""
    near = _nearest(earlier, later)
    applicants = later.weight @ near[1]
    earlier, later = earlier.sample(_MOST_ROWS, near[0]), later.sample(_MOST_ROWS, near[1])
    score, (is_later, weight) = np.r_[earlier.score, later.score], pooled(earlier, later)
    # Scores that differ by rounding error are ties.
    error = ROUNDING * (float(np.subtract(*np.quantile(score, [0.95, 0.05]))) or 1.0)
    score = np.where(
        score >= 0, np.rint(score / error) * error, np.minimum(np.rint(score / error), -1) * error
    )
    schema, normal = earlier.people.source.schema, normal_scores(score)
    fields = list(fields_of(earlier, later, schema.features))
    terms = np.column_stack([drift_terms(fields, score), normal * (score >= 0), _declined_bands(score)])

    # The share of the earlier rows that lie between each row and the cutoff.
    old = np.sort(score[~is_later])
    cutoff = np.searchsorted(old, 0)
    above = (np.searchsorted(old, score) - cutoff) / len(old)
    piles = [(score >= 0) * np.exp(-np.abs(above) / width) for width in _PILES]
    movable = {
        *schema.space.fakeable_inputs,
        *(name for name, can in zip(schema.names, schema.space.movable, strict=True) if can),
    }
    fixed = drift_terms((each for each in fields if each.name not in movable), score)
    shapes = [*piles, *_fixed_as_below(fixed, normal, piles[-1])]
    if rule is not None:
        for stepped in _stepped_back(earlier, later, rule):
            below = (cutoff - np.searchsorted(old, stepped + error, "right")) / len(old)
            shapes.append((score >= 0) * (stepped < 0) * np.exp(-np.abs(below) / _PILES[-1]))
    shapes = [each for each in shapes if each.sum() ** 2 > _FEWEST_IN_SHAPE * (each @ each)] or piles[-1:]
    return Arrivals(
        score, is_later, weight, terms, np.reshape(shapes, (-1, len(score))).T, applicants / len(later)
    )


def _nearest(earlier: Scored, later: Scored) -> tuple[Column, Column]:
    """The rows that are used. Of very large tables, those nearest the cutoff on each side."""
    share = (_FULL_RANGE / min(len(earlier), len(later))) ** 0.25
    low, high = -np.inf, np.inf
    if share < 1:
        below, above = earlier.score[earlier.score < 0], earlier.score[earlier.score >= 0]
        top = np.quantile(above, share)
        if len(np.unique(above[above <= top])) >= 20:  # a pile may cover that many values of a coarse card
            low, high = np.quantile(below, 1 - share), top
    old, new = ((low <= each.score) & (each.score <= high) for each in (earlier, later))
    return old, new


def _declined_bands(score: Column) -> Matrix:
    """Narrower towards the cutoff, where selection is most often sharp."""
    edges = np.unique(np.quantile(score[score < 0], 1 - np.linspace(1, 0, _DECLINED_BANDS + 1)[:-1] ** 1.5))
    band = np.where(score < 0, np.searchsorted(edges, score, "right") - 1, -1)
    return 1.0 * (band[:, None] == np.arange(len(edges)))


def _fixed_as_below(fixed: Matrix, score: Column, pile: Column) -> Iterator[Column]:
    """Whoever bought their score keeps the fixed inputs of someone who scores less."""
    ones = np.ones(len(score))
    worth = fixed @ least_squares(fixed, ones, score)
    by_score = np.column_stack([ones, score, score**2])
    lacking = by_score @ least_squares(by_score, pile, pile * worth) - worth
    spread = math.sqrt(pile @ lacking**2 / pile.sum())
    if spread > 0.01:
        lacking = np.clip(lacking / spread, -2.5, 2.5)
        yield pile * np.exp(lacking / 2)
        yield np.sqrt(pile) * np.exp(lacking)


def _stepped_back(earlier: Scored, later: Scored, rule: Rule) -> Iterator[Column]:
    """Accepted rows' scores with one field a little worse, and then with whichever is worst.

    Under a card or a tree, whoever just clears an edge can land far above the cutoff. A step back finds them.
    """
    schema = earlier.people.source.schema
    accepted = np.r_[earlier.score, later.score] >= 0
    tables = [Cases.of(each.people, each.people.reported).take(each.score >= 0) for each in (earlier, later)]
    everyone = earlier.people.arrivals.values[0]
    effects = score_effects(
        earlier, rule, [name for name, can in zip(schema.names, schema.space.movable, strict=True) if can]
    )
    places = [place for place in np.argsort(-np.abs(effects))[:_MOST_FIELDS] if effects[place]]
    for size in _STEPS_BACK:
        worst = np.zeros(len(accepted))
        for place in places:
            score, step = np.zeros(len(accepted)), size * schema.spread[place]
            if len(values := np.unique(everyone[:, place])) < 200:  # a field that moves in whole steps
                step = max(step, float(np.nanmedian(np.diff(values))))
            step *= -np.sign(effects[place])
            score[accepted] = np.concatenate([_probed(cases, place, step, rule) for cases in tables])
            worst = np.minimum(worst, score)
            yield score
        if len(places) > 1:
            yield worst


def score_effects(rows: Scored, rule: Rule, names: list[Any]) -> Column:
    """By numeric input, the mean gain in score over half of its spread. 0 unless it is among `names`."""
    sample, schema = rows.sample(300).people, rows.people.source.schema
    cases, effects = Cases.of(sample, sample.reported), np.zeros(len(schema.names))
    for place in (place for place, name in enumerate(schema.names) if name in names):
        up, down = (_probed(cases, place, side * schema.spread[place] / 4, rule) for side in (1, -1))
        effects[place] = np.where(
            np.isfinite(up) & np.isfinite(down), np.nan_to_num(up) - np.nan_to_num(down), 0
        ).mean()
    return effects


def _probed(cases: Cases, place: int, step: float, rule: Rule) -> Column:
    """The scores with one input moved, within its limits. NaN where the rule has none."""
    if not len(cases):
        return np.zeros(0)
    schema, values = cases.source.schema, np.array(cases.values)
    low, high = (
        schema.center[place] + schema.unit[place] * each[place]
        for each in (schema.space.low, schema.space.high)
    )
    column = values[:, place]
    values[:, place] = np.clip(column + step, np.minimum(low, column), np.maximum(high, column))
    score = rule.probe(cases.changed(values), cases.values)
    return np.where(np.isfinite(score), score, np.nan)
