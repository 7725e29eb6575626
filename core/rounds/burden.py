"""The social burden: the least effort from a qualified person's real features to being accepted."""

from dataclasses import replace

import numpy as np

from gameable.core.arrays import Gathered, Index, PerFeature, PerPerson, in_any_cell
from gameable.core.moves.costs import Costs, CostsByPerson
from gameable.core.moves.move import Move
from gameable.core.norms import L2
from gameable.core.rounds.decisions import Decision
from gameable.core.rounds.disclosure import Message, whole_truth

_DOUBLINGS, _HALVINGS = 12, 24


def burden(first: Decision, costs: CostsByPerson) -> PerPerson:
    """Infinite for someone whom no effort gets in."""
    decision, people, needed = first, first.people, first.people.qualified & ~first.on_merit
    if first.departs and needed.any() and (first.on_merit != first.rule.accepts(people, people.real)).any():
        decision, searched = _as_really_decided(first, needed, costs)
        if searched is not None:
            return searched
    truth, knocked_out = whole_truth(decision.rule, people, needed), people.knocked_out(people.real)

    def least_effort(index: Index, own: Costs) -> PerPerson:
        gap = truth.account.part(index).shortfall(index.vectors(people.real))
        short = index.values(needed) & ((gap > 0) | index.values(knocked_out))
        return np.where(short, _way_in(truth, decision, index, own, gap, short)[1], 0.0)

    return costs.each(least_effort, among=in_any_cell(needed))


def _way_in(
    truth: Message, decision: Decision, index: Index, costs: Costs, gap: PerPerson, among: PerPerson
) -> tuple[Move, PerPerson]:
    """The cheapest move that gains `gap`, and its effort."""
    position, costs = truth.position(decision.people, index), costs.effort_only()
    if not position.space.by_length_alone:
        position = position._replace(space=position.space.without_checks())  # only effort counts
    move = truth.account.part(index).best_move(gap, costs, position, among)
    return move, np.where(move.moves, position.effort(move, costs), np.inf)


def _as_really_decided(
    decision: Decision, needed: PerPerson, costs: CostsByPerson
) -> tuple[Decision, PerPerson | None]:
    """Where a user's verdicts are not the rule's, the burden is found by asking them along the rule's way in.

    That is sound only if a person's verdict follows from their own report. If it rests on the others', the
    rule is moved to the lowest score that was accepted; if on chance, the rule stands.
    """
    people, rule, verdicts = decision.people, decision.rule, decision.on_merit
    if not np.array_equal(decision.judge(people, people.real), verdicts):
        return decision, None
    truth = Message(rule.explain(people))

    def tried(gap: PerPerson) -> tuple[PerPerson, PerPerson]:
        ways = [
            (index, *_way_in(truth, decision, index, own, index.values(gap), index.values(needed)))
            for index, own in costs.parts()
        ]
        total: PerFeature = Gathered.from_parts(
            ((index, move.total) for index, move, _ in ways), people.real.shape
        )
        moved = replace(people.without_fakes(np.ones_like(needed)), fake=total)
        efforts = Gathered.from_parts(((index, effort) for index, _, effort in ways), gap.shape)
        return decision.judge(moved, moved.reported), efforts

    low = np.zeros(needed.shape)
    high = needed * L2.length(truth.account.weights * people.source.schema.magnitude) / 16
    least = np.where(needed, np.inf, 0.0)
    for attempt in range(_DOUBLINGS + _HALVINGS):
        growing = attempt < _DOUBLINGS
        gap = high if growing else (low + high) / 2
        accepted, effort = tried(gap)
        if (accepted != verdicts)[~needed].any():
            if verdicts.any():
                rule = rule.raised(rule.score_of(people, people.real)[verdicts].min())
            return replace(decision, rule=rule), None
        least = np.where(needed & accepted, np.minimum(least, effort), least)
        short = ~accepted & np.isfinite(effort)
        low, high = np.where(short, gap, low), np.where(short, 2 * high if growing else high, gap)
    return decision, least
