"""Long work on a copy of the scenario, in a thread, while the page answers."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import solara

from gameable.dashboard import limits
from gameable.dashboard.scenario import Facts, what_changed
from gameable.dashboard.wording import explained

Progress = Callable[[int, int], None]
Value = TypeVar("Value")

_SECONDS_BETWEEN_REPORTS = 0.2
_places = threading.BoundedSemaphore(limits.JOBS)

# Matplotlib's settings are global, so tabs take turns at drawing.
drawing = threading.Lock()


class Status(NamedTuple):
    state: str = "idle"  # or running, done, cancelled, failed
    done: int = 0
    total: int = 0
    problem: str = ""


class _Cancelled(Exception):
    pass


@dataclass(eq=False)
class Result(Generic[Value]):
    value: Value
    facts: Facts  # what it was made from


class Job(Generic[Value]):
    """Does one piece of work at a time. `result` is that of the latest one that finished."""

    def __init__(self) -> None:
        self.status = solara.Reactive(Status())
        self.result: solara.Reactive[Result[Value] | None] = solara.Reactive(None)
        self.asked: Facts = {}  # what the latest work was started from
        self._stop = threading.Event()
        self._reported = 0.0

    @property
    def value(self) -> Value | None:
        return None if self.result.value is None else self.result.value.value

    def outdated(self, facts: Facts) -> str:
        """Why the result does not stand beside these facts; empty if it does, or if there is none."""
        changed = self.result.value and what_changed(self.result.value.facts, facts)
        return f"You have changed {changed} since." if changed else ""

    def props(self, facts: Facts) -> dict[str, Any]:
        """For a template that shows how the job goes. A failure under other facts is no longer shown."""
        status = self.status.value
        stands = status.state != "failed" or not what_changed(self.asked, facts)
        return {"status": (status if stands else Status())._asdict(), "event_cancel": lambda _: self.cancel()}

    def start(self, facts: Facts, work: Callable[[Progress], Value]) -> None:
        if self.status.value.state == "running":
            return
        self.asked = facts
        if not _places.acquire(blocking=False):
            problem = f"The server is busy with {limits.JOBS} other jobs. Try again when one has ended."
            self.status.set(Status("failed", problem=problem))
        else:
            self._stop.clear()
            self.status.set(Status("running"))
            threading.Thread(target=self._run, args=(facts, work), daemon=True).start()

    def cancel(self) -> None:
        self._stop.set()

    def _run(self, facts: Facts, work: Callable[[Progress], Value]) -> None:
        try:
            value = work(self._progress)
            self._progress(1, 1)  # it may have been cancelled after its last report
        except _Cancelled:
            status = Status("cancelled")
        except Exception as error:
            status = Status("failed", problem=explained(error))
        else:
            self.result.set(Result(value, facts))
            status = Status("done")
        finally:
            _places.release()
        self.status.set(status)

    def _progress(self, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _Cancelled
        if time.monotonic() - self._reported > _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            self.status.set(Status("running", done, total))


def use_job() -> Job[Any]:
    """A job that is cancelled when its browser tab closes."""
    job: Job[Any] = solara.use_memo(Job, [])
    solara.use_effect(lambda: job.cancel, [])
    return job
