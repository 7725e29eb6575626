"""What decisions and moves are worth, to the Institution and to people."""

import numpy as np

from gameable.core.arrays import Index, PerPerson, Term
from gameable.core.counting import quantile
from gameable.core.moves.costs import Costs
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.record import Payoffs, Response


def utility(tp: Term, fp: Term, parameters: Parameters, checks: Term = 0.0) -> PerPerson:
    """The Institution's utility of so much in good and bad loans, net of checks, for one or for all."""
    return np.subtract(parameters.tp_gain * tp, parameters.fp_loss * fp + checks)


def gain(chance: PerPerson, people: People, parameters: Parameters) -> PerPerson:
    """What accepting each person is worth to the Institution, given their chance of a good outcome."""
    good, bad = utility(1, 0, parameters), utility(0, 1, parameters)
    amount = amounts(people, parameters)
    return ((good - bad) * chance + bad) * (
        1.0 if amount is None else amount
    ) - people.source.schema.space.check_price


def amounts(people: People, parameters: Parameters) -> PerPerson | None:
    """The size of each person's loan, as they report it. A blank counts as the median."""
    name, source = parameters.amount, people.source
    if name is None:
        return None
    if name in source.schema.names:
        place = source.schema.names.index(name)
        reported = people.values(people.reported)[..., place]
        return np.maximum(np.where(np.isnan(reported), source.schema.median[place], reported), 0.0)
    assert source.frame is not None
    column = source.frame[name].to_numpy(dtype=float, na_value=np.nan)
    if (blank := np.isnan(column)).any():
        weight = source.draw(0, source.size).weight
        column = np.where(
            blank, quantile(column[~blank], 0.5, None if weight is None else weight[0, ~blank]), column
        )
    return column[people.arrivals.rows]


def checks_cost(decision: Decision) -> PerPerson | None:
    """The expected cost of the checks on each application. Only one that would be accepted is checked."""
    price = decision.people.source.schema.space.check_price
    return price * decision.passed if price else None


def payoffs(before: People, response: Response, accepted: PerPerson, caught: PerPerson) -> Payoffs:
    anyone_caught = caught.any()

    def paid(index: Index, costs: Costs) -> Term:
        if costs.own is None:
            effort = costs.effort(index.values(response.improved), index.values(response.faked))
        else:
            effort = before.position_of(index).effort(response.move.select(index.vectors), costs)
        return effort + costs.penalty * index.values(caught) if anyone_caught else effort

    cost = response.costs.each(paid)
    benefit = response.costs.each(lambda index, costs: costs.benefit * index.values(accepted))
    return Payoffs(cost, benefit - cost)
