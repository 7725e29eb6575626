"""One tab's state. A request that is refused leaves the run as it was."""

import logging
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import solara

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.core.streams import checked_seed
from gameable.model.presets import PRESETS
from gameable.views.dashboard import limits
from gameable.views.dashboard.controls import CONTROLS, checked_value, whole_number
from gameable.views.dashboard.live import LiveModel, at_rest
from gameable.views.dashboard.pins import Pin
from gameable.views.dashboard.plans import OWN_SCENARIO, Plan

_log = logging.getLogger(__name__)
_CODE_NAMES = re.compile(rf"(?<![\w'])({'|'.join(name for name in CONTROLS if '_' in name)})\b")


class Answer(NamedTuple):
    """The browser waits for a new `serial` before it sends a dragged slider's next value."""

    serial: int = 0
    problem: str = ""


class Session:
    def __init__(self, opening: Plan) -> None:
        self._lock = threading.RLock()
        self._own = {} if opening.key in PRESETS else {opening.key: opening.detached()}
        first = self._own.get(opening.key) or opening.detached()
        model = self._played(first, first.base.parameters.rounds)
        self.model: solara.Reactive[LiveModel] = solara.Reactive(model)
        self.pin: solara.Reactive[Pin | None] = solara.Reactive(None)
        self.answer = solara.Reactive(Answer())
        self.restarts = 0  # Mesa's controller stays disabled after a last round, unless it is made anew

    @property
    def plan(self) -> Plan:
        return self.model.value.plan

    @property
    def scenarios(self) -> dict[str, str]:
        """The title of each scenario on offer."""
        own = self._own if self.plan.key in PRESETS else {**self._own, self.plan.key: self.plan}
        titles = {key: preset.title for key, preset in PRESETS.items()}
        return titles | {key: plan.title for key, plan in own.items()}

    def reset_arguments(self, plan: Plan) -> dict[str, Any]:
        return {"plan": plan, "lock": self._lock, "on_failure": self._take_back_round}

    def open(self, key: str) -> None:
        with self.answering():
            if key not in self.scenarios:
                raise InputError("There is no such scenario.")
            plan = self._own.get(key) or Plan.of_preset(key, self.plan.seed)
            self.show(plan, plan.base.parameters.rounds)

    def adopt(self, plan: Plan) -> None:
        """Show an uploaded table, and keep it on offer."""
        self.show(plan, 1)
        self._own[plan.key] = plan

    def set(self, name: str, value: Any) -> None:
        """Replay the rounds played so far with one setting changed."""
        with self.answering():
            plan, played = self.plan, self.model.value.round
            if name == "rounds":
                played = whole_number(value, "Rounds", 1, plan.last_round)
            elif name == "seed":
                plan = replace(plan, seed=checked_seed(whole_number(value, "The seed", 0, 2**53)))
            else:
                plan = plan.changed({name: checked_value(name, value)})
            self.show(plan, played)

    def restore(self) -> None:
        with self.answering():
            self.show(replace(self.plan, changes={}), self.plan.base.parameters.rounds)

    def show(self, plan: Plan, played: int) -> None:
        with self._lock:
            limits.check_work(plan.setup, plan.base.parameters if plan.key == OWN_SCENARIO else None)
        model = self._played(plan, played)
        with self._lock:  # `running` is false within a round too
            self.restarts += not self.model.value.running
        self.model.set(model)
        if model.round < played:
            raise InputError(f"The replay was slow, so it stopped at round {model.round}. Press ▶ to go on.")

    def toggle_pin(self) -> None:
        model = self.model.value
        with at_rest(model):
            pin = None if self.pin.value else Pin.of(model)
        self.pin.set(pin)

    def dismiss(self) -> None:
        self._reply("")

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Whatever goes wrong within this becomes a message on the page."""
        try:
            yield
        except Exception as error:
            self._reply(worded(error))
        else:
            self._reply("")

    def _reply(self, problem: str) -> None:
        self.answer.set(Answer(self.answer.value.serial + 1, problem))

    def _played(self, plan: Plan, played: int) -> LiveModel:
        return LiveModel(**self.reset_arguments(plan), played=played)

    def _take_back_round(self, error: InputError) -> None:
        failed = self.model.value.round
        model = self._played(self.plan, failed - 1)
        model.running = False
        self.model.set(model)
        self._reply(f"Round {failed} cannot be played. {error}")


def worded(error: Exception) -> str:
    """An error as a visitor should read it. What is not their input's fault goes to the server's log."""
    if isinstance(error, InputError):
        return _CODE_NAMES.sub(lambda name: f"“{ABOUT[name[0]].title}”", str(error).replace("`", ""))
    _log.error("A request from the dashboard failed.", exc_info=error)
    return f"That did not work ({type(error).__name__}). The server's log has the details."


def field(event: Any, name: str) -> Any:
    """A part of what the browser sent, which may be anything."""
    return event.get(name) if isinstance(event, Mapping) else None
