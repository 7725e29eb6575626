"""An audit across a calibration's draws: which are played, and intervals that cover the spread between them.

All draws are played with the same people and luck, so their spread is the doubt about behaviour alone. On
each side of an estimate it is added in quadrature to the interval from the sampling of applicants.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.batch import intervals
from gameable.batch.calibration.draws import measured, read_draws, write_draws
from gameable.batch.intervals import Estimate
from gameable.core.parameters import Parameters

SEARCHED_DRAWS, CONFIRMING_DRAWS = 10, 40
DRAW = "draw"  # the index level of a ledger that holds each person once for each draw
_ENOUGH_FOR_QUANTILES = 39  # the least and greatest of so many enclose 95% of further draws
_REACH = 2.37  # standard deviations: Student's 95% prediction interval from ten draws
# The rule is published, and its shifts are counted, in these terms, so all draws must share them.
_OF_THE_RULE = re.compile(r"threshold|threshold_shift|cutoff|weights\..*|features\..*\.unit", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Draws:
    table: pd.DataFrame  # a row per draw, a column per parameter
    identified: dict[str, bool]

    @classmethod
    def of(cls, calibration: Any, beside: Parameters | None = None) -> Self:
        return cls(read_draws(calibration, beside), measured(calibration))

    @property
    def typical(self) -> dict[str, Any]:
        """Each parameter's median, at which the audited run is played."""
        return {str(name): each.quantile(0.5, "nearest").item() for name, each in self.table.items()}

    @property
    def held(self) -> list[str]:
        """The parameters that stay at their medians."""
        return [name for name in self.table.columns if _OF_THE_RULE.fullmatch(name)]

    def played(self, *, fresh: bool) -> list[dict[str, Any]]:
        """Advice is confirmed on other draws than those that chose it, where there are enough."""
        rows = self.table.tail(CONFIRMING_DRAWS) if fresh else self.table.head(SEARCHED_DRAWS)
        draws: list[Any] = rows.drop(columns=self.held).to_dict("records")
        return draws or [{}]

    def write(self, folder: Path) -> None:
        estimates = {name: {"identified": each} for name, each in self.identified.items()}
        write_draws(self.table, {"fits": True, "estimates": estimates}, folder)


def total(column: pd.Series, people: int) -> Estimate:
    """As `intervals.total`, across any draws that the column holds."""
    return _across(intervals.total, column, people)


def count(column: pd.Series, people: int) -> Estimate:
    """As `intervals.count`, across any draws that the column holds."""
    value, low, high = _across(intervals.count, column, people)
    return Estimate(value, max(low, 0.0), min(high, people) if DRAW in column.index.names else high)


def _across(estimate: Callable[[pd.Series, int], Estimate], column: pd.Series, people: int) -> Estimate:
    if DRAW not in column.index.names:
        return estimate(column, people)
    each = np.array([estimate(part, people) for _, part in column.groupby(level=DRAW)])
    return _widened(Estimate(*each.mean(axis=0).tolist()), each)


def widened_table(table: pd.DataFrame, by_draw: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The same values, with intervals that also cover the tables `by_draw`, which have the same rows."""
    table = table.copy()
    for name in [name for name in table.columns if f"{name}_low" in table]:
        columns = [name, f"{name}_low", f"{name}_high"]
        drawn = np.stack([each[columns].to_numpy(float) for each in by_draw], axis=1)
        own = table[columns].to_numpy(float)
        wider = np.array([_widened(Estimate(*row), each) for row, each in zip(own, drawn, strict=True)])
        # Counts and rates cannot pass zero. Sums of money and changes can.
        signed = name in ("before", "after", "change") or "utility" in name or name.startswith("delta")
        table[columns[1]] = wider[:, 1] if signed else np.maximum(wider[:, 1], np.minimum(own[:, 1], 0))
        table[columns[2]] = np.minimum(wider[:, 2], 1) if "_rate" in name else wider[:, 2]
    return table


def _widened(own: Estimate, by_draw: np.ndarray) -> Estimate:
    """`by_draw` has a row of value, low and high for each draw."""
    by_draw = by_draw[np.isfinite(by_draw[:, 0])]
    values = by_draw[:, 0]
    if len(values) < 2:
        return own
    if len(values) >= _ENOUGH_FOR_QUANTILES:
        least, most = np.quantile(values, [0.025, 0.975], method="weibull")
        floor, ceiling = min(own.low, by_draw[:, 1].min()), max(own.high, by_draw[:, 2].max())
    else:
        least, most = values.mean() + _REACH * values.std(ddof=1) * np.array([-1, 1])
        floor, ceiling = -np.inf, np.inf
    low = own.value - np.hypot(own.value - own.low, max(own.value - least, 0))
    high = own.value + np.hypot(own.high - own.value, max(most - own.value, 0))
    return Estimate(own.value, float(max(low, floor)), float(min(high, ceiling)))
