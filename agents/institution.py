"""The lender, who fits a rule, applies it, explains it and checks for fakes."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import mesa
import numpy as np
import pandas as pd

from gameable.agents.anticipation.search import best_rule
from gameable.agents.crowd import Crowd
from gameable.agents.subclasses import checked_explanation
from gameable.core.arrays import Column, PerFeature, PerPerson, of_run, whole_people
from gameable.core.beliefs.belief import Belief
from gameable.core.cache import as_key
from gameable.core.errors import InputError
from gameable.core.parameters import ABOUT, Parameters
from gameable.core.people.population import People, Source, draw_seed, first_people
from gameable.core.rounds.decisions import Allocation, Decision, decision_by
from gameable.core.rounds.disclosure import FirstDecision, Message, disclose
from gameable.core.rules.applications import applying
from gameable.core.rules.groups import with_shifts, without_shifts
from gameable.core.rules.learners import learn
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training
from gameable.core.streams import Streams
from gameable.data.tables.groups import known_groups

# A change to one of these calls for a new fit. The other two that place a rule only move its threshold.
_FITTED_BY = {name for name, about in ABOUT.items() if about.places_rule} - {"threshold_shift", "capacity"}


class Institution(mesa.Agent):
    """The agent that fits a rule, applies it, explains it and checks for fakes.

    A subclass, listed in `agent_classes`, may override `step`, `learn`, `anticipate`, `classify`,
    `explain` or `detect`. `step` is called in each round, after any training, and may replace `rule`.
    Arrays are shaped (1, people), or (1, people, features).

    Parameters
    ----------
    model : StrategicModel
        The model, which makes its own Institution.

    Attributes
    ----------
    rule : Rule
        The rule in force, after anticipation and `threshold_shift`. There is none before round 1.
        With thresholds by group, ``rule.for_group(name)`` is one group's.
    parameters : Parameters
        The scenario's.
    trained_in : int
        The round of the latest fit; 0 before the first.
    """

    role = "institution"
    rule: Rule
    _allocation: Allocation | None = None  # while a decision is made
    _truth: tuple[People, Belief] | None = None  # while a decision is explained
    _revising = False  # a parameter of the rule has changed since the latest fit

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.parameters: Parameters = model.parameters
        self.trained_in = 0
        self._learned: list[Rule] = []  # one for each run

    @property
    def learned(self) -> Rule:
        """The latest fit, before anticipation and `threshold_shift`."""
        fits: Any = self._learned
        return fits[0] if len(fits) == 1 else LinearRule.stacked(fits)

    def train(self, crowd: Crowd) -> None:
        """Fit the rule in round 1, and again as `retrain_every` says."""
        every = self.parameters.retrain_every
        due = not self._learned or bool(every and crowd.round - self.trained_in >= every)
        if not (due or self._revising):
            return
        on_first_people = not self._learned or (not due and self.trained_in == 1)
        if on_first_people and (source := self.model.setup.dataset.training) is not None:
            crowd = self._crowd_of(source, crowd)
        if due:  # a revision alone is fitted to the same people as before
            self._seen_people = crowd.people, self._seen(crowd)
        people, seen = self._seen_people
        if self._learned:
            self._learned = [self._fit(people, seen, run) for run in range(len(self._learned))]
        else:
            self._learned = self._first_fits(crowd, seen)
        self.trained_in = crowd.round if due else self.trained_in
        self._revising = False
        tuned = self.anticipate(self.learned, crowd, seen)
        self.rule = with_shifts(tuned, self.model.setup.source, self.parameters)

    def learn(self, training: Training) -> Rule:
        """The rule that suits the people seen. ``rule.shifted(distance)`` moves its boundary outwards.

        `training.people.reported` is shaped (1, people, features), and `training.qualified` (people,).
        """
        return learn(training, self._fit_parameters())

    def anticipate(self, rule: Rule, crowd: Crowd, seen: PerPerson | None) -> Rule:
        """The rule to publish, given the `rule` that was learned and the response that is expected.

        `seen` marks those of the `crowd` whom it was fitted to, and is None for everyone.
        """
        return best_rule(rule, crowd, seen) if self.parameters.anticipates else rule

    def classify(self, people: People, features: PerFeature) -> PerPerson:
        """Who is accepted: by default the rule's verdicts, with any `lottery` and `capacity`.

        `features` are what to judge the people on, in model coordinates: their reports, or their real ones.
        """
        if self._allocation is None or self._allocation.rule is not self.rule:
            return self.rule.accepts(people, features)
        return self._allocation.verdicts(people, features)

    def predict(self, table: pd.DataFrame) -> Column:
        """Whether the rule in force accepts each row of a table, as the simulation would.

        A `lottery` is not drawn, and under a `capacity` the latest cutoff decides.

        Parameters
        ----------
        table : pandas.DataFrame
            In the data's own units. A feature is read from its own column, or else from
            `reported_<feature>`, as in a result's `people`. Thresholds by group need the group too.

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
        setup = self.model.setup
        people = applying(table, setup.source, self.rule)
        if self.rule.by_group:
            codes = known_groups(table, setup.group_columns, setup.source.groups)
            people = replace(people, arrivals=replace(people.arrivals, group=codes[None]))
        if not people.count:
            return np.zeros(0, dtype=bool)
        asked, latest = copy.copy(self), self.model.crowd.latest
        if self.parameters.capacity and latest is not None:
            asked.rule = latest.rule
        return asked._verdicts(people, people.reported)[0]

    def explain(self, people: People) -> Belief:
        """What people are told of the rule, as `explanation` says.

        The people axis of the weights and the threshold has length 1 where all are told the same.
        """
        if self._truth is not None and self._truth[0] is people:
            return self._truth[1]
        crowd = self.model.crowd
        return self._true_message(self.decide_on(people, crowd, "first"), crowd).account

    def detect(self, risk: PerPerson, crowd: Crowd) -> PerPerson:
        """Who is caught faking, given each person's chance of it. It is called only with `enforce`."""
        return crowd.streams.uniform("detection", crowd.round) < risk

    def decide_on(
        self, people: People, crowd: Crowd, stage: str, barred: PerPerson | None = None
    ) -> Decision:
        """Asks `classify` about the reports. The places of those who are `barred` go to the next in rank."""
        p, draw = crowd.parameters, (stage, crowd.round)
        by_rule = partial(
            decision_by, self.rule, parameters=p, streams=crowd.streams, draw=draw, barred=barred
        )
        self._allocation = allocation = Allocation(self.rule, by_rule, people)
        allocation.ranking = p.capacity is not None
        try:
            passed = self._verdicts(people, people.reported)
            # Later questions, such as who would pass on merit, go to the Institution as it now stands.
            judge = copy.copy(self)._verdicts
        finally:
            self._allocation, allocation.ranking = None, False
        if (p.capacity or p.lottery) and not allocation.asked:
            raise InputError(
                f"{type(self).__name__}.classify decides alone, so `capacity` and `lottery` cannot apply. "
                "Have it call super().classify(people, features)."
            )
        usual = allocation.decision
        by_rule_alone = usual.by_rule and np.array_equal(passed, usual.passed)
        return Decision(usual.rule, people, passed, passed, judge, by_rule_alone, of_the_rule=usual)

    def disclose_to(self, decision: Decision, crowd: Crowd) -> Message:
        """Asks `explain` what to tell the people of this decision."""
        message, people = self._true_message(decision, crowd), decision.people
        self._truth = people, message.account
        try:
            told = self.explain(people)
        finally:
            self._truth = None
        if told is message.account:
            return message
        account = checked_explanation(self, told, message.account, people.count)
        return replace(message, account=account, shows_weights=message.shows_weights and not account.directed)

    def decide_with_checks(self, crowd: Crowd) -> tuple[Decision, PerPerson]:
        """The final decision, and who is caught: by `detect`, or by the check of a feature on acceptance."""
        people, response = crowd.people, crowd.response
        decision = self.decide_on(people, crowd, "final")
        caught = np.zeros((1, people.count), dtype=bool)
        if crowd.parameters.enforce:
            risk = response.costs.each(lambda index, costs: costs.risk(index.values(response.faked)))
            caught = self._checked("detect", self.detect(risk, crowd), people.count)
        found = people.source.schema.space.found_by_checks(
            response.move, lambda name: crowd.streams.uniform(f"check {name}", crowd.round)
        )
        barred = caught if found is None else caught | found
        if crowd.parameters.capacity is not None and barred.any():
            decision = self.decide_on(people, crowd, "final", barred)
        if found is not None:
            caught = caught | (found & decision.passed)
        return replace(decision, accepted=decision.passed & ~caught) if caught.any() else decision, caught

    def take_parameters(self, parameters: Parameters) -> None:
        """Those of the rule take effect at the next `train`, whether or not a fit is due."""
        old, self.parameters = self.parameters, parameters
        if not self._learned:
            return
        if old.shifts_by_group or parameters.shifts_by_group:
            source = self.model.setup.source
            self.rule = with_shifts(without_shifts(self.rule, source, old), source, parameters)
        elif shift := parameters.threshold_shift - old.threshold_shift:
            self.rule = self.rule.shifted(shift)
        self._revising |= any(as_key(getattr(old, n)) != as_key(getattr(parameters, n)) for n in _FITTED_BY)

    def held_out(self, crowd: Crowd) -> PerPerson | None:
        """The people who are kept out of training."""
        if not self.parameters.holdout:
            return None
        count = crowd.people.count
        return crowd.streams.ranks("holdout") < min(whole_people(self.parameters.holdout, count), count - 1)

    def _verdicts(self, people: People, features: PerFeature) -> PerPerson:
        return self._checked("classify", self.classify(people, features), people.count)

    def _checked(self, method: str, answer: Any, count: int) -> PerPerson:
        """The `answer` as a truth value for each person. A user may leave out the axis of runs."""
        array, runs = np.asarray(answer), self.model.crowd.shape[0]
        if array.dtype == bool and array.shape[-2:] in ((runs, count), (1, count)):
            return array
        if array.size not in (1, count) or not np.isin(array, (0, 1)).all():
            raise TypeError(
                f"{type(self).__name__}.{method} must return True or False for each of the {count:,} "
                f"people, not {answer!r:.60}."
            )
        return array.reshape(1, -1).astype(bool) & np.ones(count, dtype=bool)

    def _true_message(self, first: Decision, crowd: Crowd) -> Message:
        circumstances = crowd.parameters, crowd.streams, crowd.round, crowd.neighbours
        return disclose(FirstDecision(first.rule, first.people, first.accepted, *circumstances))

    def _crowd_of(self, source: Source, judged: Crowd) -> Crowd:
        """The people of the table that the first rule is fitted to, where others are then judged by it."""
        groups = {name: own for name, own in (self.parameters.groups or {}).items() if name in source.groups}
        parameters = self.parameters.with_people(source.size).model_copy(update={"groups": groups or None})
        streams = Streams(judged.streams.seeds, source.size, judged.streams.cache)
        crowd = Crowd(self, first_people(source, parameters, streams), parameters, streams, judged.mix)
        crowd.round, crowd.network = judged.round, None
        return crowd

    def _seen(self, crowd: Crowd) -> PerPerson | None:
        held_out = self.held_out(crowd)
        seen = None if held_out is None else ~held_out
        if crowd.latest is not None and self.parameters.selective_labels:
            return crowd.latest.accepted if seen is None else seen & crowd.latest.accepted
        return seen

    def _fit(self, people: People, seen: PerPerson | None, run: int) -> Rule:
        people, previous = people.of_run(run), self._learned[run] if self._learned else None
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
        if type(self).learn is not Institution.learn:  # a user's may depend on anything
            return [self._fit(crowd.people, seen, run) for run in range(len(seeds))]
        key = crowd.people.source, self._fit_parameters().key("arrival", "fit")

        def shared(run: int) -> Rule:
            drawn_by = draw_seed(crowd.people.source, self.parameters, seeds[run])
            held_out_by = None if seen is None else seeds[run]
            return cache.get((key, drawn_by, held_out_by), lambda: self._fit(crowd.people, seen, run))

        if len(seeds) == 1:
            return [shared(0)]
        return cache.get((key, "block", seeds), lambda: [shared(run) for run in range(len(seeds))])

    def _fit_parameters(self) -> Parameters:
        """A search settles the threshold, and must not depend on where a cutoff starts it."""
        p = self.parameters
        return p.model_copy(update={"cutoff": 0.5}) if p.anticipates else p
