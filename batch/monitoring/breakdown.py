"""Through which fields, and in which groups, people cross the cutoff."""

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression

from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.crossing import Crossing
from gameable.batch.monitoring.regression import fields_of, moves_table, pooled
from gameable.batch.monitoring.response import Response, find_response
from gameable.batch.monitoring.scores import LEVEL
from gameable.core.arrays import Column, ratio

_FIELD_COLUMNS = ["field", "level", "typical", "move", "move_low", "move_high", "z", "stands_out"]
_COUNT_COLUMNS = ["crossed", "crossed_low", "crossed_high", "crossed_share"]
_GROUP_COLUMNS = ["group", "earlier_rows", "later_rows", "alarm", "p_value", *_COUNT_COLUMNS]
_MOST_ROWS = 100_000  # of each table


def field_table(earlier: Scored, later: Scored, crossing: Crossing | None) -> pd.DataFrame:
    """The mean of the extra rows in the pile, less that of the rows that the hole has lost.

    A field's own drift is taken from the rows outside both.
    """
    if crossing is None or crossing.excess <= 0:
        return pd.DataFrame(columns=_FIELD_COLUMNS)
    earlier, later = earlier.sample(_MOST_ROWS), later.sample(_MOST_ROWS)
    bands, (is_later, weight) = crossing.bands, pooled(earlier, later)
    # A cell is a band of one table. Rows beyond the bands fall in an added one, which counts for nothing.
    count = len(bands.score) + 1
    band = (np.searchsorted(bands.edges, np.r_[earlier.score, later.score], "right") - 1) % count
    cell = band + count * is_later
    rows = np.bincount(cell, weight, 2 * count)

    def by_row(old: Column, new: Column) -> Column:
        """Totals for the bands of each table, shared among their rows."""
        return ratio(np.r_[old, 0, new, 0], rows, 0.0)[cell] * weight

    none, expected = np.zeros(count - 1), crossing.ratio * bands.earlier
    origin = by_row(_losses(crossing, expected), none)
    origin /= origin.sum()
    piled, there_anyway = bands.later * crossing.pile, expected * crossing.pile
    # Drift is compared band by band, as the later table weights them.
    old_rows, new_rows = rows.reshape(2, count)[:, :-1]
    shared = ~(crossing.pile | crossing.hole) * (old_rows > 0) * new_rows
    drift = shared / max(shared.sum(), 1) * piled.sum()
    # Under these weights a field's sum is its mean move.
    contrast = by_row(drift - there_anyway, piled - drift) / crossing.excess - origin
    others = by_row(there_anyway, none)

    def measured(values: Column) -> tuple[float, float, float]:
        """The typical value before crossing, the move, and its standard error."""
        typical, means = origin @ values, ratio(np.bincount(cell, values * weight, len(rows)), rows, 0.0)
        move = contrast @ (values - typical)
        # Had fewer crossed than is thought, more of the pile would be people who were there all along.
        miscounted = (move + typical - others @ values / others.sum()) * crossing.error / crossing.excess
        return float(typical), move, np.hypot(np.linalg.norm(contrast * (values - means[cell])), miscounted)

    fields = list(fields_of(earlier, later, earlier.people.source.schema.inputs))
    typical, move, error = np.array([measured(each.values) for each in fields]).T
    return moves_table(fields, move, error, typical=typical)


def _losses(crossing: Crossing, expected: Column) -> Column:
    """By band, the rows that the hole has lost. They are noisy, so are smoothed to fall with distance."""
    later, lost = crossing.bands.later, np.zeros(len(expected))
    # Bands next to the cutoff that have gained are where people fell short, and not where they began.
    losing = np.flatnonzero(crossing.hole & (later < expected))
    left = crossing.hole & (np.arange(len(lost)) <= (losing[-1] if losing.size else len(lost)))
    expected = np.maximum(expected[left], 1e-9)
    shares = isotonic_regression(1 - later[left] / expected, weights=expected).x
    lost[left] = expected * np.maximum(shares, 1e-9)
    return lost


def group_table(
    earlier: Scored, later: Scored, codes: Column | None, whole: Response, *, alarms_only: bool
) -> pd.DataFrame:
    """Each group against its own earlier rows. `alarm` allows for the number of groups."""
    groups, old_codes = earlier.people.source.groups, earlier.people.arrivals.group
    if codes is None or old_codes is None:
        return pd.DataFrame(columns=_GROUP_COLUMNS)
    rows, span = [], whole.crossing.span if whole.crossing else None
    for code, group in enumerate(groups):
        before = earlier.only(np.flatnonzero(old_codes[0] == code))
        after = later.only(np.flatnonzero(codes == code))
        own = find_response(before, after, LEVEL / len(groups), span)
        if alarms_only and not own.alarm:
            own = Response(own.scores, own.step)  # no verdict
        share = own.crossed.value / (after.weight.sum() or 1)
        rows.append((group, len(before), len(after), own.alarm, own.p_value, *own.crossed, share))
    return pd.DataFrame(rows, columns=_GROUP_COLUMNS)
