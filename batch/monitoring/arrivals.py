"""Whether people have arrived above the cutoff, and are not only missing below it.

Selection can do anything to the number of declined rows, but leaves the accepted as they were. So each band
of declined scores gets a free term in a regression of "is later", beside the drift of every field. What is
then tested is a surplus of accepted rows of a kind that a response would make.
"""

import math
from collections.abc import Iterator
from itertools import compress
from typing import Any, Literal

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
_TOPS = np.geomspace(0.002, 0.2, 12)  # of a pile, in shares of all rows
_DEPTHS = (0.04, 0.08, 0.15, 1)  # of a hole, likewise
_MOST_LANDINGS = 4
_SURPLUS, _STEP = 3.0, 3.5  # standard errors, past which each is clear
_LOST, _GAINED = -2.6, 2.5  # standard errors, between which a hole and a pile balance


class Arrivals:
    """Matrices have the rows of the earlier table and then those of the later one, and a column per term."""

    def __init__(self, earlier: Scored, later: Scored) -> None:
        near = _nearest(earlier, later)
        applicants = float(later.weight @ near[1])
        earlier, later = earlier.sample(_MOST_ROWS, near[0]), later.sample(_MOST_ROWS, near[1])
        self.applicants_per_row = applicants / len(later)
        self.is_later, self.weight = pooled(earlier, later)
        # Scores that differ by rounding error are ties.
        score = np.r_[earlier.score, later.score]
        error = ROUNDING * (float(np.subtract(*np.quantile(score, [0.95, 0.05]))) or 1.0)
        accepted, steps = score >= 0, np.rint(score / error)
        score = np.where(accepted, steps, np.minimum(steps, -1)) * error

        schema, normal = earlier.people.source.schema, normal_scores(score)
        fields = list(fields_of(earlier, later, schema.inputs))
        self.drift = drift_terms(fields, score)
        self.drift_and_selection = np.column_stack([self.drift, normal * accepted, _declined_bands(score)])

        old = np.sort(score[~self.is_later])

        def distance(scores: Column, side: Literal["left", "right"]) -> Column:
            """The share of the earlier rows that lie between each of these scores and the cutoff."""
            return np.abs(np.searchsorted(old, scores, side) - np.searchsorted(old, 0)) / len(old)

        # A shape says how typical each row is of someone who arrived by one kind of response.
        above = distance(score, "left")
        piles = [accepted * np.exp(-above / width) for width in _PILES]
        movable = list(compress(schema.names, schema.space.as_seen.movable))
        fixed = (each for each in fields if each.name not in (*movable, *schema.space.fakeable_inputs))
        shapes = [*piles, *_fixed_as_below(drift_terms(fixed, score), normal, piles[-1])]
        # A landing is a set of accepted rows among which people may have arrived.
        landings = [accepted & (above < top) for top in _TOPS]
        for stepped in () if earlier.by_refits else _stepped_back(earlier, later, movable):
            landings.append(accepted & (stepped < 0))
            shapes.append(landings[-1] * np.exp(-distance(stepped + error, "right") / _PILES[-1]))
        shapes = [each for each in shapes if each.sum() ** 2 > _FEWEST_IN_SHAPE * (each @ each)] or piles[-1:]
        landings = [each for each in landings if each.sum() < 0.75 * accepted.sum()] or landings[:1]
        self.shapes, self.landings = np.column_stack(shapes), np.column_stack(landings)
        # The holes are ever wider ranges of declined scores.
        self.holes = ~accepted[:, None] & (distance(score, "right")[:, None] < _DEPTHS)

    def p_value(self) -> float:
        """The chance that some shape would stand out as far as the clearest does, if nobody had arrived."""
        z, correlation = self._tests(self.shapes, self.drift_and_selection, self.weight)
        draws = np.random.default_rng(0).multivariate_normal(
            0 * z, correlation, _DRAWS, method="eigh", check_valid="ignore"
        )
        bound, beyond = len(z) * float(ndtr(-z.max())), np.count_nonzero(draws.max(axis=1) >= z.max())
        return float(min(bound, (beyond + 1) / _DRAWS))  # Bonferroni's bound is the sharper far out

    def counted(self) -> tuple[Excess, bool]:
        """The applicants who arrived, and whether as many are missing below the cutoff.

        The clearest of the `landings` starts the pile, and others join it if they have a surplus of their
        own. The `holes` have free terms, so nobody who is only missing is counted.
        """
        terms, pile = np.column_stack([self.drift, self.holes]), np.zeros(len(self.weight), bool)
        for _ in range(_MOST_LANDINGS):
            z = self._tests(self.landings, terms, self.weight * ~pile)[0]
            if pile.any() and z.max() < _SURPLUS:
                break
            pile |= self.landings[:, z.argmax()]
        return self._excess(pile, terms), self._conserved(pile)

    def _conserved(self, pile: Column) -> bool:
        """Whether no hole has lost more than the `pile` has gained, and all is as before below the hole."""
        both = self.holes | pile[:, None]
        net = self._tests(both, self.drift, self.weight)[0]
        enough = both[:, np.argmax(np.r_[net[:-1] < _GAINED, True])]  # the narrowest to account for the pile
        step = self._tests(self.holes[:, -1:], self.drift, self.weight * ~enough)[0]
        return bool(net.min() > _LOST and abs(step[0]) < _STEP)

    def _tests(self, shapes: Matrix, terms: Matrix, weight: Column) -> tuple[Column, Matrix]:
        """The score test of each shape beside the `terms`, and their correlations."""
        chance = chance_of_later(terms, self.is_later, weight)
        information = weight * chance * (1 - chance)
        contrasts = shapes - terms @ least_squares(terms, information, information[:, None] * shapes)
        surplus = weight * (self.is_later - chance)
        covariance = (contrasts * surplus[:, None] ** 2).T @ contrasts + 1e-9 * np.eye(contrasts.shape[1])
        errors = np.sqrt(np.diag(covariance))
        return surplus @ contrasts / errors, covariance / np.outer(errors, errors)

    def _excess(self, pile: Column, terms: Matrix) -> Excess:
        """Drift is fitted to the rows outside the `pile`."""
        outside = self.weight * ~pile
        chance = chance_of_later(terms, self.is_later, outside)
        found = self.weight * (pile & self.is_later)
        expected = self.weight * (pile & ~self.is_later) * chance / (1 - chance)
        # Rows outside add to the error through the drift that is fitted to them.
        sway = terms @ least_squares(terms, outside * chance * (1 - chance), expected)
        error = np.linalg.norm(found - expected - sway * outside * (self.is_later - chance))
        rows = (found - expected).sum(), error, found.sum()
        return Excess(*(float(each) * self.applicants_per_row for each in rows))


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


