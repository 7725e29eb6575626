"""How much of the change between the two tables is a response, and how much is ordinary drift."""

import numpy as np
import pandas as pd

from gameable.batch.calibration.comparison import Comparison, Pair
from gameable.batch.calibration.summaries import Applications
from gameable.core.arrays import Column
from gameable.views.text import listed, number

_CLEAR = 3.5  # standard errors
_LEAST_DRIFT = 0.02  # of a feature's spread, to be named


def attributed(comparison: Comparison, responding: list[Pair], still: list[Pair]) -> tuple[pd.Series, str]:
    """Each feature's mean change that is no response, in its own units, and a sentence on that drift.

    Each simulation in `responding` has the same drift as its twin in `still`, where nobody responds.
    """
    (before, after), paired = comparison.observed, comparison.paired

    def state(table: Applications) -> Column:
        """The share who are accepted, and each feature's mean."""
        accepted = (table.score >= 0) & (before.score < 0) if paired else table.score >= 0
        return np.average(np.column_stack([accepted, table.values]), axis=0, weights=table.weight)

    moved, unmoved = (np.mean([state(later) for _, later in each], axis=0) for each in (responding, still))
    # With IDs the drift was measured. Without, it is whatever the response leaves over.
    drifted = (unmoved if paired else state(after) - moved + unmoved) - state(before)
    samples = [after.values - before.values] if paired else [before.values, after.values]
    error = np.sqrt(sum(each.var(axis=0) / len(each) for each in samples))
    schema, fields = comparison.source.schema, comparison.fields
    drift = pd.Series(drifted[1:] * schema.spread[fields], [schema.names[each] for each in fields])
    admitted, by_drift = after.weight.sum() * np.array([(state(after) - state(before))[0], drifted[0]])
    if paired:
        sentence = (
            f"Of the {admitted:,.0f} declined who are now accepted, about "
            f"{round(min(by_drift, admitted)):,} are put down to ordinary drift."
        )
    else:
        sentence = (
            f"Acceptances changed by {admitted:+,.0f}, of which about {round(by_drift):+,} are put down to "
            "ordinary drift and chance."
        )
    clear = drift[np.abs(drifted[1:]) > np.maximum(_CLEAR * error, _LEAST_DRIFT)]
    if changes := [f"{name!r} by {number(each, signed=True)}" for name, each in clear.items()]:
        sentence += (
            f" On average it moved {listed(changes)}. A lie that the accepted tell too passes for drift, "
            "and is in none of the estimates."
        )
    return drift, sentence
