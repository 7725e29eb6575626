"""`gameable.sweep`: a scenario over a grid of settings, many times each."""

import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gameable.batch.sweep.design import design_of, task_size
from gameable.batch.sweep.engines import ENGINES
from gameable.batch.sweep.execution import execute
from gameable.batch.sweep.grid import Cells, checked_axes, checked_count, section_of, stored_axes
from gameable.batch.sweep.results import Sweep
from gameable.batch.sweep.store import Store
from gameable.batch.sweep.workers import MAX_WORKERS, Progress
from gameable.core.errors import FailedRunsWarning, IdleParameterWarning, InputError, near_name_hint
from gameable.data.folders import check_result_folder, result_folder, write_csv
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup
from gameable.model.subclasses import ScenarioLike, SubclassSetup, open_any, prepare_any

SUMMARY, FAILURES, PICTURE = "summary.csv", "failures.csv", "sweep.png"
USUAL_METRICS = ("delta_tp", "delta_fp", "institution_utility")
REPLICATES = 20
MAX_ROWS_IN_MEMORY = 10_000_000


def sweep(
    scenario: ScenarioLike = None,
    vary: Mapping[str, Any] | None = None,
    *,
    replicates: int | None = None,
    seed: int | None = None,
    engine: str = "fast",
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    plot: str | Sequence[str] | None = None,
    progress: Progress | None = None,
    **parameters: Any,
) -> Sweep:
    """Run a scenario at every combination of some parameters' values, many times each.

    Parameters
    ----------
    scenario : str, Path or type, optional
        As for `run`. A sweep's own folder brings its axes and replicates.
    vary : mapping, optional
        The values of each axis, as in `{"detection": [0.3, 0.7]}`. Any parameter can be one.
    replicates : int, optional
        Runs in each cell; 20 by default. A replicate has the same seed in every cell.
    seed : int, optional
        By default the scenario file's, or else 0.
    engine : {"fast", "mesa"}, default "fast"
        Blocks of arrays, or Mesa's `batch_run`. The rows are equal.
    workers : int, optional
        By default, as many cores as repay their start.
    scheduler : str, optional
        The address of a Dask scheduler, in place of `workers`.
    out : str or Path, optional
        A folder that the runs stream to. The same call then resumes.
    plot : str or sequence of str, optional
        The metrics of the folder's picture.
    progress : callable, optional
        Called with the runs done and the runs in all. An exception from it stops the sweep.
    **parameters
        Any of the manual's parameters, laid over the scenario's.

    Returns
    -------
    Sweep
        With the tables `summary`, `runs` and `failures`.

    Raises
    ------
    InputError
        If a cell is invalid, the sweep is too large, or `out` holds other results.

    Examples
    --------
    >>> len(sweep("transparency", vary={"detection": [0.3, 0.7]}, replicates=5).runs)
    10
    """
    opened = open_any(scenario)
    section = opened.options("sweep", ("replicates", "vary", "not_stored"))
    if vary is None:
        if "vary" not in section:
            raise InputError(
                "Say what to vary, as in --vary detection=0:1:11 or vary={'detection': [0.3, 0.7]}."
            )
        vary = stored_axes(section, opened.folder, parameters)
    vary = checked_axes(vary)
    setup = prepare_any(opened, parameters, {name: values[0] for name, values in vary.items()})
    result = run_cells(
        setup,
        vary,
        replicates=section.get("replicates", REPLICATES) if replicates is None else replicates,
        seed=seed,
        engine=engine,
        workers=workers,
        scheduler=scheduler,
        out=out,
        progress=progress,
        plot=plot,
    )
    for name in setup.reporters if isinstance(setup, SubclassSetup) else ():
        if name not in result.axes and name in result.summary and result.summary[name].isna().all():
            warnings.warn(
                f"The reporter {name!r} is blank: a sweep keeps only numbers, and it gave none. Report a "
                "number or True and False, or read it from `gameable.run` with a run's seed.",
                stacklevel=2,
            )
    return result


def run_cells(
    setup: Setup,
    cells: Cells | Mapping[str, Any] | Sequence[Mapping[str, Any]],
    *,
    replicates: int,
    seed: int | None = None,
    engine: str = "fast",
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    keep_runs: bool = True,
    plot: str | Sequence[str] | None = None,
) -> Sweep:
    """Run a list of cells in order, or every combination of a mapping's axes. They go over the setup.

    With `out`, the runs stream to that folder, the same call resumes, and the metrics in `plot` are drawn.
    Without it the runs are held in memory, unless `keep_runs` is false.
    """
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. {near_name_hint(engine, ENGINES)}")
    if scheduler is not None and workers is not None:
        raise InputError("A scheduler has workers of its own. Give either it or `workers`.")
    if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
        raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {scheduler!r:.80}.")
    workers = None if workers is None else checked_count("workers", workers, MAX_WORKERS)
    progress = progress or (lambda done, total: None)
    replicates = checked_count("replicates", replicates)
    if isinstance(cells, Mapping):
        cells = Cells.grid(cells, replicates)
    elif not isinstance(cells, Cells):
        cells = Cells.from_list(cells, replicates)
    waiting = partial(progress, 0, len(cells) * replicates)
    design = design_of(setup, cells, replicates, setup.chosen_seed(seed), engine, waiting)
    if out is None and keep_runs and (rows := int(design.starts[-1]) * replicates) > MAX_ROWS_IN_MEMORY:
        raise InputError(
            f"This sweep has {rows:,} rows, and the limit in memory is {MAX_ROWS_IN_MEMORY:,}. "
            "Give a folder as `out`, and they stream to disk."
        )
    plotted = [plot] if plot and isinstance(plot, str) else list(dict.fromkeys(plot or USUAL_METRICS))
    if unknown := next((name for name in plotted if name not in design.metrics), None):
        hint = near_name_hint(unknown, design.metrics)
        raise InputError(f"This scenario has no metric {unknown!r} to plot. {hint}")
    for sentence in design.idle:
        warnings.warn(sentence, IdleParameterWarning, stacklevel=3)
    size = task_size(design)
    run = partial(execute, design, workers=workers, scheduler=scheduler, progress=progress)
    if out is None:
        sweep = run(size.tasks(design), store=None, keep_runs=keep_runs)
    else:
        from gameable.batch.sweep.plots import save_picture  # only now, as matplotlib is slow to import

        with result_folder(out, for_sweep=True) as staging:
            store = Store(staging.parent, design, size)
            check_result_folder(out, [SUMMARY, FAILURES, PICTURE, *scenario_files(setup)], for_sweep=True)
            write_scenario(setup, design.seed, staging, {"sweep": section_of(cells, replicates)})
            sweep = run(store.task_size.tasks(design), store, keep_runs=False)
            write_csv(sweep.summary, staging / SUMMARY)
            if len(sweep.failures):
                write_csv(sweep.failures, staging / FAILURES)
            save_picture(sweep, plotted, staging / PICTURE)
    if len(sweep.failures):
        first = sweep.failures.head(1).to_dict("records")[0]
        error, where = first.pop("error"), ", ".join(f"{name}={value}" for name, value in first.items())
        warnings.warn(
            f"{len(sweep.failures):,} of the runs failed, and the means leave them out. "
            f"The first, with {where}: {error}",
            FailedRunsWarning,
            stacklevel=3,
        )
    return sweep
