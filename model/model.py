"""The Mesa model, in which one step is one round."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import Individual
from gameable.agents.institution import Institution
from gameable.core.errors import IdleParameterWarning, InputError
from gameable.core.parameters import ABOUT
from gameable.core.people.consequences import Consequences, stated_consequences
from gameable.core.people.population import Arrivals, People, first_people, traits_of
from gameable.core.rules.rule import Rule
from gameable.core.streams import Streams, checked_seed
from gameable.model.history import History, stock_reporters
from gameable.model.mesa_compat import Collector, LazyModel, split_keywords
from gameable.model.scenario import Setup, prepare


class StrategicModel(LazyModel):
    """A Mesa model in which an Institution publishes a rule, and people respond to it.

    One `step` is one round, in four stages that a subclass may override: `train`, `classify`, `adapt`
    and `reclassify`.

    Parameters
    ----------
    setup : str or Path, optional
        A preset's name or a scenario file.
    rng : int, optional
        The seed. Without one, the scenario file's is used, or else a fresh one.
    **kwargs
        Any parameter of a scenario, which takes the place of the preset's or the file's.

    Attributes
    ----------
    seed : int
        The seed in use, with which the run can be repeated.
    parameters : Parameters
        The scenario's parameters, validated and completed.
    institution : Institution
        The agent that holds the rule.
    consequences : callable or None
        What a decision does to people, as `if_good` and `if_bad` say. Yours takes `people` and who is
        `accepted`, and returns what each real feature gains, in the data's own units.
    agents : mesa.agent.AgentSet
        The Institution and an agent for each person, made when first asked for.
    datacollector : mesa.DataCollector
        The metrics by round, and people's columns: for every round with `track_people`, else the latest.
    running : bool
        Whether rounds are left. Set it to False to end the run after this round.

    Raises
    ------
    InputError
        If the scenario cannot be used.
    """

    consequences: Consequences | None = None
    _stepping = False
    _classified = 0  # the latest round that has had its first decision
    _recording = True  # whether rounds go into the history and the collector
    _published: Rule | None = None  # takes the place of whatever the Institution would publish

    def __init__(
        self, setup: Setup | str | Path | None = None, *, rng: int | None = None, **kwargs: Any
    ) -> None:
        seed, settings = split_keywords(kwargs)
        if seed is not None and rng is not None:
            raise InputError("Give the seed once, as rng.")
        prepared = prepare(setup, settings)
        if prepared is not setup:
            prepared.warn_of_idle()
        given = next((each for each in (rng, seed, prepared.seed) if each is not None), None)
        self._populate(prepared, (checked_seed(given),))

    def step(self) -> None:
        """Play one round: `train`, `classify`, `adapt` and `reclassify`, then collect its data."""
        self._begin_round()
        self._stepping = True
        try:
            self.train()
            self.crowd.play(self)  # which calls the three other stages
            if self._recording:
                self.datacollector.collect(self)
        except BaseException:
            self.running = False  # a round that fails is the last
            raise
        finally:
            self._stepping, self._classified = False, self.round

    def train(self) -> None:
        """The Institution fits its rule to what it has seen, when a fit is due."""
        self._begin_round()
        # A user's Institution may note things in training that it needs later.
        if self._published is None or self.setup.mix.institution is not None:
            self.institution.train(self.crowd)
            self.institution.step()
        if self._published is not None:
            self.institution.rule = self._published

    def classify(self) -> None:
        """This round's applicants get their decisions and explanations."""
        self._begin_round()
        self._classified = self.round
        self.crowd.renew()
        self.crowd.classify()

    def adapt(self) -> None:
        """People plan, imitate and move."""
        self.crowd.adapt()

    def reclassify(self) -> None:
        """The same rule judges the new reports, and outcomes follow the real features."""
        self.crowd.reclassify(self.consequences)
        if self._recording:
            self.history.add(self.crowd.record)

    def run_model(self) -> None:
        """Play the rounds that are left."""
        while self.running:
            self.play_round()

    def play_round(self) -> None:
        """Call `step`, and refuse a subclass's that plays no round."""
        before = self.round
        self.step()
        if self.running and self.round == before:
            raise InputError(f"{type(self).__name__}.step played no round. Have it call super().step().")

    def update(self, **changes: Any) -> None:
        """Change parameters from the next round on. ``model.detection = 1`` does the same.

        Parameters
        ----------
        **changes
            Parameters of the scenario, or those of a subclass that it keeps as attributes.

        Raises
        ------
        InputError
            If a value cannot be used, or the change would remake the population. Nothing then changes.
        """
        own = {name: changes.pop(name) for name in list(changes) if name not in ABOUT and name in vars(self)}
        setup = self._updated.varied(changes)
        if not self._same_people(setup, changes):
            raise InputError(
                f"Changing {', '.join(changes)} would remake the population, its roles or who is held out, "
                "which a running model cannot do. Make a new model."
            )
        for name in changes.keys() & setup.idle.keys():
            warnings.warn(setup.idle[name], IdleParameterWarning, stacklevel=2)
        # A subclass may also keep a parameter as an attribute.
        own |= {name: getattr(setup.parameters, name) for name in changes if name in vars(self)}
        self.__dict__.update(own, _updated=setup, parameters=setup.parameters)
        if "rounds" in changes:
            self.running = self.round < self.parameters.rounds

    def __setattr__(self, name: str, value: Any) -> None:
        if "crowd" not in vars(self) or not (name in ABOUT or name == "parameters"):
            super().__setattr__(name, value)
        elif name == "parameters":
            raise InputError("A running model's `parameters` are changed with model.update(name=value).")
        else:
            try:
                self.update(**{name: value})
            except InputError as error:
                error.add_note(f"model.{name} is a parameter. Give an attribute of your own another name.")
                raise

    def __getattr__(self, name: str) -> Any:
        if name in ABOUT and "parameters" in vars(self):
            return getattr(self.parameters, name)
        return super().__getattribute__(name)  # raises the usual error

    @property
    def round(self) -> int:
        """The round being played, or the latest one; 0 before the first."""
        return self.crowd.round

    @property
    def people(self) -> pd.DataFrame:
        """Everyone as of the latest round, in the user's units.

        Returns
        -------
        pandas.DataFrame
            A row per person, with their features, decisions, outcome and payoff.
        """
        return self.history.people

    def individuals(self) -> list[Individual]:
        """The people as agents.

        Returns
        -------
        list of Individual
            One for each person, in the order of `people`.
        """
        return self.crowd.individuals()

    @classmethod
    def unrecorded(
        cls, setup: Setup, seeds: tuple[int, ...], rule: Rule | None, arrivals: Arrivals | None
    ) -> Self:
        """The model behind `play_rounds`. It keeps a history only where a user's agent could read it."""
        model = cls.__new__(cls)
        model._populate(setup, seeds, arrivals)
        model._published = rule
        model._recording = not setup.mix.built_in and len(seeds) == 1 and setup.parameters.rounds > 1
        return model

    def release(self) -> None:
        """Frees the arrays of the rounds played. A model has cycles, so they would wait for the collector."""
        self.crowd.release()
        self.history = History(self.setup)

    def stand_in(self, crowd: Crowd, seed: int) -> Self:
        """This model as the agents of a rehearsal see it, with their own `crowd` and luck."""
        twin = self._blank_copy(seed)
        twin.crowd = crowd
        return twin

    def copy_state(self, real: Self, known: dict[int, Any]) -> None:
        unchanging = real.setup, real._updated, real.parameters, real.history, real._published
        known |= {id(each): each for each in unchanging}
        super().copy_state(real, known)

    def _populate(self, setup: Setup, seeds: tuple[int, ...], arrivals: Arrivals | None = None) -> None:
        self.setup, self.parameters, self.seed = setup, setup.parameters, seeds[0]
        streams = Streams(seeds, int(self.parameters.n_people or 0), setup.cache)
        super().__init__(seeds[0], streams.people)
        self.institution = (setup.mix.institution or Institution)(self)
        if not hasattr(self.institution, "trained_in"):
            raise InputError(f"{type(self.institution).__name__}.__init__ must call super().__init__(model).")
        if arrivals is None:
            people = first_people(setup.source, self.parameters, streams)
        else:
            traits = traits_of(setup.source, self.parameters, streams, 0)
            people = People.arriving(setup.source, arrivals, traits)
        if self.consequences is None:
            self.consequences = stated_consequences(setup.source.schema)
        self._updated = setup  # with the changes of `update`
        self.crowd = Crowd(self.institution, people, self.parameters, streams, setup.mix)
        _ = self.crowd.neighbours  # a graph that does not fit the people is refused now
        self.history = History(setup)
        self.datacollector = Collector(*stock_reporters(setup))

    def _same_people(self, setup: Setup, changes: Mapping[str, Any]) -> bool:
        old, new, crowd = self._updated, setup.parameters, self.crowd
        # Naming a group in `groups` makes a new source, but of the same people unless it is a new group.
        ungrouped = {name: value for name, value in changes.items() if name.partition(".")[0] != "groups"}
        return (
            old.varied(ungrouped).source is old.source
            and setup.source.groups == old.source.groups
            and new.key("arrival") == old.parameters.key("arrival")
            and new.holdout == old.parameters.holdout
            and setup.mix == old.mix
            and np.array_equal(setup.mix.assign(crowd.first_people, new, crowd.streams), crowd.kinds)
        )

    def _begin_round(self) -> None:
        """Called by `step`, or under a subclass's own `step` by the first stage that it plays."""
        if not self._stepping and self._classified == self.round:
            self.crowd.round += 1
            if self.crowd.parameters is not self.parameters:
                self.crowd.take_parameters(self.parameters)
            self.running = self.round < self.parameters.rounds
