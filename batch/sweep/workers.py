"""A function over many inputs: in this process, on this machine's cores or on a Dask cluster."""

import gc
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from gameable.batch.sweep.cluster import ClusterPool
from gameable.core.errors import InputError, SweepError

Input = TypeVar("Input")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # takes the work done and the work in all

_AHEAD = 4  # inputs for each worker, counted from the oldest whose result is still to be yielded
_PULSE_SECONDS = 0.1
_SUSPECT_DEATHS, _MOST_DEATHS = 2, 4  # of workers, while one input was unfinished
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class UnpicklableError(InputError):
    """The function, or something that it holds, cannot reach a worker."""


def parallel_map(
    function: Callable[[Input], Result],
    inputs: Sequence[Input],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    on_result: Callable[[Result], None] | None = None,
    describe: Callable[[Input], str] = repr,
    fork: bool = False,
) -> Generator[Result, None, None]:
    """Yield `function(each)` for each input, in order. The work of a worker that dies is done again.

    Parameters
    ----------
    function : callable
        Anything that cloudpickle takes. It is sent to each worker once, so let it hold what is large.
    inputs : sequence
        Each should be worth some tens of milliseconds.
    workers : int, optional
        By default, every core. With 1, or inside a worker, all is done in the calling thread.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers are used instead.
    progress : callable, optional
        Called with the inputs done and in all, several times a second. An exception stops the work.
    on_result : callable, optional
        Called with each result as soon as it arrives, which may be out of order.
    describe : callable, optional
        Names an input in an error.
    fork : bool, default False
        Whether `function` is safe in a fork, which starts seconds sooner than a fresh process. It is not if
        it may use a library with threads of its own.

    Yields
    ------
    object
        The results. Close the generator to stop the workers early.

    Raises
    ------
    InputError
        If `function` raises one or cannot be pickled, or if no scheduler answers.
    SweepError
        If it fails otherwise on a worker, an input keeps killing workers, or the cluster is lost.
    """
    progress, on_result = progress or (lambda done, total: None), on_result or (lambda result: None)
    pool: LocalPool | ClusterPool
    if scheduler is not None and len(inputs):
        pool = ClusterPool(_pickled(function), scheduler)
    elif len(inputs) and not in_worker() and (size := workers or cores()) > 1:
        pool = LocalPool(function, min(size, len(inputs)), fork)
    else:
        for done, each in enumerate(inputs, 1):
            on_result(result := function(each))
            progress(done, len(inputs))
            yield result
        return
    with closing(pool):
        yield from _in_order(pool, inputs, progress, on_result, describe)


def cores() -> int:
    """The cores that this process may use, within any container's quota."""
    from loky import cpu_count

    return cpu_count()


def in_worker() -> bool:
    """Whether this is a worker, ours or that of a user's pool, which may start no processes."""
    return _function is not None or multiprocessing.current_process().daemon


def can_fork() -> bool:
    """Whether this process is safe to fork: on Linux, with no thread but a progress bar's or a queue's."""
    threads = [
        each
        for each in threading.enumerate()
        if not type(each).__module__.startswith("rich.") and each.name != "QueueFeederThread"
    ]
    nested = multiprocessing.current_process().name.startswith("Loky")  # loky forks from no worker of its own
    return sys.platform == "linux" and len(threads) == 1 and not nested


