"""What a worker is given and what it gives back, wherever it runs."""

import pickle
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from gameable.batch.sweeping.engines import Advance, Outcome, compute
from gameable.batch.sweeping.plan import Plan, Task
from gameable.batch.sweeping.run_tables import parquet_of
from gameable.core.errors import InputError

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
