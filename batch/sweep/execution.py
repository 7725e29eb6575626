"""Getting a sweep's tasks done: read from its folder, or computed here or by as many workers as pay."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from typing import NoReturn

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from gameable.batch.sweep.design import Design, Task
from gameable.batch.sweep.engines import Failure, TaskResult, compute
from gameable.batch.sweep.results import Sweep, Totals, failures_frame, runs_frame, table_of
from gameable.batch.sweep.store import Store, parquet_of
from gameable.batch.sweep.workers import Progress, parallel_map
from gameable.core.errors import InputError, SweepError

_LARGEST_REUSED_BYTES = 30_000_000
_VALUES_AT_ONCE = 30_000_000  # people × features over all workers, which is a few gigabytes
_HOPELESS_RUNS = 1000  # failed, in every cell, with no success

_thread_pools = cache(ThreadpoolController)


def execute(
    design: Design,
    tasks: list[Task],
    store: Store | None,
    *,
    keep_runs: bool,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Sweep:
    """The runs go to the `store`, if there is one. With `keep_runs` they are held in memory instead."""
    totals, gathered, resumed = Totals(design), 0, 0
    kept: list[TaskResult] = []
    failures: list[Failure] = []

    def report(under_way: int = 0) -> None:
        progress(gathered + under_way, design.runs)

    def read_runs() -> pd.DataFrame:
        tables = [store.table(task) for task in tasks] if store else [table_of(design, each) for each in kept]
        return runs_frame(design, tasks, tables)

    stored = {task for task in tasks if store and store.holds(task)}
    job = partial(_computed, design, store is not None)
    computed = parallel_map(
        job,
        [task for task in tasks if task not in stored],
        workers=workers,
        most_workers=_VALUES_AT_ONCE // max(family.values for family in design.families),
        scheduler=scheduler,
        progress=lambda done, total: report(),
        describe=design.described,
        locally=partial(job, progress=report),
    )
    with closing(computed):
        for task in tasks:
            if store and task in stored and (result := store.load(task)):
                resumed += task.runs
            else:
                # A stored task whose file proves damaged is done again here.
                result = job(task, report) if task in stored else next(computed)
                if store:
                    store.save(result)
            totals.add(result)
            if keep_runs:
                kept.append(result)
            failures += result.failures
            gathered += task.runs
            report()
            if len(failures) == gathered >= min(design.runs, max(_HOPELESS_RUNS, 3 * len(design.cells))):
                _give_up(design, failures, store)

    axes = tuple(axis.name for axis in design.cells.axes)
    summary, failed = totals.summary(), failures_frame(design, failures)
    return Sweep(axes, design.replicates, design.seed, resumed, summary, failed, read_runs)


def _computed(
    design: Design, to_store: bool, task: Task, progress: Callable[[int], None] = lambda runs: None
) -> TaskResult:
    """What a worker does with a task."""
    # Once it has freed a block of this size, glibc reuses smaller ones. That halves a block's time.
    np.empty(_LARGEST_REUSED_BYTES, dtype=np.uint8)
    # Threads would compete with the other workers, and their number can change a fit's rounding.
    with _thread_pools().limit(limits=1, user_api="blas"):
        result = compute(design, task, progress)
    return replace(result, parquet=parquet_of(design, result)) if to_store else result


def _give_up(design: Design, failures: list[Failure], store: Store | None) -> NoReturn:
    if store:
        store.discard()
    first = min(failures)
    (seed,) = design.seeds([first.replicate])
    where = ", ".join(filter(None, [design.cells.described(first.cell), f"seed {seed}"]))
    if first.bad_input:
        raise InputError(f"{first.error} (Every run failed; this one had {where}.)")
    raise SweepError(
        f"All {len(failures):,} runs that were tried failed. The first, with {where}: {first.error}"
    )
