"""What a finished round meant for each person."""

import numpy as np

from gameable.agents.crowd import Crowd
from gameable.agents.individuals import BehavioralPerceiver
from gameable.agents.member import Member
from gameable.core.arrays import Array, in_any_cell
from gameable.core.cohorts import Sheet
from gameable.core.metrics import Facts
from gameable.core.regions import regions

NO_REGION = -1


def facts_of(crowd: Crowd) -> Facts:
    people, institution = crowd.people, crowd.institution
    burden = _burden(crowd)
    shut_out = np.isinf(burden)
    return Facts(
        accepted_before=crowd.accepted_before,
        qualified_before=crowd.before.qualified,
        accepted=crowd.accepted,
        qualified=people.qualified,
        improves=crowd.improved > 0,
        fakes=crowd.faked > 0,
        caught=crowd.caught,
        gamed=crowd.accepted & ~institution.decisions(people, people.real),
        payoff=crowd.by_sector(_payoff),
        burden=np.where(shut_out, 0.0, burden),
        shut_out=shut_out,
    )


def paid(member: Member) -> Array:
    """The effort of the latest move, and the penalty if it was caught."""
    crowd, mine = member.crowd, member.index.values
    effort = member.costs.effort(mine(crowd.improved), mine(crowd.faked))
    return effort + member.costs.penalty * mine(crowd.caught) if crowd.parameters.enforce else effort


def regions_of(crowd: Crowd) -> Array:
    """Each perceiver's region at the start of the round, leaving noise aside. The rule must be linear."""
    schema, parts = crowd.people.source.schema, []
    for actor in crowd.actors:
        region: Array = NO_REGION
        if isinstance(actor, BehavioralPerceiver):
            truth, position = actor.told, actor.position_in(crowd.before)
            biased = truth._replace(weights=actor.believed(truth.weights))
            region = regions(truth, biased, actor.costs, position, schema, actor.setting("margin"))
        parts.append((actor.index, region))
    return Sheet.of(parts, crowd.shape, int)


def _payoff(member: Member) -> Array:
    return member.costs.benefit * member.accepted - paid(member)


def _burden(crowd: Crowd) -> Array:
    """The least effort from a qualified person's real features to the true boundary; inf if none will do."""
    before = crowd.before
    accepted = crowd.accepted_before if before.honest else crowd.institution.decisions(before, before.real)
    needed = before.qualified & ~accepted
    boundary = crowd.institution.rule.boundary(before, needed)

    def least_effort(sector: Member) -> Array:
        truth, position = sector.part_of(boundary), sector.position_in(before)
        costs = sector.costs.effort_only()
        gap = truth.shortfall(position.real) * sector.index.values(needed)
        improved, faked = (costs.norm.length(part) for part in truth.way_in(gap, costs, position))
        return np.where((gap > 0) & (improved + faked == 0), np.inf, costs.effort(improved, faked))

    return crowd.by_sector(least_effort, among=in_any_cell(needed))
