"""One browser tab's state, and the requests that change it. A refused request leaves all as it was."""

import operator
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import solara

from gameable.core.cache import Cache
from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.controls import own_changes, restored, with_setting
from gameable.dashboard.limits import field, whole_number
from gameable.dashboard.scenario import UPLOADED, Facts, Scenario, what_changed
from gameable.dashboard.uploads import with_model
from gameable.dashboard.wording import OF_EXPOSURE, explained
from gameable.model.model import StrategicModel
from gameable.model.presets import DEFAULT_PRESET, PRESETS
from gameable.views.dashboard.snapshot import Snapshot, Watched

SIMULATE = "Simulate"
TABS = (SIMULATE, "Sweep", "Your data", "Exposure", "Audit", "Monitor", "Download")


class Undo(NamedTuple):
    """A change that may have been a slip, in a sentence, and the tab's scenarios as they were before it."""

    sentence: str
    scenario: Scenario
    others: Mapping[str, Scenario]


@dataclass(frozen=True, eq=False)
class TabState:
    """All that a browser tab shows. It is replaced whole, so no two parts of the page can disagree."""

    scenario: Scenario
    run: Snapshot
    run_facts: Facts  # what the run was made from
    can_step: bool
    tab: str = SIMULATE
    pin: Snapshot | None = None
    pin_facts: Facts | None = None
    problem: str = ""
    problem_with: str | None = None  # the control whose value was refused
    undo: Undo | None = None
    answered: int = 0  # the number of the controls' latest request that this state takes in

    @property
    def run_is_current(self) -> bool:
        changed = what_changed(self.run_facts, self.scenario.facts(but=OF_EXPOSURE))
        return not (changed or self.scenario.refused)


