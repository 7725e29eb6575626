"""Getting a sweep's tasks done: read from its folder, or computed here or by as many workers as pay."""

import math
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gameable.batch.sweep.design import Design, Task, rough_seconds
from gameable.batch.sweep.engines import ENGINES, Advance, TaskResult, compute
from gameable.batch.sweep.grid import MAX_WORKERS, checked_count
from gameable.batch.sweep.results import parquet_of
from gameable.batch.sweep.store import Store
from gameable.batch.sweep.workers import Progress, UnpicklableError, can_fork, cores, in_worker, parallel_map
from gameable.core.errors import InputError, near_name_hint
from gameable.model.model import run_block

_LARGEST_REUSED_BYTES = 30_000_000
_PAYS_FORKED, _PAYS_FRESH = 0.25, 4.0  # the seconds of work that make one more worker pay
_VALUES_AT_ONCE = 30_000_000  # people × features over all workers, which is a few gigabytes


class Backend(NamedTuple):
    """How a sweep is run, which never changes its results."""

    engine: str
    workers: int | None
    scheduler: str | None
    progress: Progress
    meanwhile: Callable[[], None] | None = None  # called once, while workers compute

    @classmethod
    def of(cls, engine: str, workers: Any, scheduler: str | None, progress: Progress | None) -> "Backend":
        if engine not in ENGINES:
            raise InputError(f"There is no engine {engine!r}. {near_name_hint(engine, ENGINES)}")
        if scheduler is not None and workers is not None:
            raise InputError("A scheduler has workers of its own. Give either it or `workers`.")
        if scheduler is not None and not (isinstance(scheduler, str) and scheduler.strip()):
            raise InputError(f"scheduler must be an address such as tcp://HOST:8786, not {scheduler!r:.80}.")
        workers = None if workers is None else checked_count("workers", workers, MAX_WORKERS)
        return cls(engine, workers, scheduler, progress or (lambda done, total: None))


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


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class Execution:
    """One pass over a sweep's tasks. `resumed` counts the runs that the store already held."""

    def __init__(self, design: Design, tasks: Sequence[Task], backend: Backend, store: Store | None) -> None:
        self._design, self._tasks, self._backend, self._store = design, tasks, backend, store
        self._job = Job(design, backend.engine, encodes=store is not None)
        self._stored = {task for task in tasks if store and store.holds(task)}
        self._built_in = all(family.built_in for family in design.families)
        self._meanwhile = backend.meanwhile
        self.resumed = self._done = sum(task.runs for task in self._stored)

    def results(self) -> Generator[TaskResult, None, None]:
        """Every task's result, in the order of the tasks."""
        self._advance(0)
        with closing(self._computed(deque(task for task in self._tasks if task not in self._stored))) as new:
            for task in self._tasks:
                yield self._loaded(task) if task in self._stored else next(new)

    def _loaded(self, task: Task) -> TaskResult:
        self._advance(0)
        if self._store and (result := self._store.load(task)) is not None:
            return result
        self.resumed -= task.runs
        return self._saved(self._job(task, lambda runs: self._advance(0)))

    def _computed(self, todo: deque[Task]) -> Generator[TaskResult, None, None]:
        workers = 1 if in_worker() else self._backend.workers
        if self._backend.scheduler is not None or (workers or 1) > 1:
            yield from self._by_workers(todo, workers)
        elif workers is None:
            yield from self._as_pays(todo)
        while todo:
            yield self._here(todo.popleft())

    def _as_pays(self, todo: deque[Task]) -> Iterator[TaskResult]:
        """Works here until the pace shows that workers would repay their start."""
        design, left = self._design, sum(task.runs for task in todo)
        pace = rough_seconds(design, self._backend.engine) / design.runs if self._forks() else 0.0
        paces = []
        while (workers := self._paying(pace * left, len(todo))) < 2:
            task, began = todo.popleft(), time.perf_counter()
            yield self._here(task)
            if not todo:
                return
            left -= task.runs
            paces.append((time.perf_counter() - began) / task.runs)
            # The first task also pays for imports and shared fits.
            pace = min(paces[-2:]) if len(paces) > 1 or paces[0] * task.runs > _PAYS_FRESH else 0.0
        with suppress(UnpicklableError):  # so it all runs here
            yield from self._by_workers(todo, workers)

    def _paying(self, seconds: float, tasks: int) -> int:
        worth = math.floor(seconds / (_PAYS_FORKED if self._forks() else _PAYS_FRESH))
        if min(worth, tasks) < 2:
            return 1
        return min(worth, cores(), _VALUES_AT_ONCE // max(each.values for each in self._design.families))

    def _forks(self) -> bool:
        return self._built_in and can_fork()

    def _here(self, task: Task) -> TaskResult:
        return self._saved(self._job(task, self._advance))

    def _by_workers(self, todo: deque[Task], workers: int | None) -> Iterator[TaskResult]:
        design, scheduler = self._design, self._backend.scheduler
        if scheduler is None and self._forks():
            # Forks inherit what one run imports and fits. If it fails, its task reports that.
            with suppress(Exception):
                first = design.setup_of(todo[0].cells.start)
                run_block(first.varied({"rounds": 1}), design.seeds(todo[0].replicates[:1]))
        results = parallel_map(
            self._job,
            list(todo),
            workers=workers,
            scheduler=scheduler,
            progress=self._waiting,
            on_result=lambda computed: self._advance(self._saved(computed).task.runs),
            describe=design.described,
            fork=self._built_in,
        )
        with closing(results):
            for computed in results:
                todo.popleft()
                yield computed.result

    def _waiting(self, _done: int, _total: int) -> None:
        self._advance(0)
        if self._meanwhile:
            self._meanwhile()
            self._meanwhile = None

    def _saved(self, computed: Computed) -> TaskResult:
        if self._store and computed.parquet is not None:
            self._store.save(computed.result.task, computed.parquet)
        return computed.result

    def _advance(self, runs: int) -> None:
        self._done += runs
        self._backend.progress(self._done, self._design.runs)
