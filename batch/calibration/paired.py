"""Comparing the same people, before and after they could respond."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gameable.batch.calibration.comparison import FEW, FEWEST, Comparison, Pair, changed_blanks, just_below
from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.earlier import ROUNDING, Earlier
from gameable.batch.calibration.summaries import Applications, band_edges, of_pairs
from gameable.batch.later import Later
from gameable.core import counting
from gameable.core.arrays import Column, Matrix, PerFeature, Vector
from gameable.core.errors import InputError
from gameable.core.people.population import People
from gameable.core.streams import generator

_CLEAR = 3.5  # standard errors; a trend that is less clear is taken for none
_AS_OFTEN = 0.8  # the declined come back at least this often, for each time that the accepted do


class Paired(Comparison):
    paired = True

    def __init__(self, earlier: Earlier, later: Later, fitted: list[str], outcomes: Any) -> None:
        super().__init__(earlier, later, fitted, outcomes)
        schema, places = self.source.schema, later.earlier_rows
        assert places is not None
        self._check_who_came_back(later, np.isin(np.arange(earlier.people.count), places))
        left_out = changed_blanks(later.people, later) | changed_blanks(earlier.people, later)[places]
        matched = np.flatnonzero((places >= 0) & ~left_out)
        matched = matched[np.argsort(places[matched])]  # the later table's order must not matter
        rows = places[matched]
        score, people = earlier.score[rows], earlier.people.only(rows)
        near = just_below(score, earlier.weight[rows])
        self._caution(near, "of the people in both tables were just below the cutoff")
        after = later.people.arrivals.only(matched)
        blank = np.isnan(after.values[0]) | np.isnan(people.arrivals.values[0])
        changes = np.where(blank | schema.space.hidden, 0.0, after.start[0] - people.real[0])

        # The upper half of the accepted show the drift. Some of the rest show whether people drift first.
        accepted = np.flatnonzero(score >= 0)
        accepted = accepted[np.argsort(score[accepted], kind="stable")]
        safe, close = accepted[len(accepted) // 2 :], accepted[: len(accepted) // 2]
        self._roundings, safe = _roundings(later, people.arrivals.values[0], after.values[0], safe)
        gains = self._later.score[matched[safe]] - score[safe]
        if len(safe) < FEWEST:
            none = np.zeros_like(changes[:1])
            self.drift, least_move = Drift(none, none, np.zeros(1), schema.space.step), 0.0
            self.notes.append(
                "Too few accepted people are in both tables to show ordinary drift, so every change was "
                "taken for a response. That makes moving look cheaper than it is."
            )
        else:
            unmoved = people.only(safe)
            other = gains + score[safe] - earlier.scored(unmoved, unmoved.real + changes[safe])
            self.drift = Drift(unmoved.real[0], changes[safe], other, schema.space.step)
            least_move = float(np.quantile(np.abs(gains - np.median(gains)), 0.95))
        rejected = np.flatnonzero(score < 0)
        if self._later.outcome is None:
            close = close[: max(len(rejected) // 4, FEW)]
        kept = np.sort(np.concatenate([rejected, close]))

        everyone = earlier.people.arrivals
        self._arrivals = everyone.only(rows[kept]) if self._only_rejected else everyone
        self._rows = slice(None) if self._only_rejected else rows[kept]
        compared = people.arrivals.only(kept)
        before = self._applications(score[kept], compared)
        seen = self._later.take(matched[kept])
        if seen.outcome is not None:
            self._first_chance = self.source.chance(compared.start, compared.rows)[0]
        # A blank that is filled is a change in score alone, unless the scenario lets people fill it.
        fixed = np.array([schema.features[name].blank == "fixed" for name in schema.names])
        values = np.where((blank[kept] & fixed)[:, self.fields], before.values, seen.values)
        seen = replace(seen, weight=before.weight, values=values, groups=before.groups)
        self.observed = before, self._beside_first_chance(seen)
        inside = seen.score >= 0
        self._learn_what_is_known(seen, inside & (before.score < 0), inside & (before.score >= 0))
        edges = band_edges(before, (0.3,), also=[0])
        self.summaries = partial(of_pairs, edges=edges, least_move=least_move + ROUNDING)

    def simulated(self, changes: Changes | None, seed: int) -> Pair:
        random, arrivals = generator(seed, "drift"), self._arrivals
        drift, other = self.drift.drawn(arrivals.start[0], random)
        if arrivals.missing is not None:
            drift[arrivals.missing[0]] = 0.0
        # Nobody knows whether people drift and then aim, or aim and then drift. A rule that is no sum of
        # terms would have to be explained anew from each place, so there they aim first.
        share_first = np.clip(random.uniform(-1, 2), 0, 1)
        if share_first and self.earlier.rule.additive:
            first = drift * (random.random((len(drift), 1)) < share_first)
            values = People.arriving(self.source, arrivals).values(arrivals.start + first)
            start = self.source.schema.coordinates(values)
            arrivals, drift = replace(arrivals, values=values, start=start), drift - first
        moved = self.earlier.response(changes, arrivals, seed)
        reported, kept = self._rounded(moved, moved.reported + drift, random), self._rows
        score = (self.earlier.scored(moved, reported) + other)[kept]
        later = replace(self.observed[0], score=score, values=self._fields_of(reported[0, kept]))
        real, fake = (moved.real + drift)[0, kept], np.broadcast_to(moved.fake, reported.shape)[0, kept]
        assert arrivals.rows is not None
        later = self._with_truth(later, real, fake, arrivals.rows[:, kept], random)
        return self.observed[0], self._beside_first_chance(later)

    def _rounded(self, people: People, reported: PerFeature, random: np.random.Generator) -> PerFeature:
        for place, step, share in self._roundings:
            values = people.values(reported)[0, :, place]
            change = np.nan_to_num(np.rint(values / step) * step - values) / self.source.schema.unit[place]
            reported[0, :, place] += change * (random.random(len(values)) < share)
        return reported

    def _check_who_came_back(self, later: Later, came: Column) -> None:
        declined, weight = self.earlier.score < 0, self.earlier.weight
        fewer, more = (counting.mean(came, weight, each).item() for each in (declined, ~declined))
        if not fewer < _AS_OFTEN * more:
            return
        if only_accepted := later.changed("accepted_only"):
            raise InputError(only_accepted[0].sentence)
        self.notes.append(
            f"{fewer:.0%} of the declined are in the later table, against {more:.0%} of the accepted. If "
            "those who moved were likelier to come back, moving looks cheaper and more common than it is."
        )

    def _beside_first_chance(self, later: Applications) -> Applications:
        return later if later.outcome is None else replace(later, outcome=later.outcome - self._first_chance)


class Drift:
    """The changes of people who were so far above the cutoff that they had no reason to move.

    High values tend to fall back and low ones to rise. That trend is carried on to the rejected, whose
    rise would otherwise pass for a response.
    """

    def __init__(self, start: Matrix, changes: Matrix, other: Column, step: Vector) -> None:
        """`start` and `changes` are coordinates. `other` is what categories and blanks add to a score."""
        self.center, self.other, self.step = start.mean(axis=0), other, step
        away = start - self.center
        size = np.maximum((away**2).sum(axis=0), np.finfo(float).tiny)
        trend = (away * changes).sum(axis=0) / size
        rest = changes - changes.mean(axis=0) - trend * away
        error = np.sqrt(((away * rest) ** 2).sum(axis=0)) / size
        clear = np.abs(trend) > _CLEAR * error
        self.trend, self.trend_error = clear * trend, clear * error
        self.changes = changes - self.trend * away

    def drawn(self, start: Matrix, random: np.random.Generator) -> tuple[Matrix, Column]:
        """A change in features and in the rest of the score for each person, with the estimate's error."""
        count = len(self.other)
        copied = random.integers(count, size=count)[random.integers(count, size=len(start))]
        changes = self.changes.take(copied, axis=0)
        if self.trend.any():
            changes += random.normal(self.trend, self.trend_error) * (start - self.center)
            whole = self.step > 0
            steps = changes[:, whole] / self.step[whole]
            changes[:, whole] = np.floor(steps + random.random(steps.shape)) * self.step[whole]
        return changes, self.other[copied]


def _roundings(
    later: Later, before: Matrix, after: Matrix, rows: Column
) -> tuple[list[tuple[int, float, float]], Column]:
    """Each new rounding's column, step and share, as these `rows` show it, and the rows that it spared.

    Rounding heaps people on a round cutoff, as no drift does, so it is simulated apart.
    """
    names, roundings = later.people.source.schema.names, []
    new = {(each.value, names.index(each.column)) for each in later.changed("rounding") if each.share > 0}
    for step, place in sorted(new, reverse=True):
        values = np.array([before[rows, place], after[rows, place]])
        was, now = np.isclose(values, np.rint(values / step) * step)
        roundings.append((place, step, (now & ~was).sum() / max((~was).sum(), 1)))
        rows = rows[~now]
    return roundings, rows
