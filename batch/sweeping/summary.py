"""Means and standard errors, gathered a task at a time."""

import numpy as np
import pandas as pd

from gameable.batch.sweeping.engines import Outcome
from gameable.batch.sweeping.plan import Plan
from gameable.core.arrays import ratio
from gameable.core.metrics import improvement_share

_SHARE = "improvement_share"


class Totals:
    """Sums for each row of the summary.

    Replicates are added one by one and in order, so the rounding is the same however the sweep was cut.
    Squares are of the differences from a row's first value, which keeps their precision.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._names = [name for name in plan.metrics if name != _SHARE]
        self._tp, self._fp = self._names.index("delta_tp"), self._names.index("delta_fp")
        rows = int(plan.starts[-1])
        self._count, self._products = np.zeros(rows, dtype=np.int64), np.zeros(rows)
        self._first, self._sums, self._squares = np.zeros((3, len(self._names), rows))

    def add(self, outcome: Outcome) -> None:
        rows = self._plan.rows(outcome.task.cells)
        count, products = self._count[rows], self._products[rows]
        first, sums, squares = self._first[:, rows], self._sums[:, rows], self._squares[:, rows]
        values = np.stack([outcome.values[name] for name in self._names], axis=1, dtype=float)
        for each, succeeded in zip(values, outcome.succeeded, strict=True):
            if not count.all():
                np.copyto(first, each, where=count == 0)
            each -= first
            each[:, ~succeeded] = 0.0
            count += succeeded
            sums += each
            products += each[self._tp] * each[self._fp]
            each *= each
            squares += each

    def summary(self) -> pd.DataFrame:
        plan, count = self._plan, self._count
        sums = np.where(count > 0, self._first * count + self._sums, np.nan)
        means = np.where(self._sums == 0, np.where(count > 0, self._first, np.nan), ratio(sums, count))
        spreads = np.maximum(self._squares - ratio(self._sums * self._sums, count), 0.0)
        errors = np.sqrt(ratio(spreads, count * (count - 1)))
        pairs = dict(zip(self._names, zip(means, errors, strict=True), strict=True))
        pairs[_SHARE] = self._share(sums, spreads)
        cell, played = plan.row_keys(range(len(plan.cells)))
        columns = {**plan.cells.columns(cell), "round": played}
        for name in plan.metrics:
            columns[name], columns[f"{name}_se"] = pairs[name]
        return pd.DataFrame({**columns, "replicates": count})

    def _share(self, sums: np.ndarray, spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The ratio of sums, and its error by the delta method."""
        tp, fp, count = self._tp, self._fp, self._count
        share = improvement_share(sums[tp], sums[fp])
        together = self._products - ratio(self._sums[tp] * self._sums[fp], count)
        rest = 1 - share
        residual = rest * rest * spreads[tp] - 2 * share * rest * together + share * share * spreads[fp]
        scatter = np.sqrt(np.maximum(residual, 0.0) * ratio(count, count - 1))
        return share, ratio(scatter, np.abs(sums[tp] + sums[fp]))
