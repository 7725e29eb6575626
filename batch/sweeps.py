"""Running a scenario over many settings and replicates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from gameable.batch.cells import Cells
from gameable.batch.engines import compute
from gameable.batch.plan import plan_of
from gameable.batch.run_tables import failures_frame, runs_frame, table_of
from gameable.batch.summary import Totals
from gameable.batch.tasks import cut_of
from gameable.model.setup import Setup


@dataclass(frozen=True, eq=False)
class Sweep:
    summary: pd.DataFrame
    failures: pd.DataFrame
    _read_runs: Callable[[], pd.DataFrame]

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self._read_runs()


def run_sweep(setup: Setup, vary: Mapping[str, Any], *, replicates: int, **options: Any) -> Sweep:
    return _run(setup, Cells.grid(vary, replicates), replicates=replicates, **options)


def run_cells(setup: Setup, cells: Sequence[Mapping[str, Any]], *, replicates: int, **options: Any) -> Sweep:
    return _run(setup, Cells.of(cells, replicates), replicates=replicates, **options)


def _run(
    setup: Setup,
    cells: Cells,
    *,
    replicates: int,
    seed: int | None = None,
    engine: str = "fast",
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    keep_runs: bool = True,
) -> Sweep:
    plan = plan_of(setup, cells, replicates, setup.chosen_seed(seed), lambda: None)
    totals, kept, done = Totals(plan), [], 0
    for task in cut_of(plan, engine).tasks(plan):
        kept.append(compute(plan, task, engine))
        totals.add(kept[-1])
        done += task.runs
        if progress:
            progress(done, plan.runs)
    return Sweep(
        totals.summary(),
        failures_frame(plan, [failure for each in kept for failure in each.failures]),
        lambda: runs_frame(plan, [each.task for each in kept], [table_of(plan, each) for each in kept]),
    )
