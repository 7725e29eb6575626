"""The rule's own answers in one decision, which an Institution's `classify` passes on or departs from."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from gameable.core.arrays import PerFeature, PerPerson
from gameable.core.people.population import People
from gameable.core.rounds.decisions import Decision
from gameable.core.rules.rule import Rule


@dataclass(frozen=True, eq=False, kw_only=True)
class Judgement(Decision):
    """An Institution's decision, beside the one that its rule alone would have made."""

    of_the_rule: Decision

    @property
    def departs(self) -> bool:
        """Whether anyone is judged otherwise than by the rule, on their report or their real features."""
        rule = self.of_the_rule
        return not (np.array_equal(self.passed, rule.passed) and np.array_equal(self.on_merit, rule.on_merit))


class Allocation:
    """`decide` applies the rule to reports, with any lottery. It `ranks` them where places are limited."""

    def __init__(
        self, rule: Rule, decide: Callable[[People], Decision], people: People, *, ranks: bool
    ) -> None:
        self.rule, self.decision = rule, decide(people)
        self.asked = False
        self._rank = decide if ranks else None

    def verdicts(self, people: People, features: PerFeature) -> PerPerson:
        """Who passes with these features. It is a copy, which a subclass may change."""
        decision, self.asked = self.decision, True
        if features is decision.people.reported:
            return decision.passed.copy()
        if self._rank is not None:  # a subclass fills the places by features of its own choice
            self.decision = replace(self._rank(replace(people, fake=features - people.real)), people=people)
            return self.decision.passed.copy()
        if features is decision.people.real:
            return decision.on_merit.copy()
        return decision.judge(people, features)

    def close(self) -> None:
        """The places are filled. Further questions are answered by the cutoff that filled them."""
        self._rank = None
