"""Getting a sweep's tasks done: from the store, in this process, by local workers or on a cluster."""

import math
import multiprocessing
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress

from gameable.batch.sweeping.engines import Advance, Outcome
from gameable.batch.sweeping.jobs import Finished, Job, Pool, UnsendableError
from gameable.batch.sweeping.local_pool import LocalPool, can_fork
from gameable.batch.sweeping.plan import Task
from gameable.batch.sweeping.store import Store
from gameable.batch.sweeping.tasks import rough_seconds
from gameable.model.blocks import run_block

# The seconds of work that make one more worker pay.
_PAYS_FORKED, _PAYS_FRESH = 0.25, 4.0
_TASKS_AHEAD = 4  # for each worker, of the oldest task that is unfinished
_PULSE_SECONDS = 0.1
_VALUES_AT_ONCE = 30_000_000  # people × features over all workers, which is a few gigabytes

Chore = Callable[[], None]  # done once, while workers compute


class Executor:
    def __init__(
        self, job: Job, tasks: Sequence[Task], store: Store | None, advance: Advance, meanwhile: Chore | None
    ) -> None:
        self._job, self._store, self._advance, self._meanwhile = job, store, advance, meanwhile
        self._tasks = deque(tasks)
        self._stored = {task for task in tasks if store and store.holds(task)}
        self._todo = deque(task for task in tasks if task not in self._stored)
        self.resumed = sum(task.runs for task in self._stored)

    def outcomes(self, workers: int | None, scheduler: str | None) -> Generator[Outcome, None, None]:
        """Every task's outcome, in the order of the tasks."""
        self._advance(self.resumed)
        if scheduler is not None and self._todo:
            from gameable.batch.sweeping.cluster_pool import ClusterPool

            yield from self._through(ClusterPool(self._job, scheduler))
        elif multiprocessing.current_process().daemon:
            pass  # a worker of the user's own pool may start no processes
        elif workers is None:
            yield from self._as_pays()
        elif workers > 1 and self._todo:
            yield from self._through(self._local_pool(workers))
        while self._tasks:
            yield self._next_here()

    def _as_pays(self) -> Generator[Outcome, None, None]:
        """Works here until the pace shows that workers would repay their start."""
        plan, left = self._job.plan, sum(task.runs for task in self._todo)
        pace = rough_seconds(plan, self._job.engine) / plan.runs if can_fork(plan) else 0.0
        paces = []
        while self._tasks and (workers := self._paying(pace * left)) < 2:
            task, began = self._tasks[0], time.perf_counter()
            yield self._next_here()
            if task not in self._stored:
                left -= task.runs
                paces.append((time.perf_counter() - began) / task.runs)
                # The first task also pays for imports and shared fits.
                pace = min(paces[-2:]) if len(paces) > 1 or paces[0] * task.runs > _PAYS_FRESH else 0.0
        if self._todo:
            try:
                yield from self._through(self._local_pool(workers))
            except UnsendableError:  # so it all runs here
                self._todo = deque(task for task in self._tasks if task not in self._stored)

    def _paying(self, seconds: float) -> int:
        plan = self._job.plan
        worth = math.floor(seconds / (_PAYS_FORKED if can_fork(plan) else _PAYS_FRESH))
        if min(worth, len(self._todo)) < 2:
            return 1
        from loky import cpu_count  # which heeds a container's quota

        return min(worth, cpu_count(), _VALUES_AT_ONCE // max(each.values for each in plan.families))

    def _local_pool(self, workers: int) -> LocalPool:
        plan, task = self._job.plan, self._todo[0]
        if can_fork(plan):
            # Forks inherit what one run imports and fits. If it fails, its task reports that.
            with suppress(Exception):
                first = plan.setup_of(task.cells.start)
                run_block(first.varied({"rounds": 1}), plan.seeds(task.replicates[:1]))
        return LocalPool(self._job, min(workers, len(self._todo)))

    def _through(self, pool: Pool) -> Generator[Outcome, None, None]:
        arrived: dict[Task, Outcome] = {}
        running = 0
        with closing(pool):
            while self._todo or running or arrived:
                while self._todo and running + len(arrived) < _TASKS_AHEAD * pool.size:
                    pool.submit(self._todo.popleft())
                    running += 1
                if self._tasks[0] in self._stored:
                    yield self._next_here()
                elif self._tasks[0] in arrived:
                    yield arrived.pop(self._tasks.popleft())
                elif self._meanwhile:
                    self._meanwhile()
                    self._meanwhile = None
                else:
                    outcomes = [self._kept(each) for each in pool.finished(_PULSE_SECONDS)]
                    arrived |= {each.task: each for each in outcomes}
                    running -= len(outcomes)
                    self._advance(sum(each.task.runs for each in outcomes))

    def _next_here(self) -> Outcome:
        task = self._tasks.popleft()
        if self._store is None or task not in self._stored:
            return self._kept(self._job.run(self._todo.popleft(), self._advance))
        self._advance(0)
        if (outcome := self._store.load(task)) is not None:
            return outcome
        self.resumed -= task.runs
        return self._kept(self._job.run(task, lambda runs: self._advance(0)))

    def _kept(self, finished: Finished) -> Outcome:
        if self._store and finished.parquet is not None:
            self._store.save(finished.outcome.task, finished.parquet)
        return finished.outcome
