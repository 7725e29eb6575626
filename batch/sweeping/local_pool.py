"""Worker processes on this machine.

Each has a pipe of its own. The pools of the standard library and of loky share one among their workers,
and wait for ever if a worker is killed half-way through writing to it.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple, NoReturn

from gameable.batch.errors import SweepError
from gameable.batch.sweeping.jobs import Finished, Job, UnsendableError
from gameable.batch.sweeping.plan import Plan, Task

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
