"""The table of runs: a row per cell, replicate and round."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from gameable.batch.sweeping.engines import Failure, Outcome
from gameable.batch.sweeping.plan import Plan, Task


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
