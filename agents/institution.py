"""The lender, who fits a rule, applies it, explains it and checks for fakes."""

from typing import Any

import mesa
import numpy as np
import pandas as pd

from gameable.agents.anticipation.search import best_rule
from gameable.agents.crowd import Crowd, own_verdicts
from gameable.agents.subclasses import overrides
from gameable.core.arrays import (
    Column,
    PerFeature,
    PerPerson,
    of_run,
    whole_people,
)
from gameable.core.beliefs.belief import Belief
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.population import People, Source, draw_seed, first_people
from gameable.core.rules.applications import applying
from gameable.core.rules.learners import learn
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.core.streams import Streams


class Institution(mesa.Agent):
    """The agent that fits a rule, applies it, explains it and checks for fakes.

    A subclass, listed in `agent_classes`, may override `step`, `learn`, `anticipate`, `classify`,
    `explain` or `detect`. `step` is called in each round, after any training, and may replace `rule`.

    Parameters
    ----------
    model : StrategicModel
        The model, which makes its own Institution.

    Attributes
    ----------
    rule : Rule
        The rule in force, after anticipation and `threshold_shift`. There is none before round 1.
    parameters : Parameters
        The scenario's.
    trained_in : int
        The round of the latest fit; 0 before the first.
    """

    role = "institution"
    rule: Rule  # in force, after anticipation and `threshold_shift`

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.parameters: Parameters = model.parameters
        self.trained_in = 0  # the round of the latest fit
        self._learned: list[Rule] = []

    @property
    def learned(self) -> Rule:
        """The latest fit, before anticipation and `threshold_shift`."""
        fits: Any = self._learned
        return fits[0] if len(fits) == 1 else LinearRule.stacked(fits)

    def train(self, crowd: Crowd) -> None:
        """Fit the rule in round 1, and again as `retrain_every` says."""
        every = self.parameters.retrain_every
        if self._learned and not (every and crowd.round - self.trained_in >= every):
            return
        if not self._learned and (source := self.model.setup.dataset.training) is not None:
            crowd = self._crowd_of(source, crowd)
        seen = self._seen(crowd)
        if self._learned:
            self._learned = [self._fit(crowd, seen, run) for run in range(len(self._learned))]
        else:
            self._learned = self._first_fits(crowd, seen)
        self.trained_in = crowd.round
        self.rule = self.anticipate(self.learned, crowd, seen).shifted(self.parameters.threshold_shift)

    def learn(self, training: Training) -> Rule:
        """The rule that suits the people seen, as they stand.

        Parameters
        ----------
        training : Training
            `training.people.reported` is shaped (1, people, features), and `training.qualified` (people,).

        Returns
        -------
        Rule
            ``rule.shifted(distance)`` moves its boundary outwards.
        """
        return learn(training, self._fit_parameters())

    def anticipate(self, rule: Rule, crowd: Crowd, seen: PerPerson | None) -> Rule:
        """The rule to publish, given the response that is expected.

        Parameters
        ----------
        rule : Rule
            What `learn` returned.
        crowd : Crowd
            Everyone in the model.
        seen : ndarray of bool, shape (1, people), or None
            Those whom the rule was fitted to; None for everyone.

        Returns
        -------
        Rule
            `rule` itself, unless the scenario has the Institution anticipate.
        """
        if not self.parameters.anticipates:
            return rule
        return best_rule(rule, crowd, seen)

    def classify(self, people: People, features: PerFeature) -> PerPerson:
        """Decide who is accepted.

        Parameters
        ----------
        people : People
            Everyone's state, such as `people.real` and `people.reported`.
        features : ndarray of shape (1, people, features)
            What to judge them on, in model coordinates: their reports, or their real features.

        Returns
        -------
        ndarray of bool, shape (1, people)
        """
        return self.rule.accepts(people, features)

    def predict(self, table: pd.DataFrame) -> Column:
        """Whether the rule in force accepts each row of a table, as the simulation would.

        A `lottery` is not drawn, and under a `capacity` the latest cutoff decides.

        Parameters
        ----------
        table : pandas.DataFrame
            In the data's own units. A feature is read from its own column, or else from
            `reported_<feature>`, as in a result's `people`.

        Returns
        -------
        ndarray of bool, shape (rows,)

        Raises
        ------
        InputError
            If no round has been played, a feature is absent, or the rule has no score for a row.
        """
        if not hasattr(self, "rule"):
            raise InputError("There is no rule yet. Call the model's step() or run_model() first.")
        people = applying(table, self.model.setup.source, self.rule)
        if not people.count:
            return np.zeros(0, dtype=bool)
        latest = self.model.crowd.latest
        if self.parameters.capacity and latest is not None:
            return latest.rule.accepts(people, people.reported)[0]
        return own_verdicts(self, people, people.reported)[0]

    def explain(self, people: People) -> Belief:
        """What people are told of the rule, as `explanation` says.

        Parameters
        ----------
        people : People
            Everyone's state, such as `people.real` and `people.reported`.

        Returns
        -------
        Belief
            Weights shaped (1, people, features) and a threshold shaped (1, people). The people axis has
            length 1 where all are told the same.
        """
        return self.model.crowd.disclosed(people).account

    def detect(self, risk: PerPerson, crowd: Crowd) -> PerPerson:
        """Decide who is caught faking. It is called only with `enforce`.

        Parameters
        ----------
        risk : ndarray of shape (1, people)
            Each person's chance of being caught.
        crowd : Crowd
            Everyone in the model.

        Returns
        -------
        ndarray of bool, shape (1, people)
        """
        return crowd.streams.uniform("detection", crowd.round) < risk

    def held_out(self, crowd: Crowd) -> PerPerson | None:
        """The people who are kept out of training."""
        if not self.parameters.holdout:
            return None
        count = crowd.people.count
        return crowd.streams.ranks("holdout") < min(whole_people(self.parameters.holdout, count), count - 1)

    def _crowd_of(self, source: Source, judged: Crowd) -> Crowd:
        """The people of the table that the first rule is fitted to, where others are then judged by it."""
        groups = {name: own for name, own in (self.parameters.groups or {}).items() if name in source.groups}
        parameters = self.parameters.with_people(source.size).model_copy(update={"groups": groups or None})
        streams = Streams(judged.streams.seeds, source.size, judged.streams.cache)
        crowd = Crowd(self, first_people(source, parameters, streams), parameters, streams, judged.mix)
        crowd.round = judged.round
        return crowd

    def _seen(self, crowd: Crowd) -> PerPerson | None:
        held_out = self.held_out(crowd)
        seen = None if held_out is None else ~held_out
        if crowd.latest is not None and self.parameters.selective_labels:
            return crowd.latest.accepted if seen is None else seen & crowd.latest.accepted
        return seen

    def _fit(self, crowd: Crowd, seen: PerPerson | None, run: int) -> Rule:
        people, previous = crowd.people.of_run(run), self._learned[run] if self._learned else None
        if seen is not None:
            chosen = np.flatnonzero(of_run(seen, run))
            if previous is not None and not chosen.size:
                return previous
            people = people.only(chosen)
        rule = self.learn(Training(people, previous))
        if not isinstance(rule, Rule):
            raise TypeError(
                f"{type(self).__name__}.learn must return a rule, as super().learn(training) does, not "
                f"{rule!r:.60}. To use an estimator, give it as `learner`."
            )
        return rule

    def _first_fits(self, crowd: Crowd, seen: PerPerson | None) -> list[Rule]:
        """A fit costs more than the rest of a small run, so runs that see the same people share it."""
        seeds, cache = crowd.streams.seeds, crowd.streams.cache
        if (given := self.model.setup.first_rule) is not None:
            return [given] * len(seeds)
        if overrides(self, "learn"):
            return [self._fit(crowd, seen, run) for run in range(len(seeds))]
        key = crowd.people.source, self._fit_parameters().key("arrival", "fit")

        def shared(run: int) -> Rule:
            drawn_by = (
                draw_seed(crowd.people.source, self.parameters, seeds[run]),
                seen is not None and seeds[run],
            )
            return cache.get((key, drawn_by), lambda: self._fit(crowd, seen, run))

        if len(seeds) == 1:
            return [shared(0)]
        return cache.get((key, "block", seeds), lambda: [shared(run) for run in range(len(seeds))])

    def _fit_parameters(self) -> Parameters:
        """A search settles the threshold, and must not depend on where a cutoff starts it."""
        p = self.parameters
        return p.model_copy(update={"cutoff": 0.5}) if p.anticipates else p