def _stepped_back(earlier: Scored, later: Scored, movable: list[Any]) -> Iterator[Column]:
    """Accepted rows' scores with one field a little worse, and then with whichever is worst.

    Under a card or a tree, whoever just clears an edge can land far above the cutoff. A step back finds them.
    """
    schema = earlier.people.source.schema
    accepted = np.r_[earlier.score, later.score] >= 0
    tables = [_cases(each).take(each.score >= 0) for each in (earlier, later)]
    everyone, effects = earlier.people.arrivals.values[0], score_effects(earlier, movable)
    places = [place for place in np.argsort(-np.abs(effects))[:_MOST_FIELDS] if effects[place]]
    for size in _STEPS_BACK:
        worst = np.zeros(len(accepted))
        for place in places:
            score, step = np.zeros(len(accepted)), size * schema.spread[place]
            if len(values := np.unique(everyone[:, place])) < 200:  # a field that moves in whole steps
                step = max(step, float(np.nanmedian(np.diff(values))))
            step *= -np.sign(effects[place])
            score[accepted] = np.concatenate([_probed(cases, place, step, later.rule) for cases in tables])
            worst = np.minimum(worst, score)
            yield score
        if len(places) > 1:
            yield worst


def score_effects(rows: Scored, names: list[Any]) -> Column:
    """By numeric input, the mean gain in score over half of its spread. 0 unless it is among `names`."""
    cases, schema = _cases(rows.sample(300)), rows.people.source.schema
    effects = np.zeros(len(schema.names))
    for place in (place for place, name in enumerate(schema.names) if name in names):
        up, down = (_probed(cases, place, side * schema.spread[place] / 4, rows.rule) for side in (1, -1))
        effects[place] = np.nan_to_num(up - down).mean()
    return effects


def _cases(rows: Scored) -> Cases:
    return Cases.of_people(rows.people, rows.people.reported)


def _probed(cases: Cases, place: int, step: float, rule: Rule) -> Column:
    """The scores with one input moved, within its limits. NaN where the rule has none."""
    if not len(cases):
        return np.zeros(0)
    schema, values = cases.source.schema, np.array(cases.values)
    limits = np.array([schema.space.low[place], schema.space.high[place]])
    low, high = schema.center[place] + schema.unit[place] * limits
    column = values[:, place]
    values[:, place] = np.clip(column + step, np.minimum(low, column), np.maximum(high, column))
    score = rule.probe(cases.changed(values), cases.values)
    return np.where(np.isfinite(score), score, np.nan)
