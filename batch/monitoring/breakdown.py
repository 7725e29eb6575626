"""Through which fields, and in which groups, people cross the cutoff."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from gameable.batch.monitoring.crossing import UNKNOWN, Crossing, crossing_within
from gameable.batch.monitoring.scores import Scored
from gameable.batch.monitoring.step import LEVEL, Leads, find_step
from gameable.core.arrays import Column
from gameable.core.people.frames import level_codes
from gameable.data.tables.applicants import NO_GROUP

FIELD_COLUMNS = ["field", "level", "typical", "move", "move_low", "move_high", "z", "stands_out"]
GROUP_COLUMNS = [
    *("group", "earlier_rows", "later_rows", "alarm", "p_value"),
    *("crossed", "crossed_low", "crossed_high", "crossed_share"),
]

_MOST_ROWS = 100_000  # of each table
_MOST_LEVELS = 12  # of a category
_TAIL = 0.002  # of a field's values, capped so that an outlier cannot pass for a move


def field_table(earlier: Scored, later: Scored, crossing: Crossing | None) -> pd.DataFrame:
    """The mean of the extra rows in the pile, less that of the rows that the hole has lost.

    A field's own drift is taken from the rows outside both. Each row's interval is 95%, while `stands_out`
    allows for the number of rows.
    """
    if crossing is None or crossing.excess <= 0:
        return pd.DataFrame(columns=FIELD_COLUMNS)
    before, after = (
        np.sort(np.random.default_rng(0).choice(rows, min(rows, _MOST_ROWS), replace=False))
        for rows in (len(earlier.leads), len(later.leads))
    )
    moves = _Moves(crossing, earlier.leads[before], later.leads[after])
    table = pd.DataFrame(
        [
            (name, level, *moves.of(*values))
            for name, level, *values in _fields(earlier, later, before, after)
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

    def __init__(self, crossing: Crossing, earlier: Column, later: Column) -> None:
        bands = crossing.bands
        # Rows beyond the bands fall in an added last one, which counts for nothing.
        old, new = (np.searchsorted(bands.edges, each, "right") - 1 for each in (earlier, later))
        pile, hole = (np.append(each, False) for each in (crossing.pile, crossing.hole))
        outside = np.append(~(crossing.pile | crossing.hole), False)
        old_rows, new_rows = (np.bincount(each % len(pile), minlength=len(pile)) for each in (old, new))

        def spread_over(rows: Column, totals: Column) -> Column:
            return np.append(totals, 0.0) / np.maximum(rows, 1)

        # The hole's losses are noisy, so they are smoothed to fall away from the cutoff.
        lost = np.zeros(len(bands.lead))
        # Bands next to the cutoff that have gained are where people fell short, and not where they began.
        losing = np.flatnonzero(crossing.hole & (bands.later < crossing.expected))
        left = crossing.hole & (np.arange(len(lost)) <= (losing[-1] if losing.size else len(lost)))
        expected = np.maximum(crossing.expected[left], 1e-9)
        shares = isotonic_regression(1 - bands.later[left] / expected, weights=expected).x
        lost[left] = expected * np.maximum(shares, 1e-9)
        self._origin = (spread_over(old_rows, lost) * hole)[old]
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
        self._bands = old % len(pile), new % len(pile)
        self._rows = old_rows, new_rows
        self._relative_error = crossing.error / crossing.excess

    def of(self, earlier: Column, later: Column) -> tuple[float, float, float]:
        """The typical value before crossing, the move, and its standard error."""
        typical = float(self._origin @ earlier)
        weights = self._pile[0] + self._drift[0] - self._origin, self._pile[1] + self._drift[1]
        move = variance = 0.0
        for values, weight, band, rows in zip(
            (earlier, later), weights, self._bands, self._rows, strict=True
        ):
            means = np.bincount(band, values, len(rows)) / np.maximum(rows, 1)
            move += weight @ (values - typical)
            variance += np.square(weight * (values - means[band])).sum()
        # Had fewer crossed than is thought, more of the pile would be people who were there all along.
        others = self._pile[0] @ earlier / self._pile[0].sum() - typical
        return typical, move, float(np.sqrt(variance + ((move - others) * self._relative_error) ** 2))


def _fields(
    earlier: Scored, later: Scored, before: Column, after: Column
) -> Iterator[tuple[Any, Any, Column, Column]]:
    """A name, a level, and each table's values: a number, or whether a row has that level or is blank."""
    schema, sides = earlier.people.source.schema, ((earlier.people, before), (later.people, after))
    for place, name in enumerate(schema.names):
        old, new = (people.arrivals.values[0, rows, place] for people, rows in sides)
        if np.isnan(old).any() or np.isnan(new).any():
            yield name, NO_GROUP, np.isnan(old).astype(float), np.isnan(new).astype(float)
        old, new = (np.where(np.isnan(each), schema.median[place], each) for each in (old, new))
        low, high = np.quantile(np.r_[old, new], [_TAIL, 1 - _TAIL])
        yield name, None, np.clip(old, low, high), np.clip(new, low, high)
    for name in schema.categories:
        old, new = (
            people.source.table[name].iloc[people.arrivals.rows[0, rows]]  # type: ignore[index]
            for people, rows in sides
        )
        levels = old.value_counts(dropna=False).index[:_MOST_LEVELS].to_series()
        codes = level_codes(levels, old), level_codes(levels, new)
        for code, level in enumerate(levels):
            yield (
                name,
                NO_GROUP if pd.isna(level) else level,
                1.0 * (codes[0] == code),
                1.0 * (codes[1] == code),
            )


def group_codes(column: pd.Series, groups: tuple[Any, ...]) -> Column:
    """Each cell's place among the scenario's `groups`, or -1."""
    codes, values = pd.factorize(column)
    places = {group: place for place, group in enumerate(groups)}
    known = [places.get(value, places.get(str(value), -1)) for value in (*values, NO_GROUP)]
    return np.array(known)[codes]


def group_table(earlier: Scored, later: Scored, codes: Column | None, whole: Crossing | None) -> pd.DataFrame:
    """Each group against its own earlier rows. `alarm` allows for the number of groups."""
    groups, old_codes = earlier.people.source.groups, earlier.people.arrivals.group
    if codes is None or old_codes is None:
        return pd.DataFrame(columns=GROUP_COLUMNS)
    rows = []
    for code, group in enumerate(groups):
        leads = Leads.of(earlier.leads[old_codes[0] == code], later.leads[codes == code])
        step = find_step(leads)
        crossing = None if step.obstacle or whole is None else crossing_within(leads, whole.span)
        alarm = None if step.obstacle else step.p_value < LEVEL / len(groups)
        crossed = UNKNOWN if crossing is None else crossing.crossed(alarm=bool(alarm))
        share = crossed.value / max(len(leads.later), 1)
        rows.append((group, len(leads.earlier), len(leads.later), alarm, step.p_value, *crossed, share))
    return pd.DataFrame(rows, columns=GROUP_COLUMNS)
