"""Comparing two samples of different people."""

import re
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from gameable.batch.calibration.comparison import NEAR, Comparison, Pair, changed_blanks
from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.earlier import Earlier
from gameable.batch.calibration.summaries import LANDINGS, Applications, band_edges, of_samples
from gameable.batch.later import Later
from gameable.batch.later.changes import rounded_alike
from gameable.batch.later.scored import row_weights, with_weights
from gameable.core import counting
from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.people.population import People
from gameable.core.streams import generator

# The most that a new sample may lean towards high scores, wide ones and skewed ones.
_MOST_TILT = np.array([0.4, 0.15, 0.02])
_MOST_DRAWN = 5  # times the later table's rows, before those of greater weight are thinned


class Unpaired(Comparison):
    """Both tables are drawn anew in a simulation, as each has a sampling error."""

    paired = False

    def __init__(self, earlier: Earlier, later: Later, fitted: list[str], outcomes: Any) -> None:
        self._people = _recorded_alike(earlier.people, later, "earlier")
        alike = replace(later.scored, people=_recorded_alike(later.people, later, "later"))
        super().__init__(earlier, replace(later, scored=alike), fitted, outcomes)
        seen, score, weight = self._later, self._later.score, self._later.weight
        near = round(counting.effective_size(np.abs(score) < NEAR, weight).item())
        self._caution(near, "of the later table's rows are near the cutoff")
        if (score >= 0).all() or (score < 0).all():
            raise InputError(
                "The rule gives every row of the later table the same decision. Without IDs, calibration "
                "needs all applications, accepted and rejected."
            )
        # How many applicants a row of the declined stands for, and one of the accepted.
        sides = weight[score < 0], weight[score >= 0]
        self._row_weight = np.array([each @ each / each.sum() for each in sides])
        if self._groups.size:
            seen = replace(seen, groups=later.groups()[:, None] == self._groups)
        before = self._applications(earlier.scored(self._people), self._people.arrivals)
        self.observed = before, seen
        if (only_accepted := later.changed("accepted_only")) and not _declined_arrived(before, seen):
            raise InputError(only_accepted[0].sentence)
        self._learn_what_is_known(seen, (score >= 0) & (score < NEAR / 2), score >= NEAR / 2)
        self._tilts = _tilts(before.score, before.weight)
        # A graph of ties, and the explanations that a black box keeps, belong to the table's own rows.
        network = earlier.setup.parameters.network
        self._own_rows = not isinstance(network, str | None) or not earlier.rule.additive
        by_field = any(re.search(r"^features\.|prelec|perceiver", name) for name in fitted)
        edges = band_edges(before, (0.3, 0.5, 0.7, 0.85), also=LANDINGS)
        self.summaries = partial(of_samples, edges=edges, by_field=by_field)

    def simulated(self, changes: Changes | None, seed: int) -> Pair:
        random, before, everyone = generator(seed, "drift"), self.observed[0], self._people.arrivals
        total = self._later.weight.sum()
        each_weighs = max(self._row_weight.min(), total / (_MOST_DRAWN * len(self._later.score)))
        # The later table is of other people, from a population that has drifted by an unknown amount.
        chances = before.weight * np.exp((random.uniform(-1, 1, (len(self._tilts), 1)) * self._tilts).sum(0))
        copies = random.multinomial(round(total / each_weighs), chances / chances.sum())
        rows = np.repeat(np.arange(len(copies)), copies)
        score, real = before.score[rows], everyone.start[0].take(rows, axis=0)
        fake = np.zeros_like(real)
        acting = np.flatnonzero(score < 0) if self._only_rejected else np.arange(len(rows))
        if acting.size:
            arrivals = everyone if self._own_rows else replace(everyone.only(rows[acting]), weight=None)
            moved = self.earlier.response(changes, arrivals, seed)
            own = rows[acting] if self._own_rows else slice(None)
            score[acting] = self.earlier.scored(moved)[own]
            real[acting] = moved.real[0, own]
            fake[acting] = np.broadcast_to(moved.fake, moved.real.shape)[0, own]
        # The declined and the accepted are each thinned to as few rows as the later table has of them.
        weight = np.maximum(self._row_weight, each_weighs)[(score >= 0).astype(int)]
        kept = np.flatnonzero(random.random(len(rows)) * weight < each_weighs)
        later = Applications(score, weight, self._fields_of(real + fake), before.groups[rows])
        table_rows = None if everyone.rows is None else everyone.rows[:, rows]
        later = self._with_truth(later, real, fake, table_rows, random)
        return before.take(random.integers(len(before.score), size=len(before.score))), later.take(kept)


def _tilts(scores: Column, weight: Column) -> Matrix:
    """The smooth ways in which a new sample may favour some scores, at their strongest."""
    from scipy.special import ndtri

    level = np.unique(scores, return_inverse=True)[1]
    shares = np.bincount(level, weight) / weight.sum()
    z = ndtri(np.clip(shares.cumsum() - shares / 2, 0.006, 0.994))[level]
    return _MOST_TILT[:, None] * np.array([z, z**2, z**3 - 3 * z])


def _declined_arrived(earlier: Applications, later: Applications) -> bool:
    """Whether most of the declined who are missing are found just above the cutoff."""
    edges = np.array([0, NEAR / 2])
    (declined, near, far), (_, near_now, far_now) = earlier.counts(edges), later.counts(edges)
    return bool(near_now * far > (near + declined / 2) * far_now)


def _recorded_alike(people: People, later: Later, table: Literal["earlier", "later"]) -> People:
    """Rounded as often as in the other table. Where blanks changed, the rows that have them weigh nothing."""
    people = rounded_alike(people, later.changes, table)
    blank = changed_blanks(people, later)
    return with_weights(people, row_weights(people.arrivals) * ~blank) if blank.any() else people
