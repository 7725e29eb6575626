"""The two tables that a calibration compares, and simulations of the later one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.drift import Drift, new_sample, tilts
from gameable.batch.calibration.ranges import Gaps
from gameable.batch.calibration.response import Published
from gameable.batch.calibration.summaries import Applications, Summaries
from gameable.batch.later import Later
from gameable.core.arrays import Column, Matrix, PerFeature
from gameable.core.errors import InputError
from gameable.core.people.population import Arrivals, People, first_people
from gameable.core.streams import Streams, generator
from gameable.data.tables.columns import find_column, find_value, is_numeric, value_key

FEWEST, FEW = 30, 200  # rows near the cutoff
_NEAR = 1.0  # standard deviations of the score
_ROUNDING = 1e-7  # someone who aims at the cutoff may land this far below it
_MOST_FIELDS = 12

Pair = tuple[Applications, Applications]


class Earlier:
    """The scenario's people, and the scale of their scores."""

    def __init__(self, published: Published) -> None:
        setup, self.published = published.setup, published
        streams = Streams((published.seed,), int(setup.parameters.n_people or 0), setup.cache)
        self.people = first_people(setup.source, setup.parameters, streams)
        lead = published.rule.score_of(self.people, self.people.reported)[0]
        self.scale = float(np.clip(lead, *np.quantile(lead, [0.01, 0.99])).std()) or 1.0
        self.score = self.scored(self.people, self.people.reported)
        if not setup.source.schema.space.can_change:
            raise InputError("No feature of this scenario can change, so there is no response to measure.")
        _too_few(_just_below(self.score), "of the scenario's people are just below the cutoff")

    @property
    def gaps(self) -> Gaps:
        rule, movable = self.published.rule, self.people.source.schema.space.movable
        steepness = np.asarray(rule.steepness).item() or 1.0
        usable = float(np.linalg.norm(rule.linear.weights * movable)) if rule.linear else steepness
        shortfall = -self.score[self.score < 0] * self.scale
        return Gaps(shortfall / steepness, shortfall / (usable or steepness))

    def scored(self, people: People, features: PerFeature) -> Column:
        """In standard deviations past the cutoff."""
        return self.published.rule.score_of(people, features)[0] / self.scale + _ROUNDING


class Comparison(ABC):
    """`observed` is the earlier table and the later one. `simulated` gives such a pair for a setting."""

    observed: Pair
    summaries: Summaries

    def __init__(
        self, earlier: Earlier, later: Later, fitted: list[str], outcomes: Any, verified: Mapping[Any, Any]
    ) -> None:
        self.earlier, self.source = earlier, earlier.people.source
        self.notes: list[str] = []
        schema, rule = self.source.schema, earlier.published.rule
        self._in_spreads = schema.unit / schema.spread
        sway = np.abs(rule.linear.weights.ravel()) if rule.linear else np.ones(len(schema.names))
        # Fixed fields come last. A response through one of them must not pass for one through the others.
        self.fields = np.lexsort((-sway / self._in_spreads, ~schema.space.movable))[:_MOST_FIELDS]
        owners = [name.partition(".")[2].rpartition(".")[0] for name in fitted if name.startswith("groups.")]
        self._groups = [find_value(self.source.groups, each, "group") for each in dict.fromkeys(owners)]
        self._alone = earlier.published.only_the_rejected_matter(fitted)
        self._checked = [schema.names.index(find_column(schema.names, name, "feature")) for name in verified]
        self._later = replace(
            self._applications(earlier.scored(later.people, later.people.reported), later.people.arrivals),
            outcome=None if outcomes is None else self._outcomes(later.frame, outcomes),
            overstated=self._overstated(later, list(verified.values())) if verified else None,
        )

    @abstractmethod
    def simulated(self, changes: Mapping[str, Any], seed: int) -> Pair: ...

    def _applications(self, score: Column, arrivals: Arrivals) -> Applications:
        codes = [self.source.groups.index(each) for each in self._groups]
        group = np.full((len(score), 1), -1) if arrivals.group is None else arrivals.group.T
        return Applications(score, self._fields_of(arrivals.start[0]), group == np.array(codes, dtype=int))

    def _fields_of(self, features: Matrix) -> Matrix:
        return features[:, self.fields] * self._in_spreads[self.fields]

    def _outcomes(self, frame: pd.DataFrame, name: Any) -> Column:
        column = frame[find_column(frame.columns, name, "outcomes")]
        good = value_key(getattr(self.source, "outcomes", (False, True))[1])
        keys = {each: value_key(each) for each in column.dropna().unique()}
        if len(set(keys.values())) != 2 or good not in keys.values():
            raise InputError(
                f"The later outcomes in {column.name!r} must be the good outcome, {good}, one other "
                "value, and blanks where the outcome is not known."
            )
        outcomes = column.astype(object).map({each: float(key == good) for each, key in keys.items()})
        return outcomes.to_numpy(dtype=float, na_value=np.nan)

    def _overstated(self, later: Later, names: list[Any]) -> Matrix:
        columns = [later.frame[find_column(later.frame.columns, name, "verified")] for name in names]
        if text := [each.name for each in columns if not is_numeric(each)]:
            raise InputError(
                f"The verified column {text[0]!r} must hold numbers, or blanks where none is known."
            )
        true = np.column_stack([each.to_numpy(dtype=float, na_value=np.nan) for each in columns])
        reported = later.people.arrivals.values[0][:, self._checked]
        return (reported - true) / self.source.schema.spread[self._checked]

    def _learn_what_is_known(self, later: Applications, arrived: Column, settled: Column) -> None:
        """How often the truth is known of those who may have moved and of the rest, and honest slips."""
        for what, truth in (("a later outcome", later.outcome), ("a verified value", later.overstated)):
            if truth is not None:
                known = np.isfinite(truth.reshape(len(truth), -1)).sum(axis=1) > 0
                _too_few(known[arrived].sum(), f"who may have moved their way in have {what}")
        if later.outcome is not None:
            known = np.isfinite(later.outcome)
            _too_few(known[settled].sum(), "who were accepted with no need to move have a later outcome")
            self._outcome_rate = known[arrived].mean()
        if later.overstated is not None:
            self._verified_rate = np.isfinite(later.overstated[arrived]).mean(axis=0)
            self._slips = np.nan_to_num(later.overstated[settled & np.isfinite(later.overstated).any(axis=1)])

    def _with_truth(
        self, later: Applications, real: Matrix, fake: Matrix, rows: Any, random: np.random.Generator
    ) -> Applications:
        """With outcomes and verified values, as many as the observed table has."""
        count, outcome, overstated = len(later.score), None, None
        if self._later.outcome is not None:
            good = random.random(count) < self.source.chance(real[None], rows)[0]
            outcome = np.where(random.random(count) < self._outcome_rate, good, np.nan)
        if self._later.overstated is not None:
            gaps = fake[:, self._checked] * self._in_spreads[self._checked]
            if len(self._slips):
                gaps += self._slips[random.integers(len(self._slips), size=count)]
            overstated = np.where(random.random((count, 1)) < self._verified_rate, gaps, np.nan)
        return replace(later, outcome=outcome, overstated=overstated)

    def _caution(self, count: int, who: str) -> None:
        _too_few(count, who)
        if count < FEW:
            self.notes.append(f"Only {count} {who}. So few say little, and could hide a poor fit.")


