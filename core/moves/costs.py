"""What a move costs and what it is worth to the person who makes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gameable.core.arrays import Column, Gathered, Index, Matrix, PerPerson, Term, ratio
from gameable.core.norms import L2, NORMS, Norm
from gameable.core.parameters import Parameters

# Two losses, or a spend and a budget, that differ by less than this share count as equal.
TIE = 1e-12
_LENIENCE = 4.0

_PER_PERSON = (
    "benefit",
    "improve_cost",
    "fake_cost",
    "penalty",
    "detection",
    "detection_scale",
    "budget",
    "scale",
    "honest",
    "settled_fake",
    "unchecked",
)


@dataclass(frozen=True)
class Costs:
    """The terms of the utility. Each `Term` is a number or broadcasts against people.

    In the methods `improved` and `faked` are the lengths m and f of the two parts of a move.
    """

    benefit: Term = 1.0
    improve_cost: Term = 3.0
    fake_cost: Term = 1.5
    penalty: Term = 4.5
    detection: Term = 0.5
    detection_scale: Term = 1.0
    budget: Term | None = None
    budget_on: str = "distance"
    cost_power: int = 1
    norm: Norm = L2
    own: Callable[[Matrix, Matrix, Matrix], Column] | None = None  # a user's effort of (real, improve, fake)
    scale: Term = 1.0  # of `own`; it is already in the two prices
    honest: Term | None = None  # who never fakes
    # While one way in is weighed:
    settled_fake: Term | None = None  # the length of the lies that go with it, and are not solved for
    unchecked: Term | None = None  # the chance that no check finds it

    @classmethod
    def from_parameters(cls, parameters: Parameters, traits: Mapping[str, PerPerson] | None = None) -> Self:
        """Without people's `traits`, the costs of the median person who is willing to fake."""
        p, traits = parameters, traits or {}
        scale = np.exp(p.cost_spread * traits["cost"]) if "cost" in traits else 1.0
        return cls(
            benefit=p.benefit,
            improve_cost=p.improve_cost * scale,
            fake_cost=(p.cost_ratio * p.improve_cost if p.fake_cost is None else p.fake_cost) * scale,
            penalty=(1 + p.cost_ratio) * p.improve_cost if p.penalty is None else p.penalty,
            detection=p.detection,
            detection_scale=p.detection_scale,
            budget=p.budget,
            budget_on=p.budget_on,
            cost_power=p.cost_power,
            norm=NORMS[p.norm],
            own=p.cost,
            scale=scale,
            honest=traits["honesty"] < p.honest_share if "honesty" in traits else None,
        )

    def effort(self, improved: Term, faked: Term) -> Term:
        if self.cost_power == 2:
            improved, faked = improved * improved, faked * faked
        return self.improve_cost * improved + self.fake_cost * faked

    def risk(self, faked: Term) -> PerPerson:
        """The chance d(f) that a fake is detected."""
        watched = np.greater(self.detection, 0)
        if not watched.any():
            return np.zeros(np.shape(faked))
        exposure = np.minimum(faked / self.detection_scale, 1.0)
        shape = np.broadcast_shapes(np.shape(exposure), np.shape(self.detection))
        risk, exposure = np.zeros(shape), np.broadcast_to(exposure, shape).ravel()
        fakers = np.flatnonzero(exposure > 0)  # most people are not, and logarithms are slow
        # Not `**`, which rounds differently for one exponent than for an array of them.
        risk.ravel()[fakers] = np.log(exposure[fakers])
        risk *= ratio(1.0, self.detection, 1.0)
        risk.ravel()[fakers] = np.exp(risk.ravel()[fakers])
        return risk if watched.all() else risk * watched

    def loss(self, improved: Term, faked: Term) -> PerPerson:
        """Effort plus the expected loss from detection. The utility is `benefit` less this."""
        return self.effort(improved, faked) + self.feared(faked)

    def feared(self, faked: Term) -> PerPerson:
        """The expected loss from detection and checks."""
        risk = self.risk(faked)
        if self.unchecked is not None:
            risk = 1 - (1 - risk) * self.unchecked
        return risk * (self.benefit + self.penalty)

    def undeterred(self, benefit: Term | None = None, up_to: Term | None = None) -> Self:
        """Costs that rank moves as these do at this `benefit`, but allow any loss `up_to` so much."""
        at_stake = (self.benefit if benefit is None else benefit) + self.penalty
        up_to = _LENIENCE * self.benefit if up_to is None else up_to
        return replace(self, benefit=up_to, penalty=at_stake - up_to)

    def spent(self, improved: Term, faked: Term, score: Term = 0.0) -> Term:
        """How much of the budget a move uses. `score` is its gain, with weights scaled to Σ|w| = 1."""
        if self.budget_on == "score":
            return score
        return improved + faked if self.budget_on == "distance" else self.effort(improved, faked)

    def affordable(self, improved: Term, faked: Term, score: Term = 0.0) -> PerPerson | np.bool_:
        return np.True_ if self.budget is None else self.covers(self.spent(improved, faked, score))

    def covers(self, spent: Term) -> PerPerson | np.bool_:
        """Whether the budget allows this spend. A budget of 0 allows nothing, not even a free move."""
        if self.budget is None:
            return np.True_
        return spent <= np.where(np.greater(self.budget, 0), self.budget * (1 + TIE), -np.inf)

    def effort_only(self) -> Self:
        """The same effort, for someone who will close any gap and fears nothing."""
        return replace(self, benefit=1e300, penalty=0.0, detection=0.0, detection_scale=1.0, budget=None)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape that the terms broadcast to."""
        return np.broadcast_shapes(*(np.shape(getattr(self, name)) for name in _PER_PERSON))

    def select(self, pick: Callable[[PerPerson], PerPerson]) -> Self:
        """These costs with `pick` applied to each term that is an array."""
        terms = {name: getattr(self, name) for name in _PER_PERSON}
        picked: dict[str, Any] = {
            name: pick(term) for name, term in terms.items() if getattr(term, "ndim", 0)
        }
        return replace(self, **picked) if picked else self

    def take(self, rows: Column) -> Self:
        """The costs of some people, out of terms that have a row each."""
        return self.select(lambda term: term[rows])


@dataclass(frozen=True, eq=False)
class CostsByPerson:
    """Everyone's costs. A number may differ from person to person; a norm or a power from group to group."""

    groups: tuple[tuple[PerPerson, Costs], ...]  # a (runs, people) mask, and terms that cover everyone
    own: tuple[tuple[Index, Costs], ...]  # a user's agents who have left their group's
    features: int

    def parts(self, among: PerPerson | None = None) -> list[tuple[Index, Costs]]:
        """People with their costs. Where two parts hold a person, the later one is right."""
        in_groups = [
            (index, costs.select(index.values))
            for members, costs in self.groups
            for index in (
                [Index.where(members)] if among is None else Index.pieces(members & among, self.features)
            )
        ]
        return [*in_groups, *self.own]

    def each(self, value_of: Callable[[Index, Costs], Term], among: PerPerson | None = None) -> PerPerson:
        """A number per person, computed with their costs. It is 0 for those not `among`."""
        values = ((index, value_of(index, costs)) for index, costs in self.parts(among))
        return Gathered.from_parts(values, self.groups[0][0].shape)
