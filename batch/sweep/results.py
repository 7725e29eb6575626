"""A sweep's result and its tables: the runs, the failures, and their means with standard errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gameable.batch.sweep.design import Design, Task
from gameable.batch.sweep.engines import Failure, TaskResult
from gameable.core.arrays import ratio
from gameable.core.rounds.metrics import improvement_share


@dataclass(frozen=True, eq=False)
class Sweep:
    """The result of `sweep`.

    Attributes
    ----------
    axes : tuple of str
        The parameters that were varied.
    replicates : int
        The runs in each cell.
    seed : int
        The seed of replicate 0, from which the others follow.
    resumed : int
        The runs that were already in the folder.
    summary : pandas.DataFrame
        A row per cell and round: the axes, each metric's mean and `_se`, and the `replicates` that succeeded.
    failures : pandas.DataFrame
        A row per run that raised an error: the axes, `replicate`, `seed` and `error`.
    """

    axes: tuple[str, ...]
    replicates: int
    seed: int
    resumed: int
    summary: pd.DataFrame = field(repr=False)
    failures: pd.DataFrame = field(repr=False)
    _read_runs: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per cell, replicate and round, in that order. It is read when first asked for."""
        return self._read_runs()

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds its runs, so that it needs neither the folder nor the user's classes."""
        return {**vars(self), "runs": self.runs, "_read_runs": None}


def last_rounds(summary: pd.DataFrame) -> pd.DataFrame:
    """Each cell's final row."""
    if "round" not in summary:
        return summary
    return summary[summary["round"].shift(-1, fill_value=0) <= summary["round"]]


def table_of(design: Design, result: TaskResult) -> pa.Table:
    """A task's rows, a replicate at a time. The metrics of a run that failed are empty."""
    replicates = result.task.replicates
    cell, played = design.row_keys(result.task.cells)
    keys = design.cells.columns(np.tile(cell, len(replicates)))
    keys["replicate"] = np.repeat(replicates, len(cell))
    keys["seed"] = np.repeat(design.seeds(replicates), len(cell))
    keys["round"] = np.tile(played, len(replicates))
    empty = None if result.succeeded.all() else ~result.succeeded.ravel()
    metrics = {
        name: pa.array(values.ravel(), pa.int64() if name in design.counts else pa.float64(), mask=empty)
        for name, values in result.values.items()
    }
    return pa.table(keys | metrics)


def runs_frame(design: Design, tasks: Sequence[Task], tables: Sequence[pa.Table]) -> pd.DataFrame:
    """All the rows, in order of cell, replicate and round."""
    keys = [
        (design.row_keys(task.cells)[0] * design.replicates + np.array(task.replicates)[:, None]).ravel()
        for task in tasks
    ]
    return pa.concat_tables(tables).take(np.argsort(np.concatenate(keys), kind="stable")).to_pandas()


def failures_frame(design: Design, failures: Sequence[Failure]) -> pd.DataFrame:
    """A row per failed run, with its parameters, seed and error."""
    failed = pd.DataFrame(sorted(failures), columns=Failure._fields).astype({"cell": int, "replicate": int})
    seeds = np.array(design.seeds(failed.replicate), dtype=np.int64)
    columns = {"replicate": failed.replicate, "seed": seeds, "error": failed.error.to_numpy(object)}
    return pd.DataFrame({**design.cells.columns(failed.cell.to_numpy()), **columns})


_SHARE = "improvement_share"


class Totals:
    """Sums for each row of the summary.

    Replicates are added one by one and in order, so the rounding is the same however the sweep was cut.
    Squares are of the differences from a row's first value, which keeps their precision.
    """

    def __init__(self, design: Design) -> None:
        self._design = design
        self._names = [name for name in design.metrics if name != _SHARE]
        self._tp, self._fp = self._names.index("delta_tp"), self._names.index("delta_fp")
        rows = int(design.starts[-1])
        self._count, self._products = np.zeros(rows, dtype=np.int64), np.zeros(rows)
        self._first, self._sums, self._squares = np.zeros((3, len(self._names), rows))

    def add(self, result: TaskResult) -> None:
        rows = self._design.rows(result.task.cells)
        count, products = self._count[rows], self._products[rows]
        first, sums, squares = self._first[:, rows], self._sums[:, rows], self._squares[:, rows]
        values = np.stack([result.values[name] for name in self._names], axis=1, dtype=float)
        for each, succeeded in zip(values, result.succeeded, strict=True):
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
        design, count = self._design, self._count
        sums = np.where(count > 0, self._first * count + self._sums, np.nan)
        means = np.where(self._sums == 0, np.where(count > 0, self._first, np.nan), ratio(sums, count))
        spreads = np.maximum(self._squares - ratio(self._sums * self._sums, count), 0.0)
        errors = np.sqrt(ratio(spreads, count * (count - 1)))
        pairs = dict(zip(self._names, zip(means, errors, strict=True), strict=True))
        pairs[_SHARE] = self._share(sums, spreads)
        cell, played = design.row_keys(range(len(design.cells)))
        columns = {**design.cells.columns(cell), "round": played}
        for name in design.metrics:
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