def _in_order(
    pool: "LocalPool | ClusterPool",
    inputs: Sequence[Input],
    progress: Progress,
    on_result: Callable[[Any], None],
    describe: Callable[[Input], str],
) -> Iterator[Any]:
    waiting = deque(range(len(inputs)))
    running: dict[Future, int] = {}
    arrived: dict[int, Any] = {}
    deaths: Counter[int] = Counter()
    for turn in range(len(inputs)):
        while turn not in arrived:
            # A death fails every unfinished input, so suspects run alone until the cause is known.
            ahead = 1 if deaths[turn] >= _SUSPECT_DEATHS else _AHEAD * pool.size
            try:
                while waiting and waiting[0] < turn + ahead:
                    future = pool.submit(inputs[waiting[0]])
                    running[future] = waiting.popleft()
                progress(turn + len(arrived), len(inputs))
                ended = wait(running, _PULSE_SECONDS, FIRST_COMPLETED).done
                for future in sorted(ended, key=running.__getitem__):
                    place = running[future]
                    arrived[place] = _result(pool, future, describe, inputs[place])
                    del running[future]
                    on_result(arrived[place])
                pool.check()
            except BrokenExecutor as error:
                deaths.update({turn, *running.values()})
                if deaths[turn] >= _MOST_DEATHS and turn not in arrived:
                    code = re.search(r"\((-?\d+)\)", str(error))  # loky gives it only in words
                    raise SweepError(
                        f"Worker processes died {deaths[turn]} times (exit code {code and code[1]}) on "
                        f"{describe(inputs[turn])}. If memory ran out, use fewer workers."
                    ) from None
                waiting.extendleft(sorted(running.values(), reverse=True))
                running.clear()
                pool.close()
        progress(turn + len(arrived), len(inputs))
        yield arrived.pop(turn)


def _result(
    pool: "LocalPool | ClusterPool", future: Future, describe: Callable[[Any], str], each: Any
) -> Any:
    try:
        return pool.result(future)
    except (InputError, BrokenExecutor):
        raise
    except Exception as error:
        raise pool.failure(describe(each), f"{type(error).__name__}: {error}") from error


def _pickled(function: Callable) -> bytes:
    """With the code of classes that a worker cannot import, such as a notebook's."""
    import cloudpickle

    try:
        return cloudpickle.dumps(function)
    except (TypeError, ValueError, AttributeError, pickle.PicklingError) as error:
        raise _unpicklable(error) from error


def _unpicklable(cause: Exception) -> UnpicklableError:
    return UnpicklableError(
        f"Your agents or estimator cannot be sent to other processes: {cause}. Use workers=1."
    )


class LocalPool:
    """loky's executor, started with the first input and again after `close`.

    Results come back as files: an executor waits for ever if a worker is killed while it fills the pipe.
    """

    def __init__(self, function: Callable, size: int, fork: bool) -> None:
        self.size, self._function, self._fork = size, function, fork
        self._executor: Any = None

    def submit(self, each: object) -> Future:
        if self._executor is None:
            self._start()
        with _interrupts_held(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            return self._executor.submit(_call, each, self._folder)

    def result(self, future: Future) -> Any:
        file = Path(future.result())
        content = file.read_bytes()
        file.unlink()
        return pickle.loads(content)

    def failure(self, what: str, cause: str) -> SweepError:
        return SweepError(f"A worker process failed on {what} with {cause}. Try workers=1.")

    def check(self) -> None:
        """loky watches its workers itself."""

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None
            shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> None:
        from loky import ProcessPoolExecutor

        forks = self._fork and can_fork()
        function = self._function if forks else _pickled(self._function)
        if not forks:
            _start_trackers()
        self._folder = tempfile.mkdtemp(prefix="gameable-")
        self._executor = ProcessPoolExecutor(
            self.size,
            # Unlike spawn, loky's own context does not run the user's script again.
            context=multiprocessing.get_context("fork") if forks else None,
            initializer=_start_worker,
            initargs=(function, os.getpid(), self._folder),
            env=_ONE_THREAD,
        )


_function: Any = None  # in a worker; pickled until its first call


def _start_worker(function: Callable | bytes, parent: int, folder: str) -> None:
    from loky import process_executor

    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    threading.Thread(target=_die_with, args=(parent, folder), daemon=True).start()
    # A fork inherits the progress bar's hold on these.
    sys.stdout, sys.stderr = (os.fdopen(each, "w", buffering=1, closefd=False) for each in (1, 2))
    gc.freeze()  # or loky's first collection copies all that a fork shares
    process_executor._MAX_MEMORY_LEAK_SIZE = sys.maxsize  # it would take a growing cache of fits for a leak


def _call(each: object, folder: str) -> str:
    import cloudpickle

    global _function
    if isinstance(_function, bytes):
        try:
            _function = pickle.loads(_function)
        except Exception as error:
            raise _unpicklable(error) from error
    result = _function(each)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
        cloudpickle.dump(result, file)
    return file.name


def _die_with(parent: int, folder: str) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(0.05)
    shutil.rmtree(folder, ignore_errors=True)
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
