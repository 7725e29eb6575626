"""Long work on a copy of the scenario, in a thread, while the page answers."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import solara

from gameable.batch.sweep.workers import Progress
from gameable.dashboard import limits
from gameable.dashboard.scenario import Facts, Scenario, what_changed
from gameable.dashboard.session import Session
from gameable.dashboard.wording import explained

Value = TypeVar("Value")
Work = Callable[[Scenario, Any, Progress], Value]  # its second argument is what the browser asked for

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
    """Does its `work` on one scenario at a time. `facts` says what of a scenario the result rests on."""

    def __init__(self, facts: Callable[[Scenario], Facts], work: Work[Value]) -> None:
        self.facts, self.work = facts, work
        self.status = solara.Reactive(Status())
        self.result: solara.Reactive[Result[Value] | None] = solara.Reactive(None)  # the latest to finish
        self.asked: Facts = {}  # what the latest work was started from
        self._stop = threading.Event()
        self._reported = 0.0

    @property
    def value(self) -> Value | None:
        return None if self.result.value is None else self.result.value.value

    def changed(self, scenario: Scenario) -> str:
        """What has changed since the result was made; empty if it stands, or if there is none."""
        return what_changed(result.facts, self.facts(scenario)) if (result := self.result.value) else ""

    def current(self, scenario: Scenario) -> Value | None:
        return None if self.changed(scenario) else self.value

    def props(self, session: Session, scenario: Scenario) -> dict[str, Any]:
        """For the job's template. A failure under other facts is no longer shown."""
        status, changed = self.status.value, self.changed(scenario)
        if status.state == "failed" and what_changed(self.asked, self.facts(scenario)):
            status = Status()
        return {
            "status": status._asdict(),
            "outdated": changed and f"You have changed {changed} since.",
            "event_run": lambda request: self.start(session.scenario, request),
            "event_cancel": lambda _: self.cancel(),
        }

    def start(self, scenario: Scenario, request: Any = None) -> None:
        if self.status.value.state == "running":
            return
        self.asked = self.facts(scenario)
        if _places.acquire(blocking=False):
            self._stop.clear()
            self.status.set(Status("running"))
            threading.Thread(target=self._run, args=(scenario, request), daemon=True).start()
        else:
            problem = f"The server is busy with {limits.JOBS} other jobs. Try again when one has ended."
            self.status.set(Status("failed", problem=problem))

    def cancel(self) -> None:
        self._stop.set()

    def _run(self, scenario: Scenario, request: Any) -> None:
        try:
            value = self.work(scenario, request, self._progress)
            self._progress(1, 1)  # it may have been cancelled after its last report
        except _Cancelled:
            status = Status("cancelled")
        except Exception as error:
            status = Status("failed", problem=explained(error))
        else:
            self.result.set(Result(value, self.asked))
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


def use_job(facts: Callable[[Scenario], Facts], work: Work[Value]) -> Job[Value]:
    """A job that is cancelled when its browser tab closes."""
    job = solara.use_memo(lambda: Job(facts, work), [])
    solara.use_effect(lambda: job.cancel, [])
    return job
