"""The one scenario of a browser tab. Every control edits it, and every result records its `facts`."""

from collections.abc import Collection, Hashable, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gameable.batch.later.record import Recorded
from gameable.core.cache import Cache, as_key
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, DEFAULTS, Learner, Parameters, learner_of
from gameable.core.rules.black_box.adapter import input_names
from gameable.dashboard import limits
from gameable.dashboard.columns import Columns, Edits
from gameable.dashboard.outcomes import Candidates
from gameable.dashboard.wording import CONTROLS, TITLES, explained
from gameable.data.tables.columns import several, value_key
from gameable.data.tables.labels import NO_LABEL
from gameable.data.tables.reading import Table
from gameable.model.model import StrategicModel
from gameable.model.presets import PRESETS
from gameable.model.scenario import Setup, prepare
from gameable.views.text import listed

# The scenario that the server was started with, and the visitor's own. A preset's key is its name.
SERVED, UPLOADED = "scenario", "upload"

SIDES = ("favorable", "unfavorable")

_OWN_WATCH = "See who gets in on a false report, and what detection or a stricter threshold changes."
_AS_IN_THE_TABLE = ("label", "favorable", "unfavorable", "group", "sample_weight", "amount", "exclude")
_OF_INFERENCE = (
    *("data", "label", "favorable", "unfavorable", "group", "sample_weight", "outcome"),
    *("exclude", "missing_values", "learner", "weights", "threshold", "features", "guessed"),
)
_OF_RESPONDING = tuple(
    name for name, about in ABOUT.items() if about.kind in ("behaviour", "time") and about.simulated
)
_FACT_TITLES = {
    **{name: f"“{TITLES.get(name, about.title)}”" for name, about in ABOUT.items()},
    **dict.fromkeys(("features", "exclude", "guessed"), "the columns"),
    "preset": "the scenario",
    "data": "the table",
    "learner": "the model",
    "seed": "the seed",
    "rounds": "the round",
}

Facts = Mapping[str, Hashable]


