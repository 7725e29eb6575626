"""Means and standard errors, gathered a task at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gameable.batch.sweep.engines import Failure, Outcome
from gameable.batch.sweep.plan import Plan, Task
from gameable.core.arrays import ratio
from gameable.core.metrics import improvement_share


def table_of(plan: Plan, outcome: Outcome) -> pa.Table:
    """A task's rows, a replicate at a time. The metrics of a run that failed are empty."""
    replicates = outcome.task.replicates
    cell, played = plan.row_keys(outcome.task.cells)
    each_time = {**plan.cells.columns(cell), "round": played}
    keys = {name: np.tile(column, len(replicates)) for name, column in each_time.items()}
    keys["replicate"] = np.repeat(replicates, len(cell))
    keys["seed"] = np.repeat(plan.seeds(replicates), len(cell))
    keys["round"] = keys.pop("round")
    empty = None if outcome.succeeded.all() else ~outcome.succeeded.ravel()
    metrics = {
        name: pa.array(
            values.ravel().astype(np.int64 if name in plan.counts else float, copy=False), mask=empty
        )
        for name, values in outcome.values.items()
    }
    return pa.table({**keys, **metrics})


def parquet_of(plan: Plan, outcome: Outcome) -> bytes:
    import pyarrow.parquet as pq

    sink, table = pa.BufferOutputStream(), table_of(plan, outcome)
    # One row group, whose count of `tp` values tells a store whether any run failed.
    pq.write_table(table, sink, len(table), write_statistics=["tp"], write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def outcome_of(plan: Plan, task: Task, table: pa.Table) -> Outcome:
    """The reverse of `table_of`, for a task in which no run failed."""
    values = {name: table[name].to_numpy().reshape(len(task.replicates), -1) for name in plan.metrics}
    return Outcome(task, values, np.ones(values["tp"].shape, dtype=bool))


def runs_frame(plan: Plan, tasks: Sequence[Task], tables: Sequence[pa.Table]) -> pd.DataFrame:
    """All the rows, in order of cell, replicate and round."""
    keys = [
        (plan.row_keys(task.cells)[0] * plan.replicates + np.array(task.replicates)[:, None]).ravel()
        for task in tasks
    ]
    return pa.concat_tables(tables).take(np.argsort(np.concatenate(keys), kind="stable")).to_pandas()


def failures_frame(plan: Plan, failures: Sequence[Failure]) -> pd.DataFrame:
    """A row per failed run, with its parameters, seed and error."""
    ordered = sorted(failures)
    replicates = [each.replicate for each in ordered]
    return pd.DataFrame(
        {
            **plan.cells.columns(np.array([each.cell for each in ordered], dtype=np.int64)),
            "replicate": np.array(replicates, dtype=np.int64),
            "seed": np.array(plan.seeds(replicates), dtype=np.int64),
            "error": np.array([each.error for each in ordered], dtype=object),
        }
    )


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
