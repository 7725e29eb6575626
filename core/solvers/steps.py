"""The best response in whole steps: a beam search that settles one integer feature at a time.

A node is one person's move with the coarsest features settled and the rest solved as if continuous. Its
loss bounds every move below it, and rounding it up gives a valid move. Fine features are seldom settled
one by one, because rounding them up is already within `GOOD_ENOUGH` of the bound.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Vector, dot, per_feature, ratio
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import L1
from gameable.core.solvers.continuous import ROUGH, Problem, Solution, best_within_bounds
from gameable.core.solvers.exchange import by_exchanges
from gameable.core.solvers.free import Segment, best_split, loss_within_budget
from gameable.core.solvers.movers import GAP_ERROR, least_per_row

GOOD_ENOUGH = 0.005  # a loss within this share of the least will do
COARSE = 0.005  # the length of a step beyond which rounding is seldom good enough
_MOST_FOR_A_TREE = 20  # coarse features
_FEW_STEPS = 4.5  # in a short move


class _Beam(NamedTuple):
    """The size of a search. It is per person, so that nobody's result depends on the others."""

    width: int  # nodes kept after each feature
    tried: int  # nodes solved for each feature, at most
    first: int  # of those, the ones solved before the others are screened against them
    reach: int  # whole numbers tried on each side of a continuous amount


# A quick dive finds a good move, which lets the wide search discard most of its nodes unsolved.
_BEAMS = [_Beam(width=1, tried=4, first=4, reach=1), _Beam(width=24, tried=200, first=32, reach=3)]
_SHORT_MOVES = [_Beam(width=8, tried=48, first=16, reach=2)]


def best_plan(problem: Problem) -> Solution:
    """Each row's move of least loss. In whole steps, one that is not worth making may be missed."""
    plan = Solution.none(*problem.weights.shape)
    has_steps = np.asarray(problem.weights[:, problem.space.step > 0].any(axis=-1))
    for solve, chosen in ((_in_whole_steps, has_steps), (best_within_bounds, ~has_steps)):
        if chosen.any():
            plan.put(chosen, solve(problem.take(chosen)))
    return plan


def rounded_up(move: Move, step: Vector) -> Move:
    """A move in whole steps that goes at least as far on each feature. Its parts must not be negative."""
    total = in_whole_steps(move.total, step, lambda steps: np.ceil(steps * (1 - GAP_ERROR)))
    fake = np.where(move.improve > 0, in_whole_steps(move.fake, step, np.rint), total)
    return Move(np.where(step > 0, in_whole_steps(total - fake, step, np.rint), move.improve), fake)


def _in_whole_steps(problem: Problem) -> Solution:
    best = Solution.none(*problem.weights.shape)
    coarse = problem.space.movable & (problem.space.step > COARSE)
    # Under the Manhattan norm a move is on few features anyway.
    if coarse.sum() <= _MOST_FOR_A_TREE or problem.costs.norm is L1:
        people, beams = np.arange(len(problem.gap)), _BEAMS
    else:
        people, beams = _by_exchanges(problem, coarse, best), _SHORT_MOVES
    for beam in beams:
        if not people.size:
            break
        part, found = problem.take(people), best.take(people)
        part = _without_dear_steps(part, _loss_to_beat(found.loss, part.costs))
        root = best_within_bounds(part, ROUGH)
        _search(part, root, found, beam)
        best.put(people, found)
        people = people[root.loss < _loss_to_beat(found.loss, part.costs)]
    return best


def _by_exchanges(problem: Problem, coarse: Vector, best: Solution) -> Column:
    """Fills in `best`, and says whose move is so short that one step matters and the tree is small."""
    start = best_within_bounds(problem, ROUGH)
    people = np.flatnonzero(start.loss < problem.costs.benefit)
    found = by_exchanges(problem.take(people), start.take(people), coarse)
    closed = np.isfinite(found.loss)
    people, found = people[closed], found.take(closed)
    _round_up(people, found, problem, best)
    if (fine := problem.space.movable & ~coarse).any():
        # With the coarse features settled, the others need not go in steps.
        part, settled = problem.take(people), Move(found.improve * coarse, found.fake * coarse)
        improved, faked = part.space.lengths(settled, part.costs)
        rest = np.maximum(part.gap - dot(part.weights, settled.total), 0.0)
        others = best_within_bounds(part.only(fine)._replace(gap=rest, improved=improved, faked=faked))
        improve, fake = settled.plus(others.move)
        _round_up(people, Solution(improve, fake, others.loss), problem, best)
    return people[ratio(best.move.total[people] * coarse, problem.space.step, 0.0).sum(axis=-1) <= _FEW_STEPS]