@dataclass(frozen=True, eq=False)
class Scenario:
    """It may be unfinished, as when a new table has no outcome column yet. Its `obstacle` then says so."""

    key: str
    title: str
    settings: Mapping[str, Any]  # as `gameable.run` takes them, with tables and models in memory
    start: Mapping[str, Any]  # the settings that it was opened with
    opened: Parameters  # the same, complete
    seed: int = 0
    rounds: int = 1
    edits: Edits = field(default_factory=dict)
    vouched: frozenset[Any] = frozenset()  # suspected leaks that are said to be known before the decision
    verified: tuple[Any, ...] = ()  # the inputs that exposure takes to be verified
    # By box, text that is yet to be mended: what was `typed`, and `why` it cannot be used.
    refused: Mapping[str, dict[str, str]] = field(default_factory=dict)
    file_names: Mapping[str, str] = field(default_factory=dict)  # by parameter
    later: Recorded | None = None  # a table of later applications
    later_columns: Mapping[str, Any] = field(default_factory=dict)  # such as its `id`
    candidates: Candidates = field(default_factory=lambda: Candidates(pd.DataFrame()))
    earlier: Setup | None = None  # shares its table and fits
    edition: object = field(default_factory=object, init=False)  # new with every edit but of the round

    @classmethod
    def from_setup(cls, key: str, title: str, setup: Setup, seed: int) -> Self:
        """Any suspected leak that the setup does not leave open stays settled."""
        p, table, settings = setup.parameters, setup.dataset.table, dict(setup.settings)
        of_table: dict[str, Any] = {}
        if isinstance(path := settings.get("data"), Path | str):
            of_table["file_names"] = {"data": Path(path).name}
        if table is not None:
            of_table["candidates"] = candidates = Candidates(table.frame, p.label)
            leaks = (each.columns[0] for each in setup.leaks)
            of_table["vouched"] = frozenset(setup.source.schema.features).difference(setup.guesses, leaks)
            spelt = {name: getattr(p, name) for name in _AS_IN_THE_TABLE}
            if p.label in candidates.undecided and p.unfavorable is None:  # all that is not good is bad
                good, outcomes = set(map(value_key, several(p.favorable))), candidates.outcomes[p.label]
                spelt["unfavorable"] = [each for each in outcomes if value_key(each) not in good]
            settings = {name: value for name, value in settings.items() if name not in spelt}
            settings |= {"data": table} | {name: value for name, value in spelt.items() if value is not None}
        return cls(key, title, settings, settings, p, seed, p.rounds, earlier=setup, **of_table)

    @classmethod
    def from_preset(cls, name: str, seed: int = 0) -> Self:
        return cls.from_setup(name, PRESETS[name].title, prepare(name), seed)

    def replaced(self, **fields: Any) -> Self:
        known = (vars(self).get(name) for name in ("_prepared", "_inferred"))
        earlier = next((each for each in known if isinstance(each, Setup)), self.earlier)
        return replace(self, **{"earlier": earlier, **fields})

    def changed(self, changes: Mapping[str, Any], unset: Collection[str] = ()) -> Self:
        """A value that is given mends any refusal of its box."""
        settings = {name: value for name, value in {**self.settings, **changes}.items() if name not in unset}
        refused = {box: each for box, each in self.refused.items() if box not in (*changes, *unset)}
        return self.replaced(settings=settings, refused=refused)

    def chosen(self, choices: Mapping[str, Any]) -> Self:
        """The same, where None takes a setting away."""
        return self.changed(choices, unset=[name for name, value in choices.items() if value is None])

    def at_round(self, rounds: int) -> Self:
        """Nothing that was worked out depends on the round, so all of it is kept."""
        other = copy(self)
        vars(other)["rounds"] = rounds
        return other

    @property
    def table(self) -> Table | None:
        return self.settings.get("data")

    @property
    def frame(self) -> pd.DataFrame:
        if self.table is None:
            raise InputError("Upload a table first.")
        return self.table.frame

    @property
    def excluded(self) -> list[Any]:
        return list(several(self.settings.get("exclude")))

    @property
    def learner(self) -> Learner:
        return learner_of(self.settings.get("learner", DEFAULTS["learner"]))

    @property
    def model(self) -> Any:
        """The visitor's own, if there is one."""
        return None if isinstance(learner := self.settings.get("learner"), str) else learner

    @property
    def model_name(self) -> str | None:
        return None if self.model is None else self.file_names.get("learner")

    @property
    def watch(self) -> str:
        return PRESETS[self.opened.preset].watch if self.opened.preset else _OWN_WATCH

    @property
    def last_round(self) -> int:
        return max(limits.ROUNDS, self.opened.rounds if self.key == SERVED else 0)

    @cached_property
    def changes(self) -> dict[str, Any]:
        """The sidebar's settings that are not as they were when it was opened."""
        opened, now = dict(self.opened) | dict(self.start), self.settings
        stated = (name for name in CONTROLS if name in now and name != "rounds")
        return {name: now[name] for name in stated if _fact(now[name]) != _fact(opened[name])}

    @property
    def has_outcome(self) -> bool:
        """Whether the outcome column and its sides are chosen, or there is said to be none."""
        label = self.settings.get("label")
        sides = SIDES if label in self.candidates.undecided else ["favorable"]
        return self.table is None or label == NO_LABEL or all(side in self.settings for side in sides)

    @property
    def setup(self) -> Setup:
        """Open-ended, as nobody knows yet how many rounds will be played."""
        if isinstance(self._prepared, InputError):
            raise self._prepared
        return self._prepared

    @property
    def is_complete(self) -> bool:
        return isinstance(self._prepared, Setup)

    @cached_property
    def parameters(self) -> Parameters:
        """Complete if the scenario is, and otherwise as far as the sidebar needs them."""
        if self.is_complete:
            return self.setup.parameters
        cleared = {name: DEFAULTS.get(name) for name in self.start if name not in self.settings}
        return self.opened.model_copy(update={**cleared, **self.changes, "rounds": self.last_round})

    @cached_property
    def fault(self) -> InputError | None:
        """Why the scenario cannot be played. A visitor's own model is tried on the table."""
        try:
            setup = self.setup
            if self.model is not None:
                StrategicModel(setup, rng=self.seed).train()
        except InputError as error:
            return error
        return None

    @property
    def obstacle(self) -> str:
        """What must be mended before there can be any result; empty if nothing."""
        refusals = (each["why"] for each in self.refused.values())
        return next(refusals, "") or (explained(self.fault) if self.fault else "")

    def to_run(self, rounds: int | None = None) -> Setup:
        """The setup of a job, for another thread. It ends at the round on show unless `rounds` are given."""
        if self.obstacle:
            raise InputError(self.obstacle)
        return replace(self.setup, cache=Cache()).varied({"rounds": rounds or self.rounds})

    def facts(self, *, but: Collection[str] = ()) -> Facts:
        """All that a result can rest on. A result is out of date when these are no longer its own."""
        facts = {**self._facts, "rounds": self.rounds}
        return {name: fact for name, fact in facts.items() if name not in but}

    @property
    def beside_the_rule(self) -> tuple[str, ...]:
        """Facts with no bearing on the first rule. People's behaviour has one if the rule anticipates it."""
        return ("rounds",) if self.parameters.anticipates else _OF_RESPONDING

    @cached_property
    def columns(self) -> Columns:
        dataset = self._inferred.dataset
        assert dataset.table is not None
        assert dataset.inference is not None
        taken = [self.settings.get(name) for name in ("label", "sample_weight", "outcome")]
        named = input_names(self.model) or self.settings.get("weights")
        return Columns(dataset.table.frame, dataset.inference, self.edits, taken, optional=not named)

    @cached_property
    def _facts(self) -> Facts:
        # A value that only follows from another stays as it was opened, so that it counts as no change.
        # One that was stated at the start may have been cleared since.
        stated = {name: value for name, value in self.parameters if name in self.start}
        values = {**dict(self.opened), **stated, **self._in_force, "seed": self.seed}
        if self.table is not None:
            values |= {"features": self.parameters.features, "guessed": self.parameters.guessed}
            values["exclude"] = [each.columns for each in self.setup.leaks] if self.is_complete else None
        return {name: _fact(value) for name, value in values.items()}

    @cached_property
    def _inferred(self) -> Setup:
        """The table as the command line would take it, with no column corrected."""
        if not self.has_outcome:
            raise InputError("Choose the outcome column and its good value first.")
        settings = self._in_force
        given = {name: settings[name] for name in settings if name.partition(".")[0] in _OF_INFERENCE}
        # A points table needs a cutoff, which has no bearing on the columns.
        return self._assembled({"threshold": 0} | given if self.learner.needs_threshold else given)

    @cached_property
    def _prepared(self) -> Setup | InputError:
        try:
            setup = self._assembled(self._in_force) if self.table is None else self._with_columns()
            limits.check_work(setup, self.opened if self.key == SERVED else None)
        except InputError as error:
            return error
        return setup

    @property
    def _in_force(self) -> dict[str, Any]:
        """A setting that does not go with the present rule is kept for the next one, but does not apply."""
        learner, own = self.learner, self.model is not None
        idle = {
            "threshold": not (learner.points_table or self.settings.get("weights")),
            "cutoff": own and not learner.has_probabilities,
            "retrain_every": not learner.can_refit,
            "favorable_class": not own or learner.points_table,
        }
        settings = {name: value for name, value in self.settings.items() if not idle.get(name)}
        return settings | {"rounds": self.last_round}

    def _with_columns(self) -> Setup:
        columns, settings = self.columns, self._in_force
        if self.learner.needs_threshold and "threshold" not in settings:
            raise InputError("Give the points table's cutoff: the least total that is accepted.")
        most = limits.most_people(len(columns.inputs), linear=self._inferred.parameters.made_by.linear)
        if self.key != SERVED and len(self.frame) > most:
            settings.setdefault("n_people", most)
        if not self.edits:
            return self._assembled(settings)
        settings = {name: value for name, value in settings.items() if not name.startswith("features.")}
        excluded = [*self.excluded, *columns.inference.features]
        settings |= {"features": columns.features(), "guessed": columns.guessed}
        settings["exclude"] = [name for name in excluded if name not in columns.inputs] or None
        setup = self._assembled(settings)
        # To correct a column confirms it, but a suspected leak needs a word of its own.
        leaks = {each.columns[0] for each in setup.concerns if each.kind == "leak"}
        unsettled = [name for name in columns.inputs if name in leaks - self.vouched - {*columns.guessed}]
        return setup.varied({"guessed": [*columns.guessed, *unsettled]}) if unsettled else setup

    def _assembled(self, settings: Mapping[str, Any]) -> Setup:
        earlier = self.earlier or vars(self).get("_inferred")
        return prepare(earlier and replace(earlier, settings={}), settings)


def opening_scenario(
    name: str | None = None, settings: Mapping[str, Any] | None = None, seed: int | None = None
) -> Scenario:
    """The scenario for what was named when the server was started."""
    setup = prepare(name, settings)
    key, title = SERVED, Path(name).name if name else "Your scenario"
    if (preset := setup.parameters.preset) and set(setup.settings) <= {"preset"}:
        key, title = preset, PRESETS[preset].title
    return Scenario.from_setup(key, title, setup, setup.chosen_seed(seed))


def what_changed(then: Facts, now: Facts, *, but: Collection[str] = ()) -> str:
    """Such as "the seed and “Detection”"; empty if a result made from `then` still stands."""
    names = [name for name in {**then, **now} if then.get(name) != now.get(name) and name not in but]
    if whole := next((name for name in ("data", "preset") if name in names), None):
        names = [whole]  # the rest goes with it
    titles = dict.fromkeys(_FACT_TITLES.get(name.partition(".")[0], name) for name in names)
    return listed(titles) if titles else ""


def _fact(value: Any) -> Hashable:
    return value if isinstance(value, str | int | float | tuple | None) else as_key(value)
