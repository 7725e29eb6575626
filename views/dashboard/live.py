"""The model as Mesa's controller drives it, while other threads draw it."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from gameable.core.errors import InputError
from gameable.model.model import StrategicModel
from gameable.views.dashboard import limits
from gameable.views.dashboard.plans import Plan


class LiveModel(StrategicModel):
    """Starts with `played` rounds behind it, or as many as time allows, so that there is always a picture.

    Mesa's Reset calls this constructor with the other three arguments.
    """

    def __init__(
        self, plan: Plan, lock: threading.RLock, on_failure: Callable[[InputError], None], played: int = 1
    ) -> None:
        self.plan, self.lock = plan, lock
        self._on_failure: Callable[[InputError], None] = _reraise
        self._older_threads: set[threading.Thread] = set()
        deadline = time.monotonic() + limits.REPLAY_SECONDS
        with lock:
            super().__init__(plan.setup, rng=plan.seed)
            self.step()
            while self.round < played and time.monotonic() < deadline:
                self.step()
        self._on_failure = on_failure
        self._older_threads = set(threading.enumerate()) - {threading.current_thread()}

    def step(self) -> None:
        # Mesa's Play steps once more after it is stopped, which would spoil a Reset or a new setting.
        if threading.current_thread() in self._older_threads:
            self._older_threads.remove(threading.current_thread())
            return
        try:
            with self.lock:
                super().step()
        except InputError as error:
            self._on_failure(error)


def at_rest(model: StrategicModel) -> AbstractContextManager[Any]:
    """Within this, no round is half played."""
    return model.lock if isinstance(model, LiveModel) else nullcontext()


def _reraise(error: InputError) -> None:
    raise error
