"""What the two kinds of comparison between an earlier table and a later one have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.earlier import Earlier
from gameable.batch.calibration.summaries import Applications
from gameable.batch.later import Later
from gameable.batch.later.scored import input_column, row_weights
from gameable.core import counting
from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.people.population import Arrivals, People
from gameable.data.tables.columns import find_column, find_value, value_key

FEWEST, FEW = 30, 200  # rows near the cutoff
NEAR = 1.0  # standard deviations of the score
_MOST_FIELDS = 12

Pair = tuple[Applications, Applications]


class Comparison(ABC):
    """`observed` is the earlier table and the later one. `simulated` gives such a pair for a setting."""

    observed: Pair
    paired: bool
    summaries: Callable[[Applications, Applications], dict[str, Column]]

    def __init__(self, earlier: Earlier, later: Later, fitted: list[str], outcomes: Any) -> None:
        self.earlier, self.source = earlier, earlier.people.source
        self.notes: list[str] = []
        schema, rule = self.source.schema, earlier.rule
        self._in_spreads = schema.unit / schema.spread
        sway = np.abs(rule.linear.weights.ravel()) if rule.linear else np.ones(len(schema.names))
        # Fixed fields come last. A response through one of them must not pass for one through the others.
        order = np.lexsort((-sway / self._in_spreads, ~schema.space.as_seen.movable))
        self.fields = order[~schema.space.hidden[order]][:_MOST_FIELDS]
        owners = [name.partition(".")[2].rpartition(".")[0] for name in fitted if name.startswith("groups.")]
        groups = [find_value(self.source.groups, each, "group") for each in dict.fromkeys(owners)]
        self._groups = np.array([self.source.groups.index(each) for each in groups], dtype=int)
        self._only_rejected = earlier.only_the_rejected_matter(fitted)
        self._later = self._applications(earlier.scored(later.people), later.people.arrivals)
        if outcomes is not None:
            self._later = replace(self._later, outcome=self._outcomes(later.frame, outcomes))
        if later.truths:
            names = (find_column(schema.names, each, "feature") for each in later.truths)
            self._checked = checked = list(map(schema.names.index, names))
            gaps = later.people.arrivals.values[0][:, checked] - np.column_stack([*later.truths.values()])
            self._later = replace(self._later, overstated=gaps / schema.spread[checked])

    @abstractmethod
    def simulated(self, changes: Changes | None, seed: int) -> Pair:
        """Under None nobody responds, and the tables have the drift that this seed always gives."""

    def figures(self, pair: Pair) -> Column:
        return np.concatenate(list(self.summaries(*pair).values()))

    def _applications(self, score: Column, arrivals: Arrivals) -> Applications:
        group = np.full((len(score), 1), -1) if arrivals.group is None else arrivals.group.T
        values = self._fields_of(arrivals.start[0])
        return Applications(score, row_weights(arrivals), values, group == self._groups)

    def _fields_of(self, features: Matrix) -> Matrix:
        return features[:, self.fields] * self._in_spreads[self.fields]

    def _outcomes(self, frame: pd.DataFrame, name: Any) -> Column:
        column = frame[find_column(frame.columns, name, "outcomes")]
        bad, good = map(value_key, getattr(self.source, "outcomes", (False, True)))
        keys = {each: value_key(each) for each in column.dropna().unique()}
        others = set(keys.values()) - {good}
        setup = self.earlier.setup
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
        return column.astype(object).map(known).to_numpy(dtype=float, na_value=np.nan)

    def _learn_what_is_known(self, later: Applications, arrived: Column, settled: Column) -> None:
        """How often the truth is known of those who may have moved and of the rest, and honest slips."""
        movers, others = "who may have moved their way in", "who were accepted with no need to move"
        if later.outcome is not None:
            known = np.isfinite(later.outcome)
            require_enough(known[arrived].sum(), f"{movers} have a later outcome")
            require_enough(known[settled].sum(), f"{others} have a later outcome")
            self._outcome_rate = known[arrived].mean()
        if later.overstated is not None:
            known = np.isfinite(later.overstated).sum(axis=1) > 0
            require_enough(known[arrived].sum(), f"{movers} have a verified value")
            self._verified_rate = np.isfinite(later.overstated[arrived]).mean(axis=0)
            self._slips = np.nan_to_num(later.overstated[settled & known])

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


def changed_blanks(people: People, later: Later) -> Column:
    """Who is blank in a column that gained or lost blanks, other than one where a blank can be a response."""
    blank = np.zeros(people.count, dtype=bool)
    for change in later.changed("blanks"):
        if people.source.schema.features[change.column].blank == "fixed":
            blank |= input_column(people, change.column).isna().to_numpy()
    return blank


def just_below(score: Column, weight: Column) -> int:
    """The effective number of rows that are declined and near the cutoff."""
    return round(counting.effective_size((score < 0) & (score > -NEAR), weight).item())


def require_enough(count: int, who: str) -> None:
    if count < FEWEST:
        raise InputError(f"Too few rows to calibrate: {count} {who}, and it takes at least {FEWEST}.")
