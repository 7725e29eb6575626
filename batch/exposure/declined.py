"""Who is declined today and by what rule, and what the lender would lose by letting some of them in."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gameable.agents.institution import Institution
from gameable.batch.exposure.search import lie_bases
from gameable.core.arrays import Column, Matrix
from gameable.core.counting import total
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.rounds.decisions import decision_by
from gameable.core.rounds.payoffs import amounts, utility
from gameable.core.rules.rule import Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

_PAST_A_TIE = 1e-7  # of a unit of distance


@dataclass(frozen=True, eq=False)
class Declined:
    """The declined applicants of a scenario's first round, before anybody responds."""

    rule: Rule
    person: Column  # their numbers among all applicants
    cases: Cases
    base: Matrix  # what the size of a change in each value is a share of
    weight: Column | None
    amount: Column
    bad: Column  # 1 or 0 where the outcome is known, else the chance of a bad one; NaN if there is neither
    accepted: float  # how many of the others there are
    parameters: Parameters

    @classmethod
    def in_scenario(cls, setup: Setup, seed: int, among: Column | None = None) -> Self:
        """Those `among` whom to look, such as the held-out, are weighted to stand for everyone."""
        if getattr(setup.mix.institution, "classify", Institution.classify) is not Institution.classify:
            raise InputError(
                "Exposure searches the rule, but your Institution's `classify` decides by itself. Put that "
                "decision in a Rule that its `learn` returns, or in `knockouts`."
            )
        p, model = setup.parameters, StrategicModel(setup, rng=seed)
        model.train()
        rule, people = model.institution.rule, model.crowd.people
        certain = p.model_copy(update={"lottery": 0.0})
        decision = decision_by(rule, people, certain, model.crowd.streams, ("first", 1), None)
        rule, accepted, cases = decision.rule, decision.accepted[0], Cases.of_people(people, people.real)
        if p.capacity is not None:  # a tie wins no place for sure
            rule = rule.raised(_PAST_A_TIE * np.asarray(rule.steepness).item())
        person, weight = np.flatnonzero(~accepted), None if people.weight is None else people.weight[0]
        everyone, amount = Cases.everyone(people), amounts(people, p)
        in_table = weight if len(everyone) == len(cases) else None
        if among is not None:
            weight = np.ones(len(among)) if weight is None else weight
            person, weight = person[among[person]], weight * among * (weight.sum() / weight[among].sum())
        return cls(
            rule,
            person,
            cases.take(person),
            lie_bases(cases.values[person], everyone.values, in_table, people.source.schema.space),
            None if weight is None else weight[person],
            np.ones(len(person)) if amount is None else amount[0, person],
            1 - people.expected_outcome[0, person],
            total(accepted, weight).item(),
            p,
        )

    def __len__(self) -> int:
        return len(self.person)

    def count(self, chosen: Column | bool = True) -> float:
        return total(np.broadcast_to(chosen, len(self)), self.weight).item()

    def bad_rate(self, admitted: Column, liar_risk: float | None = None) -> float:
        """Of these people when they lie, by amount; 0 if nothing would be lent."""
        lent, bad = (self._sum(each, admitted) for each in (self.amount, self.amount * self.bad))
        risk = self.parameters.liar_risk if liar_risk is None else liar_risk
        return float(np.minimum(risk * bad / lent, 1.0)) if lent else 0.0

    def loss(self, admitted: Column, liar_risk: float | None = None) -> float:
        """What the lender loses if all these people lie their way in. It is negative for a gain."""
        bad = self.bad_rate(admitted, liar_risk)
        return 0.0 - self._sum(self.amount, admitted) * utility(1 - bad, bad, self.parameters).item()

    def _sum(self, values: Column, among: Column) -> float:
        return total(np.where(among, values, 0.0), self.weight).item()
