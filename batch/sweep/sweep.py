"""`gameable.sweep`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, Protocol

import pandas as pd

from gameable.batch.stored import stored_options
from gameable.batch.sweep.engines import ENGINES, Failure, Outcome
from gameable.batch.sweep.grid import MAX_WORKERS, Cells, check_fits_in_memory, checked_count, listed_axes
from gameable.batch.sweep.plan import OPTIONS, Plan, Task, cut_of, plan_of, section_of, stored_axes
from gameable.batch.sweep.plots import USUAL_METRICS, SweepPainter
from gameable.batch.sweep.store import Store
from gameable.batch.sweep.tables import Totals, failures_frame, runs_frame, table_of
from gameable.batch.sweep.workers import Chore, Executor, Job
from gameable.core.errors import (
    FailedRunsWarning,
    IdleParameterWarning,
    InputError,
    SweepError,
    near_name_hint,
)
from gameable.data.files import user_path
from gameable.data.folders import check_result_folder, result_folder, write_csv
from gameable.model.saving import scenario_files, write_scenario
from gameable.model.scenario import Setup, prepare

SUMMARY, FAILURES, PICTURE = "summary.csv", "failures.csv", "sweep.png"
_HOPELESS_RUNS = 1000  # failed, in every cell, with no success

Progress = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class Sweep:
    """The results of a sweep."""

    axes: tuple[str, ...]
    replicates: int
    seed: int
    resumed: int  # the runs that were already in the folder
    summary: pd.DataFrame = field(repr=False)  # a row per cell and round
    failures: pd.DataFrame = field(repr=False)  # a row per run that raised an error
    _read_runs: Callable[[], pd.DataFrame] = field(repr=False)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row per cell, replicate and round, in that order. It is read when first asked for."""
        return self._read_runs()

    def __getstate__(self) -> dict[str, Any]:
        """A copy holds its runs, so that it needs neither the folder nor the user's classes."""
        with suppress(InputError):
            return {**vars(self), "runs": self.runs, "_read_runs": _no_runs}
        return {**vars(self), "_read_runs": _no_runs}


def _no_runs() -> NoReturn:
    raise InputError("This sweep kept only its summary. Run it with keep_runs=True.")


class Painter(Protocol):
    def prepare(self) -> None:
        """Slow imports, which can be done while workers compute."""

    def save(self, sweep: Sweep, path: Path) -> None: ...


class _Means(NamedTuple):
    """How a sweep is run, which never changes its results."""

    engine: str
    workers: int | None
    scheduler: str | None
    progress: Progress
    meanwhile: Chore | None = None

    @classmethod
    def of(cls, engine: str, workers: Any, scheduler: str | None, progress: Progress | None) -> "_Means":
        if engine not in ENGINES:
            raise InputError(f"There is no engine {engine!r}. {near_name_hint(engine, ENGINES)}")
        if scheduler is not None and workers is not None:
            raise InputError("A scheduler has workers of its own. Give either it or `workers`.")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {scheduler!r:.80}.")
        workers = None if workers is None else checked_count("workers", workers, MAX_WORKERS)
        return cls(engine, workers, scheduler, progress or (lambda done, total: None))


def run_sweep(
    setup: Setup,
    vary: Mapping[str, Any],
    *,
    replicates: int,
    seed: int | None = None,
    engine: str = "fast",
    workers: int | None = None,
    scheduler: str | None = None,
    out: str | Path | None = None,
    progress: Progress | None = None,
    keep_runs: bool = True,
    painter: Painter | None = None,
) -> Sweep:
    """Run every combination of the values in `vary`, which go over the setup's own.

    `progress(done, total)` counts runs, and an exception from it stops the sweep. With `out`, runs stream to
    that folder, the same call resumes, and a `painter` adds a picture. Without it they are held in memory,
    unless `keep_runs` is false.
    """
    means, replicates = (
        _Means.of(engine, workers, scheduler, progress),
        checked_count("replicates", replicates),
    )
    plan = _planned(setup, Cells.grid(vary, replicates), replicates, seed, means)
    if out is None:
        return _reported(_gathered(plan, means, None, keep_runs))
    with result_folder(out, for_sweep=True) as staging:
        store = Store.opened(staging.parent, plan, cut_of(plan, engine))
        check_result_folder(out, [SUMMARY, FAILURES, PICTURE, *scenario_files(setup)], for_sweep=True)
        write_scenario(setup, plan.seed, staging, {"sweep": section_of(plan)})
        sweep = _gathered(plan, means._replace(meanwhile=painter.prepare if painter else None), store, False)
        write_csv(sweep.summary, staging / SUMMARY)
        if len(sweep.failures):
            write_csv(sweep.failures, staging / FAILURES)
        if painter:
            painter.save(sweep, staging / PICTURE)
    return _reported(sweep)


def run_cells(
    setup: Setup,
    cells: Sequence[Mapping[str, Any]],
    *,
    replicates: int,
    seed: int | None = None,
    engine: str = "fast",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    keep_runs: bool = True,
) -> Sweep:
    """Like `run_sweep`, for cells that all set the same parameters. The summary keeps their order."""
    means, replicates = (
        _Means.of(engine, workers, scheduler, progress),
        checked_count("replicates", replicates),
    )
    plan = _planned(setup, Cells.of(cells, replicates), replicates, seed, means)
    return _reported(_gathered(plan, means, None, keep_runs))


