"""Long work in a thread of its own, so that the page goes on answering."""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import solara

from gameable.views.dashboard import limits
from gameable.views.dashboard.session import worded

Progress = Callable[[int, int], None]

_SECONDS_BETWEEN_REPORTS = 0.2
_places = threading.BoundedSemaphore(limits.JOBS)


class Status(NamedTuple):
    state: str = "idle"  # or running, done, cancelled, failed
    done: int = 0
    total: int = 0
    problem: str = ""


class _Cancelled(Exception):
    pass


class Job:
    """Does one piece of work at a time. `result` is that of the latest one that finished."""

    def __init__(self) -> None:
        self.status = solara.Reactive(Status())
        self.result: solara.Reactive[Any] = solara.Reactive(None)
        self._stop = threading.Event()
        self._reported = 0.0

    def start(self, work: Callable[[Progress], Any]) -> None:
        if self.status.value.state == "running":
            return
        if not _places.acquire(blocking=False):
            problem = f"The server is busy with {limits.JOBS} other jobs. Try again when one has ended."
            self.status.set(Status("failed", problem=problem))
        else:
            self._stop.clear()
            self.status.set(Status("running"))
            threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def cancel(self) -> None:
        self._stop.set()

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            result = work(self._progress)
        except _Cancelled:
            self.status.set(Status("cancelled"))
        except Exception as error:
            self.status.set(Status("failed", problem=worded(error)))
        else:
            self.result.set(result)
            self.status.set(Status("done"))
        finally:
            _places.release()

    def _progress(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _Cancelled
        if time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self.status.set(Status("running", done, total))


def use_job() -> Job:
    """A job that is cancelled when its tab closes."""
    job = solara.use_memo(Job, [])
    solara.use_effect(lambda: job.cancel, [])
    return job
