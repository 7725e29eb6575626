"""The workers of an existing Dask cluster. They send their results back, so no folder need be shared."""

import pickle
import secrets
import threading
import time
import warnings
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from gameable.batch.sweep.plan import Task
from gameable.batch.sweep.workers import Finished, Job
from gameable.core.errors import InputError, SweepError

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120  # with no worker at all
_RECOUNT_SECONDS = 1

_held = threading.local()  # a job's cache serves one thread at a time


class ClusterPool:
    def __init__(self, job: Job, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask. Install it: pip install 'gameable[cluster]'") from None
        pickled, self._plan, self._address = job.pickled(), job.plan, address
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`, "
                "and give its address as tcp://HOST:PORT."
            ) from None
        self._name = secrets.token_hex(8)
        # As a task and not as scattered data, it is sent once and yet outlives the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._job = self._client.submit(bytes, pickled, key=f"gameable-job-{self._name}")
        self._running: dict[Any, Task] = {}
        self.size, self._counted, self._staffed = 1, 0.0, time.monotonic()

    def submit(self, task: Task) -> None:
        key = f"gameable-{self._name}-{task.replicates.start}-{task.cells.start}"
        arguments = self._job, self._name, version("gameable"), pickle.dumps(task)
        try:
            self._running[self._client.submit(_run, *arguments, key=key)] = task
        except Exception as error:
            raise self._failed(task, error) from error

    def finished(self, seconds: float) -> list[Finished]:
        deadline = time.monotonic() + seconds
        while not (ended := [each for each in self._running if each.done()]) and time.monotonic() < deadline:
            time.sleep(0.005)
        results = []
        for future in ended:
            try:
                results.append(future.result(timeout=CONNECT_SECONDS))
            except TimeoutError:
                continue  # its worker has died since, and the scheduler is having it redone
            except (Exception, CancelledError) as error:
                raise self._failed(self._running[future], error) from error
            del self._running[future]
        self._recount()
        return results

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _recount(self) -> None:
        if (now := time.monotonic()) - self._counted < _RECOUNT_SECONDS:
            return
        try:
            threads = sum(self._client.nthreads().values())
        except Exception as error:
            raise SweepError(f"The Dask scheduler at {self._address} was lost.") from error
        self.size, self._counted = max(threads, 1), now
        if threads:
            self._staffed = now
        elif now - self._staffed > PATIENCE_SECONDS:
            raise SweepError(
                f"The scheduler has had no workers for {PATIENCE_SECONDS} seconds. "
                f"Start some with `dask worker {self._address}`."
            )

    def _failed(self, task: Task, error: BaseException) -> SweepError:
        return SweepError(
            f"The cluster at {self._address} could not compute {self._plan.described(task)}. "
            f"{type(error).__name__}: {error}"
        )


def _run(pickled: bytes, name: str, wanted_version: str, task: bytes) -> Finished:
    if getattr(_held, "name", None) != name:
        if (found := version("gameable")) != wanted_version:
            raise RuntimeError(f"A worker has gameable {found}. Install {wanted_version} on every worker.")
        _held.job, _held.name = pickle.loads(pickled), name
    return _held.job.run(pickle.loads(task))
