"""Each person's share of a run's totals, from which an audit's intervals are made.

People and their luck are drawn independently, so the spread between people covers both the sampling of
applicants and the noise of a run. Runs with the same people and seeds are compared by subtracting ledgers.
"""

from collections.abc import Iterator
from dataclasses import fields, replace
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.run import Run
from gameable.core.arrays import Column
from gameable.core.logistic import logistic, logit
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.metrics import Metrics, PersonOutcomes, tally
from gameable.core.rounds.payoffs import utility
from gameable.core.rounds.record import Round
from gameable.core.rules.card.rule import card_behind
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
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
    first: Decision  # of round 1


def play(setup: Setup, seed: int) -> Played:
    """A run in which "before" is the first round's first decision, and payoffs are means over the rounds."""
    model = StrategicModel(setup, rng=seed)
    model.step()
    start = model.institution.learned, model.institution.rule, model.history.latest.first
    return Played(Run(model), _ledger(_rounds(model)), *start)


def what_if(setup: Setup, seed: int) -> pd.DataFrame:
    """The ledger of `play` alone, without the cost of a history and the social burden."""
    if not setup.mix.built_in:  # a user's agent may look at anything in its model
        return play(setup, seed).ledger
    model = _Bare(setup, seed)
    model.step()
    ledger = _ledger(_rounds(model))
    vars(model.crowd).clear()  # a model is full of cycles, so its arrays would wait for the collector
    del model.history
    return ledger


class _Bare(StrategicModel):
    def __init__(self, setup: Setup, seed: int) -> None:
        self.seed = seed
        self._populate(setup, (seed,))
        self.history: Any = SimpleNamespace()
        self.datacollector: Any = SimpleNamespace(collect=lambda model: None)

    def _keep(self, record: Round) -> None:
        self.history.latest = record


def _rounds(model: StrategicModel) -> Iterator[Round]:
    """The round just played, and those that are left."""
    yield model.history.latest
    while model.running:
        model.step()
        yield model.history.latest


def _ledger(rounds: Iterator[Round]) -> pd.DataFrame:
    record = next(rounds)
    first = last = PersonOutcomes.of(record, with_burden=False)
    payoff, effort = first.payoff, record.payoffs.cost
    for record in rounds:
        payoff, effort = payoff + record.payoffs.person, effort + record.payoffs.cost
    if record.number > 1:
        last = PersonOutcomes.of(record, with_burden=False)
    people, arrivals = record.people, record.people.arrivals
    outcomes = replace(
        last,
        accepted_before=first.accepted_before,
        qualified_before=first.qualified_before,
        improves=(people.real != arrivals.start).any(axis=-1),
        fakes=people.faking,
        amount_before=first.amount_before,
        checks_cost_before=first.checks_cost_before,
        payoff=payoff / record.number,
    )
    columns = _tallied(outcomes, record.parameters, arrivals.qualified[0]) | {
        "passed": record.final.passed[0],  # only these are checked
        "effort": effort[0] / record.number,
        "held_out": 0 if record.held_out is None else record.held_out[0],
        "group": 0 if arrivals.group is None else arrivals.group[0],
    }
    cells = np.array(np.broadcast_arrays(*columns.values()), dtype=float)
    return pd.DataFrame(cells.T, columns=list(columns), copy=False)


def _tallied(outcomes: PersonOutcomes, parameters: Parameters, arrived_qualified: Column) -> Metrics:
    # Each person is tallied as a run of their own.
    shape = 1, len(arrived_qualified)
    columns = (getattr(outcomes, field.name) for field in fields(PersonOutcomes))
    turned: list[Any] = [None if each is None else np.broadcast_to(each, shape).T for each in columns]
    alone = PersonOutcomes(*turned)
    own = {name: each for name, each in tally(alone, parameters).items() if name not in _NOT_SUMS}
    accepted = own["tp"] + own["fp"]
    asked_before, asked = (
        1 if each is None else each[0] for each in (outcomes.amount_before, outcomes.amount)
    )
    lent, rejected_before = accepted * asked, own["tn_before"] + own["fn_before"]
    return own | {
        "accepted_before": own["tp_before"] + own["fp_before"],
        "accepted": accepted,
        "loss_before": -utility(0, own["fp_before"] * asked_before, parameters),
        "loss": -utility(0, own["fp"] * asked, parameters),
        "honest": rejected_before * (accepted - own["gamed"]),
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
    scale: str  # `probability`, `score` or `points`
    value: float


def cutoff_at(audited: Played, threshold_shift: float) -> Cutoff | None:
    """The least that is accepted at this shift; None where the rule has no scale that the user knows."""
    p, people = audited.result.parameters, audited.result.model.history.latest.people
    rule: Any = audited.published.shifted(threshold_shift - p.threshold_shift)
    if (card := card_behind(rule)) is not None:
        if p.threshold is None:  # a fitted model's card, which adds up log odds
            return Cutoff("probability", float(logistic(np.asarray(card.threshold))))
        return Cutoff("points", card.own_threshold)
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