def _loss_to_beat(best_loss: Column, costs: Costs) -> Column:
    return np.minimum(best_loss / (1 + GOOD_ENOUGH), costs.benefit)


def _without_dear_steps(problem: Problem, to_beat: Column) -> Problem:
    """Closes the features on which a single step already loses too much, which tightens every bound."""
    space, costs, to_beat = problem.space, problem.costs.select(per_feature), per_feature(to_beat)
    by_improving = loss_within_budget(space.step, 0 * space.step, costs) < to_beat
    by_faking = loss_within_budget(0 * space.step, space.scaled(space.step), costs) < to_beat
    return problem.only((space.improvable & by_improving) | (space.fakeable & by_faking))


def _search(problem: Problem, root: Solution, best: Solution, beam: _Beam) -> None:
    """Updates `best` wherever a better move is found."""
    step = problem.space.step
    people, nodes = np.arange(len(problem.gap)), root
    coarsest_first = np.argsort(-step, kind="stable")
    _round_up(people, nodes, problem, best)
    for count, feature in enumerate(coarsest_first[: np.count_nonzero(step)]):
        to_beat = _loss_to_beat(best.loss, problem.costs)
        promising = np.flatnonzero(nodes.loss < to_beat[people])
        kept = promising[least_per_row(people[promising], beam.width, nodes.loss[promising])]
        if not kept.size:
            return
        can_move = problem.room[people[kept], feature] > 0
        parents, waiting = kept[can_move], kept[~can_move]
        if parents.size:
            earlier = np.isin(np.arange(len(step)), coarsest_first[:count])
            owners, children = _branch(
                people[parents], nodes.take(parents), feature, earlier, problem, to_beat, beam
            )
            _round_up(owners, children, problem, best)
            people, nodes = np.concatenate([people[waiting], owners]), nodes.take(waiting).joined(children)


def _round_up(people: Column, nodes: Solution, problem: Problem, best: Solution) -> None:
    """Rounds each node to a valid move, and keeps in `best` those that beat it."""
    hopeful = np.flatnonzero(nodes.loss < best.loss[people])
    people, move = people[hopeful], rounded_up(nodes.take(hopeful).move, problem.space.step)
    costs = problem.costs.take(people)
    loss = loss_within_budget(*problem.space.lengths(move, costs), costs)
    better = np.flatnonzero(loss * (1 + TIE) < best.loss[people])
    better = better[least_per_row(people[better], 1, loss[better])]
    best.put(people[better], Solution(move.improve, move.fake, loss).take(better))


