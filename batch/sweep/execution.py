"""Getting a sweep's tasks done: read from its folder, or computed here or by as many workers as pay."""

from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from gameable.batch.sweep.design import Design, Task, rough_seconds
from gameable.batch.sweep.engines import ENGINES, Advance, TaskResult, compute
from gameable.batch.sweep.grid import checked_count
from gameable.batch.sweep.results import parquet_of
from gameable.batch.sweep.store import Store
from gameable.batch.sweep.workers import MAX_WORKERS, Progress, cores, parallel_map
from gameable.core.errors import InputError, near_name_hint

_LARGEST_REUSED_BYTES = 30_000_000
_VALUES_AT_ONCE = 30_000_000  # people × features over all workers, which is a few gigabytes
# Threads start at once but wait for each other between array operations, so a long sweep gets processes.
_MOST_THREADS, _THREADED_SECONDS = 4, 20


@dataclass(frozen=True)
class Backend:
    """How a sweep is run, which never changes its results."""

    engine: str
    workers: int | None
    scheduler: str | None
    progress: Progress | None

    def __post_init__(self) -> None:
        scheduler = self.scheduler
        if self.engine not in ENGINES:
            raise InputError(f"There is no engine {self.engine!r}. {near_name_hint(self.engine, ENGINES)}")
        if scheduler is not None and self.workers is not None:
            raise InputError("A scheduler has workers of its own. Give either it or `workers`.")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {scheduler!r:.80}.")
        if self.workers is not None:
            checked_count("workers", self.workers, MAX_WORKERS)

    def report(self, done: int, total: int) -> None:
        if self.progress:
            self.progress(done, total)


class Computed(NamedTuple):
    result: TaskResult
    parquet: bytes | None  # where there is a folder to write it to


@dataclass(frozen=True, eq=False)
class Job:
    """The function of a task that workers are sent."""

    design: Design
    engine: str
    encodes: bool

    def __call__(self, task: Task, advance: Advance = lambda runs: None) -> Computed:
        # Once it has freed a block of this size, glibc reuses smaller ones. That halves a block's time.
        np.empty(_LARGEST_REUSED_BYTES, dtype=np.uint8)
        # Threads would compete with the other workers, and their number can change a fit's rounding.
        with _thread_pools().limit(limits=1, user_api="blas"):
            result = compute(self.design, task, self.engine, advance)
        return Computed(result, parquet_of(self.design, result) if self.encodes else None)


_thread_pools = cache(ThreadpoolController)


class Execution:
    """One pass over a sweep's tasks. `resumed` counts the runs that the store already held."""

    def __init__(self, design: Design, tasks: Sequence[Task], backend: Backend, store: Store | None) -> None:
        self._design, self._tasks, self._backend, self._store = design, tasks, backend, store
        self._job = Job(design, backend.engine, encodes=store is not None)
        self._stored = {task for task in tasks if store and store.holds(task)}
        self.resumed = self._done = sum(task.runs for task in self._stored)
        self._under_way = 0  # the finished runs of a task that is being computed in this thread

    def results(self) -> Generator[TaskResult, None, None]:
        """Every task's result, in the order of the tasks."""
        self._advance()
        with closing(self._computed([task for task in self._tasks if task not in self._stored])) as new:
            for task in self._tasks:
                yield self._loaded(task) if task in self._stored else next(new).result

    def _loaded(self, task: Task) -> TaskResult:
        self._advance()
        if self._store and (result := self._store.load(task)) is not None:
            return result
        self.resumed -= task.runs
        self._save(computed := self._job(task, lambda runs: self._advance()))
        return computed.result

    def _computed(self, todo: list[Task]) -> Generator[Computed, None, None]:
        design, backend = self._design, self._backend
        room = max(1, _VALUES_AT_ONCE // max(family.values for family in design.families))
        arrays_only = backend.engine == "fast" and all(family.shares_cells for family in design.families)
        short = rough_seconds(design, backend.engine) < _THREADED_SECONDS
        if arrays_only and short and len(todo) > 1 and backend.scheduler is None and backend.workers != 1:
            return self._by_threads(todo, backend.workers or min(cores(), room, _MOST_THREADS))
        return parallel_map(
            self._job,
            todo,
            workers=backend.workers,
            most_workers=room,
            scheduler=backend.scheduler,
            progress=lambda done, total: self._advance(),
            on_result=self._finish,
            describe=design.described,
            locally=partial(self._job, advance=self._advance),
        )

    def _by_threads(self, todo: list[Task], threads: int) -> Generator[Computed, None, None]:
        pool = ThreadPoolExecutor(threads)
        # The limit is the whole process's, so the first job to end must not lift it.
        with _thread_pools().limit(limits=1, user_api="blas"):
            try:
                for computed in pool.map(self._job, todo):
                    self._finish(computed)
                    yield computed
            finally:
                pool.shutdown(cancel_futures=True)

    def _finish(self, computed: Computed) -> None:
        self._save(computed)
        self._done, self._under_way = self._done + computed.result.task.runs, 0
        self._advance()

    def _save(self, computed: Computed) -> None:
        if self._store and computed.parquet is not None:
            self._store.save(computed.result.task, computed.parquet)

    def _advance(self, runs: int = 0) -> None:
        self._under_way += runs
        self._backend.report(self._done + self._under_way, self._design.runs)
