"""Comparing two samples of different people."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.drift import new_sample, tilts
from gameable.batch.calibration.summaries import Applications, Summaries
from gameable.batch.calibration.tables import NEAR, Comparison, Earlier, Pair, changed_blanks, row_weights
from gameable.batch.later import Later
from gameable.batch.later.changes import rounded_alike
from gameable.core import counting
from gameable.core.errors import InputError
from gameable.core.people.population import People
from gameable.core.streams import generator
from gameable.data.tables.columns import find_column, value_key

_MOST_DRAWN = 5  # times the later table's rows, before those of greater weight are thinned


class Unpaired(Comparison):
    """Both tables are drawn anew in a simulation, as each has a sampling error."""

    def __init__(self, earlier: Earlier, later: Later, fitted: list[str], *options: Any) -> None:
        self._people = _recorded_alike(earlier.people, later, "earlier")
        later = replace(
            later, scored=replace(later.scored, people=_recorded_alike(later.people, later, "later"))
        )
        super().__init__(earlier, later, fitted, *options)
        score, weight, p = self._later.score, self._later.weight, earlier.published.setup.parameters
        near = round(counting.effective_size(np.abs(score) < NEAR, weight).item())
        self._caution(near, "of the later table's rows are near the cutoff")
        if (score >= 0).all() or (score < 0).all():
            raise InputError(
                "The rule gives every row of the later table the same decision. Without IDs, calibration "
                "needs all applications, accepted and rejected."
            )
        # How many applicants a row of the declined stands for, and one of the accepted.
        self._row_weight = np.array(
            [weight[each] @ weight[each] / weight[each].sum() for each in (score < 0, score >= 0)]
        )
        seen = self._later
        if self._groups:
            keys = later.frame[find_column(later.frame.columns, p.group, "group")].map(value_key)
            seen = replace(seen, groups=np.column_stack([keys == value_key(each) for each in self._groups]))
        before = self._applications(
            earlier.scored(self._people, self._people.reported), self._people.arrivals
        )
        self.observed = before, seen
        only_accepted = [each for each in later.changes if each.kind == "accepted_only"]
        if only_accepted and not _declined_arrived(before, seen):
            raise InputError(only_accepted[0].sentence)
        self._learn_what_is_known(seen, (score >= 0) & (score < NEAR / 2), score >= NEAR / 2)
        self._tilts = tilts(before.score, before.weight)
        # A graph of ties, and the explanations that a black box keeps, belong to the table's own rows.
        self._own_rows = not isinstance(p.network, str | None) or not earlier.published.rule.additive
        by_field = any(
            name.startswith("features.") or "prelec" in name or "perceiver" in name for name in fitted
        )
        self.summaries = Summaries.in_bands(before, paired=False, least_move=0.0, by_field=by_field)

    def simulated(self, changes: Changes | None, seed: int) -> Pair:
        random, before, everyone = generator(seed, "drift"), self.observed[0], self._people.arrivals
        total = self._later.weight.sum()
        each_weighs = max(self._row_weight.min(), total / (_MOST_DRAWN * len(self._later.score)))
        rows = new_sample(self._tilts, before.weight, round(total / each_weighs), random)
        score, real = before.score[rows], everyone.start[0].take(rows, axis=0)
        fake = np.zeros_like(real)
        acting = np.flatnonzero(score < 0) if self._only_rejected else np.arange(len(rows))
        if acting.size:
            arrivals = everyone if self._own_rows else replace(everyone.only(rows[acting]), weight=None)
            moved = self.earlier.published.response(changes, arrivals, seed)
            own = rows[acting] if self._own_rows else slice(None)
            score[acting] = self.earlier.scored(moved, moved.reported)[own]
            real[acting], fake[acting] = (
                moved.real[0, own],
                np.broadcast_to(moved.fake, moved.real.shape)[0, own],
            )
        # The declined and the accepted are each thinned to as few rows as the later table has of them.
        weight = np.maximum(self._row_weight, each_weighs)[(score >= 0).astype(int)]
        kept = np.flatnonzero(random.random(len(rows)) * weight < each_weighs)
        later = Applications(score, weight, self._fields_of(real + fake), before.groups[rows])
        later = self._with_truth(
            later, real, fake, None if everyone.rows is None else everyone.rows[:, rows], random
        )
        return before.take(random.integers(len(before.score), size=len(before.score))), later.take(kept)


def _declined_arrived(earlier: Applications, later: Applications) -> bool:
    """Whether most of the declined who are missing are found just above the cutoff."""
    (declined, near, far), (_, near_now, far_now) = (
        each.counts(np.array([0, NEAR / 2])) for each in (earlier, later)
    )
    return bool(near_now * far > (near + declined / 2) * far_now)


def _recorded_alike(people: People, later: Later, table: Literal["earlier", "later"]) -> People:
    """Rounded as often as in the other table. Where blanks changed, the rows that have them weigh nothing."""
    people = rounded_alike(people, later.changes, table)
    if not (blank := changed_blanks(people, later)).any():
        return people
    weight = row_weights(people.arrivals) * ~blank
    return People.arriving(people.source, replace(people.arrivals, weight=weight[None]))
