"""How much of the change between the two tables is a response, and how much is ordinary drift."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.calibration.draws import Changes
from gameable.batch.calibration.inference import LEVEL, likeness, misfits
from gameable.batch.calibration.summaries import Applications
from gameable.batch.calibration.tables import Comparison, Pair
from gameable.core.arrays import Column
from gameable.core.streams import derived_seed
from gameable.views.text import listed, number

_WITHOUT_RESPONSE = 130  # simulations that show what is usual, and as many again to rank the table among
_CLEAR = 3.5  # standard errors
_LEAST_DRIFT = 0.02  # of a feature's spread, to be named


def anybody_moved(comparison: Comparison, settings: list[Changes], seed: int) -> bool:
    """False if the table is like those that drift alone makes.

    It is tested for any difference, and for those that a response under these `settings` would make, which
    finds a much smaller one.
    """
    seeds = [derived_seed(seed, f"no response {each}") for each in range(2 * _WITHOUT_RESPONSE)]
    still = np.array([comparison.figures(comparison.simulated(None, each)) for each in seeds])
    responding = np.array([comparison.figures(pair) for pair in map(comparison.simulated, settings, seeds)])
    usual, others = np.split(still, 2)
    tables = np.vstack([comparison.figures(comparison.observed), others])
    tests = misfits(tables, usual), likeness(tables, usual, responding - still[: len(settings)])
    return any(np.mean(each >= each[0]) < LEVEL for each in tests)


class Attribution(NamedTuple):
    admitted: float  # with IDs, the declined who are now accepted; without, the rise in acceptances
    admitted_by_drift: float
    drift: pd.Series  # by feature, in its own units: the mean change that is no response
    clear: Column  # which of those are beyond chance, and large enough to matter
    paired: bool

    @property
    def sentence(self) -> str:
        by_drift = round(self.admitted_by_drift)
        if self.paired:
            sentence = (
                f"Of the {self.admitted:,.0f} declined who are now accepted, about "
                f"{min(by_drift, round(self.admitted)):,} are put down to ordinary drift."
            )
        else:
            sentence = (
                f"Acceptances changed by {self.admitted:+,.0f}, of which about {by_drift:+,} are put down to "
                "ordinary drift and chance."
            )
        if not self.clear.any():
            return sentence
        changes = (
            f"{name!r} by {number(each, signed=True)}" for name, each in self.drift[self.clear].items()
        )
        return (
            f"{sentence} On average it moved {listed(changes)}. A lie that the accepted tell too passes for "
            "drift, and is in none of the estimates."
        )


def attributed(comparison: Comparison, responding: list[Pair], still: list[Pair]) -> Attribution:
    """Each simulation in `responding` has the same drift as its twin in `still`, where nobody responds."""
    (before, after), paired = comparison.observed, comparison.summaries.paired

    def state(table: Applications) -> Column:
        """The share who are accepted, and each feature's mean."""
        accepted = (table.score >= 0) & (before.score < 0) if paired else table.score >= 0
        return np.average(np.column_stack([accepted, table.values]), axis=0, weights=table.weight)

    moved, unmoved = (np.mean([state(later) for _, later in each], axis=0) for each in (responding, still))
    # With IDs the drift was measured. Without, it is whatever the response leaves over.
    drifted = (unmoved if paired else state(after) - moved + unmoved) - state(before)
    samples = [after.values - before.values] if paired else [before.values, after.values]
    error = np.sqrt(sum(each.var(axis=0) / len(each) for each in samples))
    drift, schema, total = drifted[1:], comparison.source.schema, after.weight.sum()
    return Attribution(
        float((state(after) - state(before))[0] * total),
        float(drifted[0] * total),
        pd.Series(
            drift * schema.spread[comparison.fields], [schema.names[each] for each in comparison.fields]
        ),
        np.abs(drift) > np.maximum(_CLEAR * error, _LEAST_DRIFT),
        paired,
    )
