"""Each person's share of a run's totals, from which an audit's intervals are made.

People and their luck are drawn independently, so the spread between people covers both the sampling of
applicants and the noise of a run. Runs with the same people and seeds are compared by subtracting ledgers.
"""

from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.run import Run
from gameable.core.arrays import Column
from gameable.core.frames import Cases
from gameable.core.logistic import logistic, logit
from gameable.core.metrics import Metrics, PersonOutcomes, tally
from gameable.core.parameters import Parameters
from gameable.core.payoffs import utility
from gameable.core.rules import LinearRule, Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup

_NOT_SUMS = (
    "improvement_share",
    "social_burden",
    "shut_out",
    "accuracy",
    "accuracy_before",
    "bad_rate",
    "bad_rate_before",
    "recourse_reliability",
)


class Played(NamedTuple):
    result: Run
    ledger: pd.DataFrame  # a row per person; a column's sum is the metric of the same name
    learned: Rule  # in round 1
    published: Rule


def play(setup: Setup, seed: int) -> Played:
    """A run in which "before" is the first round's first decision, and payoffs are means over the rounds."""
    model = StrategicModel(setup, rng=seed)
    model.step()
    history = model.history
    first = history.measures.outcomes
    rules = model.institution.learned, model.institution.rule
    payoff, effort = first.payoff, history.latest.payoffs.cost
    while model.running:
        model.step()
        payoff, effort = payoff + history.measures.outcomes.payoff, effort + history.latest.payoffs.cost
    people = history.latest.people
    outcomes = replace(
        history.measures.outcomes,
        accepted_before=first.accepted_before,
        qualified_before=first.qualified_before,
        improves=(people.real != people.arrivals.start).any(axis=-1),
        fakes=people.faking,
        amount_before=first.amount_before,
        checks_cost_before=first.checks_cost_before,
        payoff=payoff / model.round,
    )
    arrivals, held_out = people.arrivals, history.latest.held_out
    columns = _tallied(outcomes, setup.parameters, arrivals.qualified[0]) | {
        "effort": effort[0] / model.round,
        "held_out": 0 if held_out is None else held_out[0],
        "group": 0 if arrivals.group is None else arrivals.group[0],
    }
    cells = np.array(np.broadcast_arrays(*columns.values()), dtype=float)
    return Played(Run(model), pd.DataFrame(cells.T, columns=list(columns), copy=False), *rules)


def _tallied(outcomes: PersonOutcomes, parameters: Parameters, arrived_qualified: Column) -> Metrics:
    # Each person is tallied as a run of their own.
    shape = 1, len(arrived_qualified)
    columns = (getattr(outcomes, field.name) for field in fields(PersonOutcomes))
    turned: list[Any] = [None if each is None else np.broadcast_to(each, shape).T for each in columns]
    alone = PersonOutcomes(*turned)
    own = {name: each for name, each in tally(alone, parameters).items() if name not in _NOT_SUMS}
    accepted = own["tp"] + own["fp"]
    lent = accepted * (1 if outcomes.amount is None else outcomes.amount[0])
    return own | {
        "accepted_before": own["tp_before"] + own["fp_before"],
        "accepted": accepted,
        "honest_fp": own["fp"] - own["gamed_fp"],
        "gamed_tp": own["gamed"] - own["gamed_fp"],
        "in_vain": own["movers"] * (1 - accepted),
        "delta_utility": own["institution_utility"] - own["institution_utility_before"],
        # Were the features mere signs of the outcome, improving them would change nobody's.
        "utility_not_causal": utility(
            lent * arrived_qualified, lent * ~arrived_qualified, parameters, own["checks_cost"]
        ),
    }


class Cutoff(NamedTuple):
    scale: str  # `probability` or `score`
    value: float


def cutoff_at(audited: Played, threshold_shift: float) -> Cutoff | None:
    """The least that is accepted at this shift; None where the rule has no scale that the user knows."""
    p, people = audited.result.parameters, audited.result.model.history.latest.people
    rule: Any = audited.published.shifted(threshold_shift - p.threshold_shift)
    if isinstance(rule, LinearRule):
        if p.anticipates:
            return None
        if p.weights is not None:
            return Cutoff("score", rule.scorecard(people.source.schema)[1])
        learner = p.named_learner
        if learner is None or not (learner.linear and learner.has_probabilities):
            return None
        raised_by = threshold_shift * rule.steepness.item()
        return Cutoff("probability", float(logistic(logit(p.cutoff) + raised_by)))
    classifier = getattr(getattr(rule, "model", rule), "classifier", None)
    if classifier is None:
        return None
    start = people.arrivals.start
    scores, accepted = classifier.score(Cases.of(people, start)), rule.accepts(people, start)[0]
    if accepted.all() or not accepted.any():
        return None
    between = float(scores[accepted].min() + scores[~accepted].max()) / 2
    return Cutoff("probability" if classifier.has_probabilities else "score", between)
