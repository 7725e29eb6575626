"""Getting a sweep's tasks done: from the store, in this process, by local workers or on a cluster."""

import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import wait
from typing import Any, NamedTuple, NoReturn, Protocol

import numpy as np

from gameable.batch.sweep.engines import Advance, Outcome, compute
from gameable.batch.sweep.plan import Plan, Task, rough_seconds
from gameable.batch.sweep.store import Store
from gameable.batch.sweep.tables import parquet_of
from gameable.core.errors import InputError, SweepError
from gameable.model.model import run_block

_LARGEST_REUSED_BYTES = 30_000_000


class UnsendableError(InputError):
    def __init__(self, cause: object) -> None:
        super().__init__(
            f"Your agents or estimator cannot be sent to other processes: {cause}. Use workers=1."
        )


class Finished(NamedTuple):
    outcome: Outcome
    parquet: bytes | None  # where there is a folder to write it to


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    engine: str
    encodes: bool

    def run(self, task: Task, advance: Advance = lambda runs: None) -> Finished:
        # Once it has freed a block of this size, glibc reuses smaller ones. That halves a block's time.
        np.empty(_LARGEST_REUSED_BYTES, dtype=np.uint8)
        # Threads would compete with the other workers, and their number can change a fit's rounding.
        with _thread_pools().limit(limits=1, user_api="blas"):
            outcome = compute(self.plan, task, self.engine, advance)
        return Finished(outcome, parquet_of(self.plan, outcome) if self.encodes else None)

    def pickled(self) -> bytes:
        """With the code of classes that a worker cannot import, such as a notebook's."""
        import cloudpickle

        try:
            return cloudpickle.dumps(self)
        except (TypeError, ValueError, AttributeError, pickle.PicklingError) as error:
            raise UnsendableError(error) from error


class Pool(Protocol):
    """Workers that finish every task they are given, even if some of them die."""

    @property
    def size(self) -> int:
        """How many tasks can run at once."""

    def submit(self, task: Task) -> None: ...

    def finished(self, seconds: float) -> list[Finished]:
        """The tasks that have ended since the last call, waiting at most this long for one."""

    def close(self) -> None: ...


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_TASKS_EACH = 2  # so that a worker has its next task in hand
_MOST_DEATHS = 4  # on one task
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def can_fork(plan: Plan) -> bool:
    """A fork saves seconds. It is safe on Linux, with no user's code and no thread but the bar's."""
    threads = [each for each in threading.enumerate() if not type(each).__module__.startswith("rich.")]
    return sys.platform == "linux" and len(threads) == 1 and all(each.built_in for each in plan.families)


class LocalPool:
    def __init__(self, job: Job, size: int) -> None:
        self.size, self._job = size, job
        self._pickled = None if can_fork(job.plan) else job.pickled()
        self._workers: list[_Worker] = []
        self._waiting: deque[Task] = deque()
        self._deaths: Counter[Task] = Counter()

    def submit(self, task: Task) -> None:
        self._waiting.append(task)
        self._hand_out()

    def finished(self, seconds: float) -> list[Finished]:
        ready, results = wait([worker.pipe for worker in self._workers], seconds), []
        for worker in [each for each in self._workers if each.pipe in ready]:
            try:
                message = worker.pipe.recv()
            except (EOFError, OSError):
                self._bury(worker)
                continue
            if isinstance(message, _Fault):
                if message.loading:
                    raise UnsendableError(message.text)
                raise SweepError(f"A worker process failed with {message.text}. Try workers=1.")
            if message is None:
                worker.send(self._pickled)
                worker.ready = True
            else:
                worker.tasks.popleft()
                results.append(message)
        self._hand_out()
        return results

    def close(self) -> None:
        while self._workers:
            self._workers.pop().stop()

    def _hand_out(self) -> None:
        while self._waiting and len(self._workers) < self.size:
            forks = self._pickled is None and can_fork(self._job.plan)
            self._pickled = None if forks else self._pickled or self._job.pickled()
            if not forks:
                _start_trackers()
            with _interrupts_held():
                self._workers.append(_Worker(self._job if forks else None))
        while self._waiting:
            free = [each for each in self._workers if each.ready and len(each.tasks) < self._share()]
            if not free:
                break
            worker = min(free, key=lambda each: len(each.tasks))
            worker.tasks.append(self._waiting.popleft())
            worker.send(worker.tasks[-1])

    def _share(self) -> int:
        """A second task is handed over only if that leaves one for every other worker."""
        return _TASKS_EACH if len(self._waiting) >= self.size else 1

    def _bury(self, worker: "_Worker") -> None:
        self._workers.remove(worker)
        worker.stop()
        self._waiting.extendleft(reversed(worker.tasks))
        if not self._waiting:
            return
        task = self._waiting[0]
        self._deaths[task] += 1
        if self._deaths[task] >= _MOST_DEATHS + (0 if worker.tasks else self.size):
            raise SweepError(
                f"Worker processes died {self._deaths[task]} times (exit code {worker.process.exitcode}) on "
                f"{self._job.plan.described(task)}. If memory ran out, use fewer workers."
            )


class _Fault(NamedTuple):
    text: str
    loading: bool  # the job, before any task


class _Worker:
    """A fork that has the job already, or a fresh process that asks for it once it has started."""

    def __init__(self, inherited: Job | None) -> None:
        self.tasks: deque[Task] = deque()
        self.ready = inherited is not None
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = theirs, os.getpid(), inherited
        if inherited:
            self.process: Any = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        else:
            # Unlike spawn, this does not run the user's script again.
            from loky.backend.process import LokyProcess

            self.process = LokyProcess(target=_serve, args=arguments, env=_ONE_THREAD)
        with theirs, warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            self.process.start()

    def send(self, message: object) -> None:
        with suppress(OSError):  # its death shows when the pipe is next read
            self.pipe.send(message)

    def stop(self) -> None:
        if self.process.exitcode is None:
            with suppress(OSError):
                os.kill(self.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        self.process.join()
        self.pipe.close()


def _serve(pipe: Any, parent: int, job: Job | None) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    # A fork inherits the progress bar's hold on these.
    sys.stdout, sys.stderr = (os.fdopen(each, "w", buffering=1, closefd=False) for each in (1, 2))
    sender = ThreadPoolExecutor(1)  # so that work goes on while the parent is busy
    try:
        if job is None:
            pipe.send(None)
            job = pickle.loads(pipe.recv())
        while True:
            sender.submit(pipe.send, job.run(pipe.recv()))
    except Exception as error:
        sender.submit(pipe.send, _Fault(f"{type(error).__name__}: {error}", loading=job is None))
        sender.shutdown()
    finally:
        os._exit(1)


def _die_with(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(0.05)
    os._exit(1)


def _start_trackers() -> None:
    """loky would start these with its first process, and that lets interrupts through again."""
    if os.name == "posix":
        from multiprocessing import resource_tracker

        from loky.backend import resource_tracker as loky_tracker

        resource_tracker.ensure_running()
        loky_tracker.ensure_running()


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A new process inherits this, so Ctrl-C cannot make it print a traceback while it starts."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
            from gameable.batch.sweep.cluster import ClusterPool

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
