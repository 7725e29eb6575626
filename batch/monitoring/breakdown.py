"""Through which fields, and in which groups, people cross the cutoff."""

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.crossing import Crossing
from gameable.batch.monitoring.regression import fields_of
from gameable.batch.monitoring.response import Response, find_response
from gameable.batch.monitoring.scores import LEVEL
from gameable.core.arrays import Column
from gameable.core.rules.rule import Rule

FIELD_COLUMNS = ["field", "level", "typical", "move", "move_low", "move_high", "z", "stands_out"]
GROUP_COLUMNS = [
    *("group", "earlier_rows", "later_rows", "alarm", "p_value"),
    *("crossed", "crossed_low", "crossed_high", "crossed_share"),
]

_MOST_ROWS = 100_000  # of each table


def field_table(earlier: Scored, later: Scored, crossing: Crossing | None) -> pd.DataFrame:
    """The mean of the extra rows in the pile, less that of the rows that the hole has lost.

    A field's own drift is taken from the rows outside both. Each row's interval is 95%, while `stands_out`
    allows for the number of rows.
    """
    if crossing is None or crossing.excess <= 0:
        return pd.DataFrame(columns=FIELD_COLUMNS)
    earlier, later = earlier.sample(_MOST_ROWS), later.sample(_MOST_ROWS)
    moves = _Moves(crossing, earlier, later)
    table = pd.DataFrame(
        [
            (name, level, *moves.measured(values[: len(earlier)], values[len(earlier) :]))
            for name, level, values in fields_of(earlier, later, earlier.people.source.schema.features)
        ],
        columns=["field", "level", "typical", "move", "error"],
    )
    half = ndtri(1 - LEVEL / 2) * table["error"]
    table = table.assign(move_low=table["move"] - half, move_high=table["move"] + half)
    table["z"] = (table["move"] / table["error"].where(table["error"] > 0)).fillna(0.0)
    table["stands_out"] = table["z"].abs() > ndtri(1 - LEVEL / 2 / len(table))
    return table.sort_values("z", key=abs, ascending=False, ignore_index=True)[FIELD_COLUMNS]


class _Moves:
    """Weights on a sample of each table's rows, under which a field's sum is its mean move."""

    def __init__(self, crossing: Crossing, earlier: Scored, later: Scored) -> None:
        bands = crossing.bands
        # Rows beyond the bands fall in an added last one, which counts for nothing.
        old, new = (np.searchsorted(bands.edges, each.score, "right") - 1 for each in (earlier, later))
        pile, hole = (np.append(each, False) for each in (crossing.pile, crossing.hole))
        outside = np.append(~(crossing.pile | crossing.hole), False)
        self._bands = old % len(pile), new % len(pile)
        self._weights = earlier.weight / earlier.weight.mean(), later.weight / later.weight.mean()
        old_rows, new_rows = (
            np.bincount(*pair, len(pile)) for pair in zip(self._bands, self._weights, strict=True)
        )

        def spread_over(rows: Column, totals: Column) -> Column:
            return np.append(totals, 0.0) / np.maximum(rows, 1e-9)

        # The hole's losses are noisy, so they are smoothed to fall away from the cutoff.
        lost = np.zeros(len(bands.score))
        # Bands next to the cutoff that have gained are where people fell short, and not where they began.
        losing = np.flatnonzero(crossing.hole & (bands.later < crossing.expected))
        left = crossing.hole & (np.arange(len(lost)) <= (losing[-1] if losing.size else len(lost)))
        expected = np.maximum(crossing.expected[left], 1e-9)
        shares = isotonic_regression(1 - bands.later[left] / expected, weights=expected).x
        lost[left] = expected * np.maximum(shares, 1e-9)
        self._origin = (spread_over(old_rows, lost) * hole)[old] * self._weights[0]
        self._origin /= self._origin.sum()
        # Drift is compared band by band, as the later table weights them.
        shared = outside * (old_rows > 0) * new_rows
        drift = shared[:-1] / max(shared.sum(), 1) * bands.later[crossing.pile].sum()
        self._pile = tuple(
            (spread_over(rows, totals) * pile)[band] / crossing.excess
            for rows, totals, band in ((old_rows, -crossing.expected, old), (new_rows, bands.later, new))
        )
        self._drift = tuple(
            spread_over(rows, sign * drift)[band] / crossing.excess
            for rows, sign, band in ((old_rows, 1, old), (new_rows, -1, new))
        )
        self._rows = old_rows, new_rows
        self._relative_error = crossing.error / crossing.excess

    def measured(self, earlier: Column, later: Column) -> tuple[float, float, float]:
        """The typical value before crossing, the move, and its standard error."""
        typical = float(self._origin @ earlier)
        old, new = self._weights
        weights = (
            old * (self._pile[0] + self._drift[0]) - self._origin,
            new * (self._pile[1] + self._drift[1]),
        )
        move = variance = 0.0
        for values, weight, band, rows, own in zip(
            (earlier, later), weights, self._bands, self._rows, self._weights, strict=True
        ):
            means = np.bincount(band, values * own, len(rows)) / np.maximum(rows, 1e-9)
            move += weight @ (values - typical)
            variance += np.square(weight * (values - means[band])).sum()
        # Had fewer crossed than is thought, more of the pile would be people who were there all along.
        others = (old * self._pile[0]) @ earlier / (old @ self._pile[0]) - typical
        return typical, move, float(np.sqrt(variance + ((move - others) * self._relative_error) ** 2))


def group_table(
    earlier: Scored, later: Scored, codes: Column | None, rule: Rule | None, whole: Response
) -> pd.DataFrame:
    """Each group against its own earlier rows. `alarm` allows for the number of groups."""
    groups, old_codes = earlier.people.source.groups, earlier.people.arrivals.group
    if codes is None or old_codes is None:
        return pd.DataFrame(columns=GROUP_COLUMNS)
    rows, span = [], whole.crossing.span if whole.crossing else None
    for code, group in enumerate(groups):
        before, after = (
            earlier.only(np.flatnonzero(old_codes[0] == code)),
            later.only(np.flatnonzero(codes == code)),
        )
        own = find_response(before, after, rule, LEVEL / len(groups), span)
        share = own.crossed.value / (after.weight.sum() or 1)
        rows.append((group, len(before), len(after), own.alarm, own.p_value, *own.crossed, share))
    return pd.DataFrame(rows, columns=GROUP_COLUMNS)