def _planned(setup: Setup, cells: Cells, replicates: int, seed: int | None, means: _Means) -> Plan:
    runs = len(cells) * replicates
    plan = plan_of(setup, cells, replicates, setup.chosen_seed(seed), lambda: means.progress(0, runs))
    for sentence in plan.idle:
        warnings.warn(sentence, IdleParameterWarning, stacklevel=4)
    return plan


def _gathered(plan: Plan, means: _Means, store: Store | None, keep_runs: bool) -> Sweep:
    if keep_runs:
        check_fits_in_memory(int(plan.starts[-1]) * plan.replicates)
    tasks = list((store.cut if store else cut_of(plan, means.engine)).tasks(plan))
    done = gathered = 0

    def advance(runs: int) -> None:
        nonlocal done
        done += runs
        means.progress(done, plan.runs)

    executor = Executor(
        Job(plan, means.engine, encodes=store is not None), tasks, store, advance, means.meanwhile
    )
    totals = Totals(plan)
    kept: list[Outcome] = []
    failures: list[Failure] = []
    with closing(executor.outcomes(means.workers, means.scheduler)) as outcomes:
        for outcome in outcomes:
            totals.add(outcome)
            kept += [outcome] if keep_runs else []
            failures += outcome.failures
            gathered += outcome.task.runs
            if len(failures) == gathered >= min(plan.runs, max(_HOPELESS_RUNS, 3 * len(plan.cells))):
                _give_up(plan, failures, store)

    read_runs = partial(_runs, plan, tasks, store, kept) if store or keep_runs else _no_runs
    axes = tuple(axis.name for axis in plan.cells.axes)
    tables = totals.summary(), failures_frame(plan, failures)
    return Sweep(axes, plan.replicates, plan.seed, executor.resumed, *tables, read_runs)


def _runs(plan: Plan, tasks: list[Task], store: Store | None, kept: list[Outcome]) -> pd.DataFrame:
    tables = [store.table(task) for task in tasks] if store else [table_of(plan, each) for each in kept]
    return runs_frame(plan, tasks, tables)


def _give_up(plan: Plan, failures: list[Failure], store: Store | None) -> None:
    if store:
        store.discard()
    first = min(failures)
    where = ", ".join(
        filter(None, [plan.cells.described(first.cell), f"seed {plan.seeds([first.replicate])[0]}"])
    )
    if first.bad_input:
        raise InputError(f"{first.error} (Every run failed; this one had {where}.)")
    raise SweepError(
        f"All {len(failures):,} runs that were tried failed. The first, with {where}: {first.error}"
    )


def _reported(sweep: Sweep) -> Sweep:
    if len(sweep.failures):
        first = sweep.failures.head(1).to_dict("records")[0]
        error, where = first.pop("error"), ", ".join(f"{name}={value}" for name, value in first.items())
        warnings.warn(
            f"{len(sweep.failures):,} of the runs failed, and the means leave them out. "
            f"The first, with {where}: {error}",
            FailedRunsWarning,
            stacklevel=4,
        )
    return sweep


REPLICATES = 20


def sweep(
    scenario: str | Path | None = None,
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
    """Run a scenario at every combination of the values in `vary`, `replicates` times each (20 by default).

    The result has `summary`, `runs` and `failures`. With `out` they stream to that folder, which also gets a
    picture of the metrics in `plot`, and the same call resumes. A sweep's own scenario file brings its axes.
    """
    is_path = isinstance(scenario, str | Path)  # `prepare` words what is wrong with anything else
    section = stored_options(scenario if is_path else None, "sweep", OPTIONS)
    if vary is None:
        if "vary" not in section:
            raise InputError(
                "Say what to vary, as in --vary detection=0:1:11 or vary={'detection': [0.3, 0.7]}."
            )
        vary = stored_axes(section, user_path(str(scenario)), parameters)
    vary = listed_axes(vary)
    first = {name: values[0] for name, values in vary.items()}
    if both := next((name for name in vary if name in parameters), None):
        raise InputError(f"{both} is both set and varied. Keep one of the two.")
    setup = _prepared(scenario, parameters, first)
    return run_sweep(
        setup,
        vary,
        replicates=next(
            each for each in (replicates, section.get("replicates"), REPLICATES) if each is not None
        ),
        seed=seed,
        engine=engine,
        workers=workers,
        scheduler=scheduler,
        out=out,
        progress=progress,
        painter=SweepPainter(_plotted(plot, setup, first)),
    )


def _prepared(scenario: str | Path | None, parameters: dict[str, Any], first: dict[str, Any]) -> Setup:
    with suppress(InputError):
        return prepare(scenario, parameters)
    # It may lack only what is varied, such as the threshold of its weights.
    return prepare(scenario, {**parameters, **first})


def _plotted(plot: str | Sequence[str] | None, setup: Setup, first: dict[str, Any]) -> Sequence[str]:
    if not plot:
        return USUAL_METRICS
    metrics, known = (
        [plot] if isinstance(plot, str) else list(dict.fromkeys(plot)),
        setup.varied(first).metric_names,
    )
    if unknown := next((name for name in metrics if name not in known), None):
        raise InputError(f"This scenario has no metric {unknown!r} to plot. {near_name_hint(unknown, known)}")
    return metrics
