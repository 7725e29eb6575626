"""One tab's state, and the requests that change it. A refused request leaves the run as it was."""

import logging
import operator
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import solara

from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT
from gameable.core.streams import checked_seed
from gameable.dashboard import limits
from gameable.dashboard.controls import CONTROLS, OWN_SCENARIO, Scenario, checked_value
from gameable.dashboard.limits import field, whole_number
from gameable.model.model import StrategicModel
from gameable.model.presets import PRESETS
from gameable.views.dashboard.snapshot import Snapshot, Ways

_log = logging.getLogger(__name__)
# A parameter's name, unless it is a plain word used as one or is quoted as a column's.
_CODE_NAMES = re.compile(
    rf"`({'|'.join(CONTROLS)})`|(?<![\w'])({'|'.join(name for name in CONTROLS if '_' in name)})\b"
    rf"|\b({'|'.join(CONTROLS)})(?= must | \(| =| is \d)"
)


@dataclass(frozen=True, eq=False)
class TabState:
    """All that a tab shows of its run. It is replaced whole, so no two parts of the page can disagree."""

    scenario: Scenario
    run: Snapshot
    can_step: bool
    pin: Snapshot | None = None
    problem: str = ""
    answered: int = 0  # the number of the controls' latest request that this state takes in


class Session:
    """Answers a tab's requests, which Solara hands over one at a time and in order.

    Nothing here runs by itself: to play, the browser asks for one step after another.
    """

    def __init__(self, opening: Scenario) -> None:
        first = opening.detached()
        self._model, run = _replay(first, first.base.parameters.rounds)
        self._left = {first.key: (first, run.round)}  # each scenario as it was last seen, and its round
        # The model's latest round, and the one before if it was shown, for a pause to go back to.
        self._recent = [run]
        self._next = TabState(first, run, self._model.running)
        self.state = solara.Reactive(self._next, equals=operator.is_)

    @property
    def scenario(self) -> Scenario:
        return self._next.scenario

    @property
    def scenarios(self) -> dict[str, str]:
        """The title of each scenario on offer."""
        titles = {key: preset.title for key, preset in PRESETS.items()}
        return titles | {key: scenario.title for key, (scenario, _) in self._left.items()}

    @contextmanager
    def answering(self) -> Iterator[None]:
        """What is done within this reaches the page as one state, with a message if anything went wrong."""
        self._update(problem="")
        try:
            yield
        except Exception as error:
            self._update(problem=worded(error))
        self.state.set(self._next)

    def answer_all(self, requests: Any) -> None:
        """The controls repeat every request until it is answered, as a broken line may have lost it."""
        for request in requests if isinstance(requests, list) else []:
            number = field(request, "number")
            if not isinstance(number, int) or number > self._next.answered:
                self.answer(request)

    def answer(self, request: Any) -> None:
        """Carry out the controls' request: a `number`, an `action`, and perhaps a `name` and a `value`."""
        name, value, problem = field(request, "name"), field(request, "value"), self._next.problem
        with self.answering():
            self._update(answered=whole_number(field(request, "number"), "A request's number", 1, 2**53))
            match field(request, "action"):
                case "set":
                    self._set(name, value)
                case "step":
                    self._step()
                case "play":  # a step that nobody clicked for, so a message stays to be read
                    self._update(problem=problem)
                    self._step()
                case "pause":
                    self._pause(value)
                case "reset":
                    self.show(self.scenario, 1)
                case "open":
                    self._open(value)
                case "restore":
                    self.show(replace(self.scenario, changes={}), self._next.run.round)
                case "pin":
                    self._update(pin=None if self._next.pin else self._next.run)
                case _:
                    raise InputError("There is no such request.")

    def dismiss(self) -> None:
        self._update(problem="")
        self.state.set(self._next)

    def adopt(self, scenario: Scenario) -> None:
        """Show an uploaded table, with any settings that it had before. Call it within `answering`."""
        earlier, rounds = self._left.get(scenario.key, (scenario, 1))
        if earlier.title == scenario.title:
            # What has just been set with the table goes over an older change in the sidebar.
            before, now = earlier.base.settings, scenario.base.settings
            kept = {
                name: value for name, value in earlier.changes.items() if before.get(name) == now.get(name)
            }
            self.show(replace(scenario, seed=earlier.seed, changes=kept), rounds)
        else:
            self.show(scenario, 1)

    def show(self, scenario: Scenario, rounds: int) -> None:
        """Play a scenario from its start. Call it within `answering`."""
        limits.check_work(scenario.setup, scenario.base.parameters if scenario.key == OWN_SCENARIO else None)
        model, run = _replay(scenario, rounds)
        self._model, self._recent = model, [run]
        self._update(scenario=scenario, run=run, can_step=model.running)
        if run.round < rounds:
            self._update(
                problem=f"The replay was slow, so it stopped at round {run.round}. Press ▶ to go on."
            )

    def _open(self, key: Any) -> None:
        if key not in self.scenarios:
            raise InputError("There is no such scenario.")
        if key in self._left:
            scenario, rounds = self._left[key]
        else:
            scenario = Scenario.of_preset(key)
            rounds = scenario.base.parameters.rounds
        self.show(replace(scenario, seed=self.scenario.seed) if key in PRESETS else scenario, rounds)

    def _set(self, name: Any, value: Any) -> None:
        """Replay the rounds played so far with one setting changed."""
        scenario, rounds = self.scenario, self._next.run.round
        if name == "rounds":
            self.show(scenario, whole_number(value, "Rounds", 1, scenario.last_round))
        elif name == "seed":
            self.show(replace(scenario, seed=checked_seed(whole_number(value, "The seed", 0, 2**53))), rounds)
        else:
            value = checked_value(name, value)
            try:
                self.show(scenario.changed({name: value}), rounds)
            except InputError:  # a setting that cannot be seen must not stand in the way
                self.show(scenario.changed_openly(name, value), rounds)

    def _step(self) -> None:
        run = self._next.run
        if not self._next.can_step:
            raise InputError(f"Round {run.round} is the last that can be played here.")
        if run is self._recent[-1]:  # or else a pause left the model a round ahead
            self._update(can_step=False)  # a model that fails within a round cannot go on
            try:
                self._model.step()
            except InputError as error:
                raise InputError(f"Round {run.round + 1} cannot be played. {error}") from error
            self._recent = [run, Snapshot.from_model(self._model, run.title, run.ways)]
        self._update(run=self._recent[-1], can_step=self._model.running)

    def _pause(self, seen: Any) -> None:
        """Take back the step that was under way when the visitor paused at the round `seen`."""
        earlier = self._next.run.round - 1
        if seen != earlier or not earlier:
            return
        if self._recent[0].round == earlier:
            self._update(run=self._recent[0], can_step=True)
        else:
            self.show(self.scenario, earlier)

    def _update(self, **changes: Any) -> None:
        self._next = replace(self._next, **changes)
        self._left[self.scenario.key] = self.scenario, self._next.run.round


def _replay(scenario: Scenario, rounds: int) -> tuple[StrategicModel, Snapshot]:
    """A model after `rounds`, or as many as time allows, but at least one, so that there is a picture."""
    deadline = time.monotonic() + limits.REPLAY_SECONDS
    model = StrategicModel(scenario.setup, rng=scenario.seed)
    model.step()
    earlier = []
    while model.round < rounds and time.monotonic() < deadline:
        earlier.append(Ways.from_round(model.history.latest))
        model.step()
    return model, Snapshot.from_model(model, scenario.title, earlier)


def worded(error: Exception) -> str:
    """An error as a visitor should read it. What is not their input's fault goes to the server's log."""
    if isinstance(error, InputError):
        return _CODE_NAMES.sub(lambda name: f"“{ABOUT[name[0].strip('`')].title}”", str(error)).replace(
            "`", ""
        )
    _log.error("A request from the dashboard failed.", exc_info=error)
    return f"That did not work ({type(error).__name__}). The server's log has the details."
