"""The workers of an existing Dask cluster. They send their results back, so no folder need be shared."""

import pickle
import secrets
import threading
import time
import warnings
from concurrent.futures import Future
from contextlib import suppress
from importlib.metadata import version

import cloudpickle

from gameable.core.errors import InputError, SweepError

CONNECT_SECONDS = 10
PATIENCE_SECONDS = 120  # with no worker at all
_RECOUNT_SECONDS = 1

_held = threading.local()  # a function's cache serves one thread at a time


class ClusterPool:
    """Dask's executor for one pickled function. The scheduler redoes the work of a worker that dies."""

    def __init__(self, function: bytes, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask. Install it: pip install 'gameable[cluster]'") from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`, "
                "and give its address as tcp://HOST:PORT."
            ) from None
        self._address, name = address, secrets.token_hex(8)
        # As a task and not as scattered data, it is sent once and yet outlives the workers that hold it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            sent = self._client.submit(bytes, function, key=f"gameable-function-{name}")
        self._shared = sent, name, version("gameable")
        self._executor = self._client.get_executor(pure=False)
        self.size, self._counted, self._staffed = 1, 0.0, time.monotonic()

    def submit(self, each: object) -> Future:
        pickled = cloudpickle.dumps(each)  # or Dask would search it for tasks and keys
        return self._executor.submit(_call, *self._shared, pickled)

    def failure(self, what: str, cause: str) -> SweepError:
        return SweepError(f"The cluster at {self._address} could not compute {what}. {cause}")

    def check(self) -> None:
        """Count the workers, and give up on a cluster that is lost or stays empty."""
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

    def close(self) -> None:
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)


def _call(function: bytes, name: str, wanted_version: str, each: bytes) -> object:
    if getattr(_held, "name", None) != name:
        if (found := version("gameable")) != wanted_version:
            raise RuntimeError(f"A worker has gameable {found}. Install {wanted_version} on every worker.")
        _held.function, _held.name = pickle.loads(function), name
    return _held.function(pickle.loads(each))
