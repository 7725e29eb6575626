"""What decisions and moves are worth, to the Institution and to people."""

import numpy as np

from gameable.core.arrays import Index, PerPerson, Term, in_any_cell
from gameable.core.parameters import Parameters
from gameable.core.record import Decision, Payoffs, Response
from gameable.core.response.costs import Costs, CostsByPerson


def utility(tp: Term, fp: Term, parameters: Parameters) -> PerPerson:
    """The Institution's utility of so many good and bad loans: each person's, or a total."""
    return np.subtract(parameters.tp_gain * tp, parameters.fp_loss * fp)


def gain(chance: PerPerson, parameters: Parameters) -> PerPerson:
    """What accepting each person is worth to the Institution, given their chance of a good outcome."""
    good, bad = utility(1, 0, parameters), utility(0, 1, parameters)
    return (good - bad) * chance + bad


def payoffs(response: Response, accepted: PerPerson, caught: PerPerson) -> Payoffs:
    anyone_caught = caught.any()

    def paid(index: Index, costs: Costs) -> Term:
        effort = costs.effort(index.values(response.improved), index.values(response.faked))
        return effort + costs.penalty * index.values(caught) if anyone_caught else effort

    cost = response.costs.each(paid)
    benefit = response.costs.each(lambda index, costs: costs.benefit * index.values(accepted))
    return Payoffs(cost, benefit - cost)


def burden(decision: Decision, costs: CostsByPerson) -> PerPerson:
    """The least effort from a qualified person's real features to the true boundary; inf if none will do."""
    people, rule = decision.people, decision.rule
    needed = people.qualified & ~decision.on_merit
    boundary = rule.boundary(people, needed)

    def least_effort(index: Index, own: Costs) -> PerPerson:
        truth, position, own = boundary.part(index), people.position_of(index), own.effort_only()
        gap = truth.shortfall(position.real) * index.values(needed)
        improved, faked = (own.norm.length(part) for part in rule.best_response(truth, gap, own, position))
        return np.where((gap > 0) & (improved + faked == 0), np.inf, own.effort(improved, faked))

    return costs.each(least_effort, among=in_any_cell(needed))
