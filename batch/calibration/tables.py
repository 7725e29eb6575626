"""What the two kinds of comparison between an earlier table and a later one have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.ranges import Gaps
from gameable.batch.calibration.response import Published
from gameable.batch.calibration.summaries import Applications, Summaries
from gameable.batch.later import Later
from gameable.batch.later.scored import Scored
from gameable.core import counting
from gameable.core.arrays import Column, Matrix, PerFeature
from gameable.core.errors import InputError
from gameable.core.people.population import Arrivals, People, first_people
from gameable.core.streams import Streams
from gameable.data.tables.columns import find_column, find_value, is_numeric, value_key

FEWEST, FEW = 30, 200  # rows near the cutoff
NEAR = 1.0  # standard deviations of the score
ROUNDING = 1e-7  # someone who aims at the cutoff may land this far below it
_KNOCKED_OUT = -0.5  # the highest score that stands for someone whom a knock-out declines
_MOST_FIELDS = 12

Pair = tuple[Applications, Applications]


class Earlier:
    """The scenario's people, and the scale of their scores."""

    def __init__(self, published: Published) -> None:
        setup, self.published = published.setup, published
        streams = Streams((published.seed,), int(setup.parameters.n_people or 0), setup.cache)
        self.people = first_people(setup.source, setup.parameters, streams)
        score = published.rule.score_of(self.people, self.people.reported)[0]
        self.weight = row_weights(self.people.arrivals)
        score = np.clip(score, *counting.quantile(score, [0.01, 0.99], self.weight))
        self.scale = float(np.sqrt(np.cov(score, aweights=self.weight, ddof=0))) or 1.0
        self.score = self.scored(self.people, self.people.reported)
        if not setup.source.schema.space.can_change:
            raise InputError("No feature of this scenario can change, so there is no response to measure.")
        require_enough(
            just_below(self.score, self.weight), "of the scenario's people are just below the cutoff"
        )

    @property
    def gaps(self) -> Gaps:
        rule, movable = self.published.rule, self.people.source.schema.space.movable
        steepness = np.asarray(rule.steepness).item() or 1.0
        usable = float(np.linalg.norm(rule.linear.weights * movable)) if rule.linear else steepness
        shortfall = -self.score[self.score < 0] * self.scale
        return Gaps(shortfall / steepness, shortfall / (usable or steepness))

    def scored(self, people: People, features: PerFeature) -> Column:
        """In standard deviations past the cutoff. Its sign is the decision, knock-outs included."""
        score = self.published.rule.score_of(people, features)[0] / self.scale + ROUNDING
        return np.where(people.knocked_out(features)[0], np.minimum(score, _KNOCKED_OUT), score)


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
        self._only_rejected = earlier.published.only_the_rejected_matter(fitted)
        self._checked = [schema.names.index(find_column(schema.names, name, "feature")) for name in verified]
        self._later = replace(
            self._applications(earlier.scored(later.people, later.people.reported), later.people.arrivals),
            outcome=None if outcomes is None else self._outcomes(later.frame, outcomes),
            overstated=self._overstated(later, list(verified.values())) if verified else None,
        )

    @abstractmethod
    def simulated(self, changes: Changes | None, seed: int) -> Pair:
        """Under None nobody responds, and the tables have the drift that this seed always gives."""

    def figures(self, pair: Pair) -> Column:
        return np.concatenate(list(self.summaries(*pair).values()))

    def _applications(self, score: Column, arrivals: Arrivals) -> Applications:
        codes = [self.source.groups.index(each) for each in self._groups]
        group = np.full((len(score), 1), -1) if arrivals.group is None else arrivals.group.T
        groups = group == np.array(codes, dtype=int)
        return Applications(score, row_weights(arrivals), self._fields_of(arrivals.start[0]), groups)

    def _fields_of(self, features: Matrix) -> Matrix:
        return features[:, self.fields] * self._in_spreads[self.fields]

    def _outcomes(self, frame: pd.DataFrame, name: Any) -> Column:
        column = frame[find_column(frame.columns, name, "outcomes")]
        bad, good = map(value_key, getattr(self.source, "outcomes", (False, True)))
        keys = {each: value_key(each) for each in column.dropna().unique()}
        others = set(keys.values()) - {good}
        setup = self.earlier.published.setup
        if setup.parameters.unfavorable is not None:  # any third value is then an outcome that is unknown
            others &= {bad}
        if len(others) != 1 or good not in keys.values():
            raise InputError(
                f"The later outcomes in {column.name!r} must be the good outcome, {good}, the bad one, "
                "and blanks where the outcome is not known."
            )
        if unknown := setup.dataset.unknown_outcomes:
            self.notes.append(unknown.sentence)
        known = {each: float(key == good) for each, key in keys.items() if key in (good, *others)}
        outcomes = column.astype(object).map(known)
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
                require_enough(known[arrived].sum(), f"who may have moved their way in have {what}")
        if later.outcome is not None:
            known = np.isfinite(later.outcome)
            require_enough(
                known[settled].sum(), "who were accepted with no need to move have a later outcome"
            )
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
        require_enough(count, who)
        if count < FEW:
            self.notes.append(f"Only {count} {who}. So few say little, and could hide a poor fit.")


def row_weights(arrivals: Arrivals) -> Column:
    return np.ones(arrivals.start.shape[1]) if arrivals.weight is None else arrivals.weight[0]


def changed_blanks(people: People, later: Later) -> Column:
    """Who is blank in a column that gained or lost blanks, other than one where a blank can be a response."""
    features, table = people.source.schema.features, Scored(people, *np.zeros((2, people.count)))
    names = [each.column for each in later.changes if each.kind == "blanks"]
    blanks = [table.column(name).isna().to_numpy() for name in names if features[name].blank == "fixed"]
    return np.asarray(np.any([np.zeros(people.count, dtype=bool), *blanks], axis=0))


def just_below(score: Column, weight: Column) -> int:
    """The effective number of rows that are declined and near the cutoff."""
    return round(counting.effective_size((score < 0) & (score > -NEAR), weight).item())


def require_enough(count: int, who: str) -> None:
    if count < FEWEST:
        raise InputError(f"Too few rows to calibrate: {count} {who}, and it takes at least {FEWEST}.")
