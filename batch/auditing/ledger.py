"""Each person's share of a run's totals, from which an audit's intervals are made.

People and their luck are drawn independently, so the spread between people covers both the sampling of
applicants and the noise of a run. Runs with the same people and seeds are compared by subtracting ledgers.
"""

from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gameable.agents.accounts import paid
from gameable.core.arrays import Array
from gameable.core.metrics import Facts, Metrics, tally, utility
from gameable.core.parameters import Parameters
from gameable.core.rules import Rule
from gameable.model.results import Result
from gameable.model.setup import Setup
from gameable.model.simulation import StrategicModel

_NOT_SUMS = ("improvement_share", "social_burden", "shut_out", "accuracy", "accuracy_before")


class Played(NamedTuple):
    result: Result
    ledger: pd.DataFrame  # a row per person; a column's sum is the metric of the same name
    learned: Rule  # in round 1
    published: Rule


def play(setup: Setup, seed: int) -> Played:
    """A run in which "before" is the first round's first decision, and payoffs are means over the rounds."""
    model = StrategicModel(setup, rng=seed)
    model.step()
    crowd, first = model.crowd, model.measures.facts
    rules = model.institution.learned, model.institution.rule
    payoff, effort = first.payoff, crowd.by_sector(paid)
    while model.running:
        model.step()
        payoff, effort = payoff + model.measures.facts.payoff, effort + crowd.by_sector(paid)
    people = crowd.people
    facts = replace(
        model.measures.facts,
        accepted_before=first.accepted_before,
        qualified_before=first.qualified_before,
        improves=(people.real != people.arrivals.start).any(axis=-1),
        fakes=(people.fake != 0).any(axis=-1),
        payoff=payoff / model.round,
    )
    arrivals, held_out = people.arrivals, model.institution.held_out(crowd)
    columns = _tallied(facts, setup.parameters, arrivals.qualified[0]) | {
        "effort": effort[0] / model.round,
        "held_out": 0 if held_out is None else held_out[0],
        "group": 0 if arrivals.group is None else arrivals.group[0],
    }
    cells = np.array(np.broadcast_arrays(*columns.values()), dtype=float)
    return Played(Result(model), pd.DataFrame(cells.T, columns=list(columns), copy=False), *rules)


def _tallied(facts: Facts, parameters: Parameters, arrived_qualified: Array) -> Metrics:
    # Each person is tallied as a run of their own.
    shape = 1, len(arrived_qualified)
    alone = Facts(*(np.broadcast_to(getattr(facts, field.name), shape).T for field in fields(Facts)))
    own = {name: each for name, each in tally(alone, parameters).items() if name not in _NOT_SUMS}
    accepted = own["tp"] + own["fp"]
    return own | {
        "accepted_before": own["tp_before"] + own["fp_before"],
        "accepted": accepted,
        "honest_fp": own["fp"] - own["gamed_fp"],
        "gamed_tp": own["gamed"] - own["gamed_fp"],
        "in_vain": own["movers"] * (1 - accepted),
        "delta_utility": own["institution_utility"] - own["institution_utility_before"],
        # Were the features mere signs of the outcome, improving them would change nobody's.
        "utility_not_causal": utility(
            accepted * arrived_qualified, accepted * ~arrived_qualified, parameters
        ),
    }
