"""A function over many inputs: in this process, on this machine's cores or on a Dask cluster."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import closing
from itertools import islice
from typing import Any, NoReturn, TypeVar

import cloudpickle

from gameable.batch.sweep.cluster import ClusterPool
from gameable.core.errors import InputError, SweepError

Input = TypeVar("Input")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]  # takes the work done and the work in all

MAX_WORKERS = 256
_START_SECONDS = 3.0  # of a worker, which has to import the libraries
_AHEAD = 4  # inputs for each worker, counted from the oldest whose result is still to be yielded
_PULSE_SECONDS = 0.1
_SUSPECT_DEATHS, _MOST_DEATHS = 2, 4  # of workers, while one input was unfinished
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_UNPICKLABLE = "Your model, agents or estimator cannot be sent to other processes: {}. Use workers=1."


class _UnpicklableError(InputError):
    """The function, or something that it holds, cannot reach a worker."""


def parallel_map(
    function: Callable[[Input], Result],
    inputs: Sequence[Input],
    *,
    workers: int | None = None,
    most_workers: int = MAX_WORKERS,
    scheduler: str | None = None,
    progress: Progress = lambda done, total: None,
    describe: Callable[[Input], str] = repr,
    locally: Callable[[Input], Result] | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(each)` for each input, in order. Close the generator to stop the workers early.

    By default the work begins in the calling thread, and moves to at most `most_workers` processes once its
    pace shows that they would repay their start. `workers` fixes their number, and `scheduler` is the address
    of a Dask cluster to use instead. The function is sent to each worker once, so let it hold what is large.

    `progress` is called several times a second, and an exception from it stops the work. `describe` names an
    input in an error. `locally` takes the function's place in the calling thread.
    """
    todo = deque(inputs)
    paces: list[float] = []  # the seconds that each input took here

    def report() -> None:
        progress(len(inputs) - len(todo), len(inputs))

    if scheduler is not None and todo:
        yield from _from_pool(ClusterPool(_pickled(function), scheduler), todo, report, describe)
    if _function is not None or multiprocessing.current_process().daemon:
        workers = 1  # this is a worker already, ours or that of a user's pool
    while todo:
        if (size := workers or min(_paying(paces, len(todo)), most_workers)) > 1:
            try:
                pool = _LocalPool(_pickled(function), min(size, len(todo)))
                yield from _from_pool(pool, todo, report, describe)
            except _UnpicklableError:
                if workers is not None:
                    raise
                workers = 1
        else:
            began = time.perf_counter()
            result = (locally or function)(todo.popleft())
            paces.append(time.perf_counter() - began)
            yield result
            report()


def cores() -> int:
    """The cores that this process may use, within any container's quota."""
    from loky import cpu_count

    return cpu_count()


def _paying(paces: Sequence[float], left: int) -> int:
    """How many workers would each get more work than their start takes."""
    if not paces or (len(paces) == 1 and paces[0] < _START_SECONDS):
        return 1  # the first input also pays for imports and shared fits
    worth = min(int(min(paces[-2:]) * left / _START_SECONDS), left)
    return min(worth, cores()) if worth > 1 else 1


def _from_pool(
    pool: "_LocalPool | ClusterPool",
    todo: deque[Input],
    report: Callable[[], None],
    describe: Callable[[Input], str],
) -> Iterator[Any]:
    """Takes each input off `todo` as its result is yielded. The work of a worker that dies is done again."""
    running: deque[Future] = deque()  # for the first inputs of `todo`
    deaths: Counter[int] = Counter()  # by an input's turn
    turn = 0
    with closing(pool):
        while todo:
            report()
            pool.check()
            # A death fails every unfinished input, so suspects run alone until the cause is known.
            ahead = 1 if deaths[turn] >= _SUSPECT_DEATHS else _AHEAD * pool.size
            try:
                running.extend(map(pool.submit, islice(todo, len(running), ahead)))
                if not wait([running[0]], _PULSE_SECONDS).done:
                    continue
                result = running[0].result()
            except BrokenExecutor as error:
                deaths.update(range(turn, turn + max(len(running), 1)))
                if deaths[turn] >= _MOST_DEATHS:
                    raise SweepError(
                        f"Worker processes died {deaths[turn]} times on {describe(todo[0])}. "
                        "If memory ran out, use fewer workers."
                    ) from error
                running.clear()
                pool.close()
            except InputError:
                raise
            except Exception as error:
                raise pool.failure(describe(todo[0]), f"{type(error).__name__}: {error}") from error
            else:
                running.popleft()
                todo.popleft()
                turn += 1
                yield result
    report()


def _pickled(function: Callable) -> bytes:
    """With the code of classes that a worker cannot import, such as a notebook's."""
    try:
        return cloudpickle.dumps(function)
    except (TypeError, ValueError, AttributeError, pickle.PicklingError) as error:
        raise _UnpicklableError(_UNPICKLABLE.format(error)) from error


class _LocalPool:
    """loky's executor, started with the first input and again after `close`.

    Unlike the standard library's, its processes neither fork nor run the user's script again.
    """

    def __init__(self, function: bytes, size: int) -> None:
        self.size, self._function = size, function
        self._executor: Any = None

    def submit(self, each: object) -> Future:
        from loky import ProcessPoolExecutor

        self._executor = self._executor or ProcessPoolExecutor(
            self.size, initializer=_start_worker, initargs=(self._function, os.getpid()), env=_ONE_THREAD
        )
        return self._executor.submit(_call, each)

    def failure(self, what: str, cause: str) -> SweepError:
        return SweepError(f"A worker process failed on {what} with {cause}. Try workers=1.")

    def check(self) -> None:
        """loky watches its workers itself."""

    def close(self) -> None:
        if self._executor is not None:
            self._executor.shutdown(kill_workers=True)
            self._executor = None


_function: Any = None  # in a worker; pickled until its first call, whose errors reach the caller


def _start_worker(function: bytes, parent: int) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _call(each: object) -> object:
    global _function
    if isinstance(_function, bytes):
        try:
            _function = pickle.loads(_function)
        except Exception as error:
            raise _UnpicklableError(_UNPICKLABLE.format(error)) from error
    return _function(each)


def _die_with(parent: int) -> NoReturn:
    while os.getppid() == parent:
        time.sleep(0.05)
    os._exit(1)
