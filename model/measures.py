"""A round's metrics: over everyone, over the held-out people and by group."""

from typing import NamedTuple

from gameable.agents.accounts import facts_of
from gameable.agents.crowd import Crowd
from gameable.core.metrics import (
    GAP_METRICS,
    HOLDOUT_METRICS,
    METRICS,
    Facts,
    Metrics,
    gaps,
    holdout_tally,
    rates,
    tally,
)
from gameable.model.setup import Setup


class Measures(NamedTuple):
    facts: Facts
    overall: Metrics
    groups: list[Metrics]  # in the order of the source's `groups`


def metric_names(setup: Setup) -> list[str]:
    """The metrics that this scenario reports, in order."""
    holdout = HOLDOUT_METRICS if setup.parameters.holdout else ()
    return [*METRICS, *holdout, *(GAP_METRICS if setup.source.groups else ())]


def measure(crowd: Crowd) -> Measures:
    facts, parameters, people = facts_of(crowd), crowd.parameters, crowd.people
    overall = tally(facts, parameters)
    if (held_out := crowd.institution.held_out(crowd)) is not None:
        overall |= holdout_tally(facts, parameters, held_out)
    tallies = (
        tally(facts, parameters, people.arrivals.group == code) for code in range(len(people.source.groups))
    )
    groups = [{**rates(each), **each} for each in tallies]
    return Measures(facts, overall | gaps(groups) if groups else overall, groups)