class Session:
    """Answers a tab's requests, which Solara hands over one at a time and in order.

    The run is played anew whenever it is on show and out of date. Nothing here runs by itself: to play, the
    browser asks for one step after another.
    """

    def __init__(self, opening: Scenario) -> None:
        first = replace(opening, earlier=replace(opening.setup, cache=Cache()))  # tabs share no cache
        self._model, run = _replay(first)
        first = first.at_round(run.round)
        self._kept = {first.key: first}  # each scenario as it was last seen
        # The model's latest round, and the one before if it was shown, for a pause to go back to.
        self._recent = [run]
        self._next = TabState(first, run, first.facts(but=OF_EXPOSURE), self._model.running)
        self.state = solara.Reactive(self._next, equals=operator.is_)

    @property
    def scenario(self) -> Scenario:
        return self._next.scenario

    @property
    def scenarios(self) -> dict[str, str]:
        """The title of each scenario on offer."""
        titles = {key: preset.title for key, preset in PRESETS.items()}
        return titles | {key: scenario.title for key, scenario in self._kept.items()}

    @property
    def own(self) -> Scenario:
        """The scenario that an upload goes into: the one on show if it has a table, or the last upload."""
        return self.scenario if self.scenario.table else self._kept.get(UPLOADED, self.scenario)

    @contextmanager
    def answering(self, control: str | None = None) -> Iterator[None]:
        """What is done within this reaches the page as one state, with a message if anything went wrong.

        The refusal of a `control`'s value stays until that is set again, or the message is dismissed.
        """
        if self._next.problem_with in (None, control):
            self._update(problem="", problem_with=None)
        try:
            yield
        except Exception as error:
            self._update(problem=explained(error), problem_with=control)
        self.state.set(self._next)

    def handler(self, act: Callable[..., None], *fields: str) -> Callable[[Any], None]:
        """Answers a template's event by calling `act` with these `fields` of what the browser sent."""

        def handle(event: Any) -> None:
            with self.answering():
                act(*(field(event, name) for name in fields))

        return handle

    def answer_all(self, requests: Any) -> None:
        """The controls repeat every request until it is answered, as a broken line may have lost it."""
        for request in requests if isinstance(requests, list) else []:
            number = field(request, "number")
            if not isinstance(number, int) or number > self._next.answered:
                self.answer(request)

    def answer(self, request: Any) -> None:
        """Carry out the controls' request: a `number`, an `action`, and perhaps a `name` and a `value`."""
        action, name, value = (field(request, each) for each in ("action", "name", "value"))
        problem = self._next.problem
        with self.answering(str(name) if action == "set" else None):
            self._update(answered=whole_number(field(request, "number"), "A request's number", 1, 2**53))
            match action:
                case "set":
                    self.set(name, value)
                case "step":
                    self._step()
                case "play":  # a step that nobody clicked for, so a message stays to be read
                    self._update(problem=problem)
                    self._step()
                case "pause":
                    self._pause(value)
                case "reset":
                    self.edit(self.scenario.at_round(1))
                case "open":
                    self._open(value)
                case "restore":
                    self.edit(restored(self.scenario, own_changes(self.scenario)))
                    self._update(problem="")
                case "pin":
                    self._update(
                        pin=None if self._next.pin else self._next.run, pin_facts=self._next.run_facts
                    )
                case _:
                    raise InputError("There is no such request.")

    def dismiss(self) -> None:
        self._update(problem="", problem_with=None, undo=self._next.undo if self._next.problem else None)
        self.state.set(self._next)

    # These are called within `answering`.

    def go(self, tab: Any) -> None:
        self._update(tab=tab if tab in TABS else SIMULATE)
        self._take(self.scenario)

    def edit(self, scenario: Scenario, undoable: str = "") -> None:
        """Make this the tab's scenario. With a sentence on what was done, it is `undoable` until the next."""
        undo = Undo(undoable, self.scenario, self._kept) if undoable else None
        self._take(scenario)
        self._update(undo=undo)

    def undo(self) -> None:
        if undo := self._next.undo:
            self.edit(undo.scenario)
            self._kept = {**undo.others, undo.scenario.key: self.scenario}

    def start_afresh(self) -> None:
        closed = self.scenario
        self.edit(Scenario.from_preset(DEFAULT_PRESET, closed.seed), f"{closed.title} is closed.")
        self._kept = {key: each for key, each in self._kept.items() if key != UPLOADED}

    def set(self, name: Any, value: Any) -> None:
        scenario = self.scenario
        if name == "rounds":
            self.edit(scenario.at_round(whole_number(value, "Rounds", 1, scenario.last_round)))
        elif name == "seed":
            self.edit(scenario.replaced(seed=whole_number(value, "The seed", 0, 2**53)))
        elif name == "learner" and scenario.table and scenario.model is not None:
            self.edit(with_setting(with_model(scenario, None), name, value), "Your model is removed.")
        else:
            self.edit(with_setting(scenario, name, value))

    def _take(self, scenario: Scenario) -> None:
        state = replace(self._next, scenario=scenario)
        if state.tab != SIMULATE or state.run_is_current or scenario.obstacle:
            self._update(scenario=scenario)
            return
        self._model, run = _replay(scenario)
        self._recent = [run]
        self._show(scenario, run)
        if run.round < scenario.rounds:
            slow = f"The replay was slow, so it stopped at round {run.round}. Press ▶ to go on."
            self._update(problem=slow, problem_with=None)

    def _open(self, key: Any) -> None:
        if key not in self.scenarios:
            raise InputError("There is no such scenario.")
        scenario = self._kept.get(key) or Scenario.from_preset(key)
        self._update(problem="", problem_with=None)
        self.edit(scenario.replaced(seed=self.scenario.seed) if key in PRESETS else scenario)

    def _step(self) -> None:
        state, run = self._next, self._next.run
        if state.tab != SIMULATE or not state.run_is_current:  # it was asked for as the visitor turned away
            return
        if not state.can_step:
            raise InputError(f"Round {run.round} is the last that can be played here.")
        if run is self._recent[-1]:  # or else a pause left the model a round ahead
            self._update(can_step=False)  # a model that fails within a round cannot go on
            try:
                self._model.step()
            except InputError as error:
                raise InputError(f"Round {run.round + 1} cannot be played. {error}") from error
            self._recent = [run, Snapshot(self._model, run.title, run.watched)]
        self._show(self.scenario, self._recent[-1])

    def _pause(self, seen: Any) -> None:
        """Take back the step that was under way when the visitor paused at the round `seen`."""
        earlier = self._next.run.round - 1
        if seen != earlier or not earlier or not self._next.run_is_current:
            return
        if self._recent[0].round == earlier:
            self._show(self.scenario, self._recent[0])
        else:
            self.edit(self.scenario.at_round(earlier))

    def _show(self, scenario: Scenario, run: Snapshot) -> None:
        scenario = scenario.at_round(run.round)
        can_step = self._model.running or run is not self._recent[-1]
        self._update(scenario=scenario, run=run, run_facts=scenario.facts(but=OF_EXPOSURE), can_step=can_step)

    def _update(self, **changes: Any) -> None:
        self._next = replace(self._next, **changes)
        self._kept = {**self._kept, self.scenario.key: self.scenario}


def _replay(scenario: Scenario) -> tuple[StrategicModel, Snapshot]:
    """A model after the scenario's rounds, or as many as time allows, but at least one."""
    deadline = time.monotonic() + limits.REPLAY_SECONDS
    model = StrategicModel(scenario.setup, rng=scenario.seed)
    model.step()
    earlier = Watched()
    while model.round < scenario.rounds and time.monotonic() < deadline:
        earlier = earlier.after(model.history.latest)
        model.step()
    return model, Snapshot(model, scenario.title, earlier)