class Paired(Comparison):
    """The same people, before and after."""

    def __init__(self, earlier: Earlier, later: Later, *options: Any) -> None:
        super().__init__(earlier, later, *options)
        assert later.earlier_rows is not None
        matched = np.flatnonzero(later.earlier_rows >= 0)
        matched = matched[np.argsort(later.earlier_rows[matched])]  # the later table's order must not matter
        rows = later.earlier_rows[matched]
        score, people = earlier.score[rows], earlier.people.only(rows)
        self._caution(_just_below(score), "of the people in both tables were just below the cutoff")
        after = later.people.arrivals.only(matched)
        blank = np.isnan(after.values[0]) | np.isnan(people.arrivals.values[0])
        changes = np.where(blank, 0.0, after.start[0] - people.real[0])

        # The upper half of the accepted show the drift. Some of the rest show whether people drift first.
        accepted = np.flatnonzero(score >= 0)
        accepted = accepted[np.argsort(score[accepted], kind="stable")]
        safe, close = accepted[len(accepted) // 2 :], accepted[: len(accepted) // 2]
        gains = self._later.score[matched[safe]] - score[safe]
        if len(safe) < FEWEST:
            self.drift, stride = Drift.none(changes.shape[1]), 0.0
            self.notes.append(
                "Too few accepted people are in both tables to show ordinary drift, so every change was "
                "taken for a response. That makes moving look cheaper than it is."
            )
        else:
            donors = people.only(safe)
            other = gains + score[safe] - earlier.scored(donors, donors.real + changes[safe])
            self.drift = Drift.of(donors.real[0], changes[safe], other, self.source.schema.space.step)
            stride = float(np.quantile(np.abs(gains - np.median(gains)), 0.95))
        rejected = np.flatnonzero(score < 0)
        if self._later.outcome is None:
            close = close[: max(len(rejected) // 4, FEW)]
        kept = np.sort(np.concatenate([rejected, close]))

        self._arrivals = earlier.people.arrivals.only(rows[kept]) if self._alone else earlier.people.arrivals
        self._rows = slice(None) if self._alone else rows[kept]
        compared = people.arrivals.only(kept)
        before = self._applications(score[kept], compared)
        seen = _taken(self._later, matched[kept])
        self._first_chance: Any = (
            0.0 if seen.outcome is None else self.source.chance(compared.start, compared.rows)[0]
        )
        # A blank that is filled is a change in score alone, unless the scenario lets people fill it.
        fixed = np.array(
            [self.source.schema.features[name].blank == "fixed" for name in self.source.schema.names]
        )
        values = np.where((blank[kept] & fixed)[:, self.fields], before.values, seen.values)
        self.observed = before, self._beside_first_chance(replace(seen, values=values, groups=before.groups))
        inside = seen.score >= 0
        self._learn_what_is_known(seen, inside & (before.score < 0), inside & (before.score >= 0))
        self.summaries = Summaries.of(before.score, paired=True, stride=stride + _ROUNDING, by_field=True)

    def simulated(self, changes: Mapping[str, Any], seed: int) -> Pair:
        random, arrivals, published = generator(seed, "drift"), self._arrivals, self.earlier.published
        drift, other = self.drift.drawn(arrivals.start[0], random)
        if arrivals.missing is not None:
            drift[arrivals.missing[0]] = 0.0
        # Nobody knows whether people drift and then aim, or aim and then drift. A rule that is not linear
        # would have to be explained anew from each place, so there they aim first.
        share_first = np.clip(random.uniform(-1, 2), 0, 1) * (published.rule.linear is not None)
        if share_first:
            first = drift * (random.random((len(drift), 1)) < share_first)
            values = arrivals.values + first * self.source.schema.unit
            arrivals, drift = replace(arrivals, values=values, start=arrivals.start + first), drift - first
        moved = published.response(changes, arrivals, seed)
        reported, kept = moved.reported + drift, self._rows
        score = (self.earlier.scored(moved, reported) + other)[kept]
        later = Applications(score, self._fields_of(reported[0, kept]), self.observed[0].groups)
        if self._later.outcome is not None or self._later.overstated is not None:
            real, fake = (moved.real + drift)[0, kept], np.broadcast_to(moved.fake, reported.shape)[0, kept]
            assert arrivals.rows is not None
            later = self._beside_first_chance(
                self._with_truth(later, real, fake, arrivals.rows[:, kept], random)
            )
        return self.observed[0], later

    def _beside_first_chance(self, later: Applications) -> Applications:
        return later if later.outcome is None else replace(later, outcome=later.outcome - self._first_chance)


class Unpaired(Comparison):
    """Two samples of different people. Both are drawn anew, as each has a sampling error."""

    def __init__(self, earlier: Earlier, later: Later, fitted: list[str], *options: Any) -> None:
        super().__init__(earlier, later, fitted, *options)
        score, p = self._later.score, earlier.published.setup.parameters
        self._caution(int((np.abs(score) < _NEAR).sum()), "of the later table's rows are near the cutoff")
        if (score >= 0).all() or (score < 0).all():
            raise InputError(
                "The rule gives every row of the later table the same decision. Without IDs, calibration "
                "needs all applications, accepted and rejected."
            )
        seen = self._later
        if self._groups:
            keys = later.frame[find_column(later.frame.columns, p.group, "group")].map(value_key)
            seen = replace(seen, groups=np.column_stack([keys == value_key(each) for each in self._groups]))
        self.observed = self._applications(earlier.score, earlier.people.arrivals), seen
        self._learn_what_is_known(seen, (score >= 0) & (score < _NEAR / 2), score >= _NEAR / 2)
        self._tilts = tilts(earlier.score)
        # A graph of ties, and the explanations that a black box keeps, belong to the table's own rows.
        self._own_rows = not isinstance(p.network, str | None) or earlier.published.rule.linear is None
        by_field = any(
            name.startswith("features.") or "prelec" in name or "perceiver" in name for name in fitted
        )
        self.summaries = Summaries.of(earlier.score, paired=False, stride=0.0, by_field=by_field)

    def simulated(self, changes: Mapping[str, Any], seed: int) -> Pair:
        random, before, everyone = generator(seed, "drift"), self.observed[0], self.earlier.people.arrivals
        rows = new_sample(self._tilts, len(self._later.score), random)
        score, real = before.score[rows], everyone.start[0].take(rows, axis=0)
        fake = np.zeros_like(real)
        acting = np.flatnonzero(score < 0) if self._alone else np.arange(len(rows))
        if acting.size:
            arrivals = everyone if self._own_rows else everyone.only(rows[acting])
            moved = self.earlier.published.response(changes, arrivals, seed)
            own = rows if self._own_rows else slice(None)
            score[acting] = self.earlier.scored(moved, moved.reported)[own]
            real[acting], fake[acting] = (
                moved.real[0, own],
                np.broadcast_to(moved.fake, moved.real.shape)[0, own],
            )
        later = Applications(score, self._fields_of(real + fake), before.groups[rows])
        later = self._with_truth(
            later, real, fake, None if everyone.rows is None else everyone.rows[:, rows], random
        )
        return _taken(before, random.integers(len(before.score), size=len(before.score))), later


def _taken(table: Applications, rows: Column) -> Applications:
    taken: list[Any] = [None if each is None else each.take(rows, axis=0) for each in vars(table).values()]
    return Applications(*taken)


def _just_below(score: Column) -> int:
    return int(((score < 0) & (score > -_NEAR)).sum())


def _too_few(count: int, who: str) -> None:
    if count < FEWEST:
        raise InputError(f"Too few rows to calibrate: {count} {who}, and it takes at least {FEWEST}.")