def _branch(
    people: Column,
    parents: Solution,
    feature: int,
    earlier: Vector,
    problem: Problem,
    to_beat: Column,
    beam: _Beam,
) -> tuple[Column, Solution]:
    """The nodes that follow from settling `feature` after the `earlier` ones, and whose they are."""
    space, norm, step = problem.space, problem.costs.norm, problem.space.step[feature]
    before = Move(parents.improve * earlier, parents.fake * earlier)
    weight, slack = problem.weights[people, feature], problem.slack[people]
    gap = problem.gap[people] - dot(problem.weights[people], before.total)
    later = problem.only(~earlier & (np.arange(len(earlier)) != feature))

    # Enough steps to leave a gap that the later features can close, and no more than close it alone.
    fewest = np.ceil((gap - slack - dot(later.weights, later.room)[people]) / (weight * step))
    most = np.minimum(np.ceil((gap - slack) / (weight * step)), np.rint(problem.room[people, feature] / step))
    improve, fake = (part[:, feature] / step for part in parents.move)
    kinds = space.improvable[feature], space.fakeable[feature]
    parent, improve_steps, fake_steps = _step_counts(improve, fake, fewest, most.clip(0), kinds, beam.reach)
    owners, moved = people[parent], (improve_steps + fake_steps) * step
    scale = space.scaled(np.ones(len(earlier)))
    improved, faked = space.lengths(before, problem.costs.take(people))
    improved = norm.joined(improved[parent], improve_steps * step)
    faked = norm.joined(faked[parent], fake_steps * step * scale[feature])
    rest = gap[parent] - weight[parent] * moved
    rest = np.where(rest > slack[parent], rest, 0.0)

    # A cheap bound: the two lengths sum to at least that of the shortest whole move without bounds.
    least = np.minimum(scale, 1.0)
    shortest = norm.joined(norm.length(before.total * least)[parent], moved * least[feature])
    shortest = norm.joined(shortest, ratio(rest, norm.steepest(later.weights / least)[1][owners], 0.0))
    costs = problem.costs.take(owners)
    segment = Segment(faked, np.maximum(shortest - improved, faked), improved, 1.0)
    bound = loss_within_budget(*best_split(segment, costs), costs)
    tried = np.flatnonzero(bound < to_beat[owners])
    tried = tried[least_per_row(owners[tried], beam.tried, bound[tried])]

    def solved(nodes: Column) -> Solution:
        left = later.take(owners[nodes])._replace(
            gap=rest[nodes], improved=improved[nodes], faked=faked[nodes]
        )
        return best_within_bounds(left, ROUGH)

    tried, children = _solved_while_hopeful(tried, owners, bound, solved, beam)
    for part, settled, steps in zip(children.move, before, (improve_steps, fake_steps), strict=True):
        part += settled[parent[tried]]
        part[:, feature] = steps[tried] * step
    return owners[tried], children


def _solved_while_hopeful(
    nodes: Column, owners: Column, bound: Column, solved: Callable[[Column], Solution], beam: _Beam
) -> tuple[Column, Solution]:
    """The `nodes` that could earn a place in the beam, and their plans."""
    is_first = np.zeros(len(nodes), dtype=bool)
    is_first[least_per_row(owners[nodes], beam.first, bound[nodes])] = True
    first, others = nodes[is_first], nodes[~is_first]
    plans = solved(first)
    if not others.size:
        return first, plans
    kept = least_per_row(owners[first], beam.width, plans.loss)
    worst_kept = np.zeros(owners.max() + 1)
    np.maximum.at(worst_kept, owners[first[kept]], plans.loss[kept])
    others = others[bound[others] * (1 + TIE) < worst_kept[owners[others]]]
    return np.concatenate([first, others]), plans.joined(solved(others))


def _step_counts(
    improve: Column, fake: Column, fewest: Column, most: Column, kinds: tuple[bool, bool], reach: int
) -> tuple[Column, Column, Column]:
    """Whole steps to try for continuous amounts of one feature: (which parent, improved, faked)."""
    offsets = np.arange(1 - reach, reach + 1)
    total = per_feature(np.floor(improve + fake)) + offsets
    nothing = np.zeros(total.shape)
    if all(kinds):
        # Around the continuous split, and with everything on one side, where the loss may dip again.
        near_improve = per_feature(np.floor(improve)) + np.repeat(offsets, len(offsets))
        near_fake = per_feature(np.floor(fake)) + np.tile(offsets, len(offsets))
        only_fake = np.where((near_improve[:, :1] > 0) | (total > near_fake[:, -1:]), total, -1)
        only_improve = np.where((near_fake[:, :1] > 0) | (total > near_improve[:, -1:]), total, -1)
        improves = np.hstack([nothing, near_improve, only_improve])
        fakes = np.hstack([only_fake, near_fake, nothing])
    else:
        # The other part may take over altogether, or this one may.
        alone = np.where(per_feature(most) > total[:, -1:], per_feature(most), -1)
        counts = np.hstack([np.where(total[:, :1] > 0, 0, -1), total, alone])
        improves, fakes = (np.where(allowed, counts, 0.0) for allowed in kinds)
    steps = improves + fakes
    valid = (improves >= 0) & (fakes >= 0) & (steps >= per_feature(fewest)) & (steps <= per_feature(most))
    return np.nonzero(valid)[0], improves[valid], fakes[valid]
