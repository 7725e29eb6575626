"""The best response in whole steps: a beam search that settles one integer feature at a time.

A node is one person's move with the coarsest features settled and the rest solved as if continuous. Its
loss bounds every move below it, and rounding it up gives a valid move. Fine features are seldom settled
one by one, because rounding them up is already within `GOOD_ENOUGH` of the bound.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Vector, dot, per_feature, ratio
from gameable.core.moves.costs import TIE, Costs
from gameable.core.moves.move import Move
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import Manhattan
from gameable.core.solvers.continuous import (
    GAP_ERROR,
    ROUGH,
    Problem,
    Segment,
    Solution,
    best_split,
    best_within_bounds,
    loss_within_budget,
)
from gameable.core.solvers.exchange import by_exchanges

GOOD_ENOUGH = 0.005
_FEW_STEPS = 4.5
COARSE, _MOST_FOR_A_TREE = 0.005, 20  # a step's length, and a number of such features


class _Beam(NamedTuple):
    """The size of a search. It is per person, so that nobody's result depends on the others."""

    width: int  # nodes kept after each feature
    tried: int  # nodes solved for each feature, at most
    first: int  # of those, the ones solved before the others are screened against them
    reach: int  # whole numbers tried on each side of a continuous amount


# A quick dive finds a good move, which lets the wide search discard most of its nodes unsolved.
_BEAMS = (_Beam(width=1, tried=4, first=4, reach=1), _Beam(width=24, tried=200, first=32, reach=3))
_SHORT_MOVES = _Beam(width=8, tried=48, first=16, reach=2)


def best_in_whole_steps(problem: Problem) -> Solution:
    """The best move found for each row. One that is not worth making may be missed."""
    space = problem.space
    coarse = space.movable & (space.step > COARSE)
    # Under the Manhattan norm a move is on few features anyway.
    many = coarse.sum() > _MOST_FOR_A_TREE and not isinstance(problem.costs.norm, Manhattan)
    if many:
        return _by_exchanges(problem, coarse)
    return _by_beams(problem, Solution.none(*problem.weights.shape), np.arange(len(problem.gap)), _BEAMS)


def _by_exchanges(problem: Problem, coarse: Vector) -> Solution:
    best = Solution.none(*problem.weights.shape)
    start = best_within_bounds(problem, ROUGH)
    people = np.flatnonzero(start.loss < problem.costs.benefit)
    part = problem.take(people)
    found = by_exchanges(part, start.take(people), coarse)
    closed = np.flatnonzero(np.isfinite(found.loss))
    people, part, found = people[closed], part.take(closed), found.take(closed)
    _round_up(people, found, problem, best)
    if (fine := problem.space.movable & ~coarse).any():
        # With the coarse features settled, the others need not go in steps.
        settled = Move(found.improve * coarse, found.fake * coarse)
        improved, faked = part.space.lengths(settled, part.costs)
        rest = np.maximum(part.gap - dot(part.weights, settled.improve + settled.fake), 0.0)
        others = best_within_bounds(replace(part.only(fine), gap=rest, improved=improved, faked=faked))
        whole = Solution(settled.improve + others.improve, settled.fake + others.fake, others.loss)
        _round_up(people, whole, problem, best)
    # One step is much of a short move, and there the tree is small.
    steps = ratio((best.improve + best.fake)[people] * coarse, problem.space.step, 0.0).sum(axis=-1)
    return _by_beams(problem, best, people[steps <= _FEW_STEPS], (_SHORT_MOVES,))


def _by_beams(problem: Problem, best: Solution, people: Column, beams: tuple[_Beam, ...]) -> Solution:
    """`best`, improved for these `people`."""
    for beam in beams:
        if not people.size:
            break
        part = problem.take(people)
        part = _without_dear_steps(part, _loss_to_beat(best.loss[people], part.costs))
        found = best.take(people)
        root = best_within_bounds(part, ROUGH)
        _search(part, root, found, beam)
        best.put(people, found)
        people = people[root.loss < _loss_to_beat(found.loss, part.costs)]
    return best


def _loss_to_beat(best_loss: Column, costs: Costs) -> Column:
    return np.minimum(best_loss / (1 + GOOD_ENOUGH), costs.benefit)


def _without_dear_steps(problem: Problem, to_beat: Column) -> Problem:
    """Closes the features on which a single step already loses too much, which tightens every bound."""
    space, costs = problem.space, problem.costs.select(per_feature)
    nothing = np.zeros(space.step.shape)
    by_improving = space.improvable & (loss_within_budget(space.step, nothing, costs) < per_feature(to_beat))
    by_faking = space.fakeable & (
        loss_within_budget(nothing, space.scaled(space.step), costs) < per_feature(to_beat)
    )
    return problem.only(by_improving | by_faking)


def _search(problem: Problem, root: Solution, best: Solution, beam: _Beam) -> None:
    """Updates `best` wherever a better move is found."""
    step = problem.space.step
    people, nodes = np.arange(len(problem.gap)), root
    settled = np.zeros(len(step), dtype=bool)
    _round_up(people, nodes, problem, best)
    for feature in np.argsort(-step, kind="stable")[: np.count_nonzero(step)]:
        promising = np.flatnonzero(nodes.loss < _loss_to_beat(best.loss, problem.costs)[people])
        kept = promising[_least_per_person(people[promising], nodes.loss[promising], beam.width)]
        if not kept.size:
            return
        can_move = problem.room[people[kept], feature] > 0
        parents, waiting = kept[can_move], kept[~can_move]
        settled[feature] = True
        if parents.size:
            owners, children = _branch(
                people[parents], nodes.take(parents), feature, settled, problem, best, beam
            )
            _round_up(owners, children, problem, best)
            people = np.concatenate([people[waiting], owners])
            nodes = nodes.take(waiting).joined(children)


def _least_per_person(people: Column, loss: Column, count: int) -> Column:
    """The positions of each person's `count` least losses. Of equal ones, the earlier comes first."""
    order = np.lexsort((loss, people))
    in_order = people[order]
    is_early = np.ones(len(order), dtype=bool)
    is_early[count:] = in_order[count:] != in_order[:-count]
    return order[is_early]


def rounded_up(move: Move, step: Vector) -> Move:
    """A move in whole steps that goes at least as far on each feature. Its parts must not be negative."""
    total = in_whole_steps(move.total, step, lambda steps: np.ceil(steps * (1 - GAP_ERROR)))
    fake = np.where(move.improve > 0, in_whole_steps(move.fake, step, np.rint), total)
    return Move(np.where(step > 0, in_whole_steps(total - fake, step, np.rint), move.improve), fake)


def _round_up(people: Column, nodes: Solution, problem: Problem, best: Solution) -> None:
    """Rounds each node to a valid move, and keeps in `best` those that beat it."""
    hopeful = np.flatnonzero(nodes.loss < best.loss[people])
    people, nodes = people[hopeful], nodes.take(hopeful)
    space, costs = problem.space, problem.costs.select(lambda term: term[people])
    improve, fake = rounded_up(Move(nodes.improve, nodes.fake), space.step)
    loss = loss_within_budget(*space.lengths(Move(improve, fake), costs), costs)
    better = np.flatnonzero(loss * (1 + TIE) < best.loss[people])
    better = better[_least_per_person(people[better], loss[better], 1)]
    best.put(people[better], Solution(improve[better], fake[better], loss[better]))


def _branch(
    people: Column,
    parents: Solution,
    feature: int,
    settled: Vector,
    problem: Problem,
    best: Solution,
    beam: _Beam,
) -> tuple[Column, Solution]:
    """The nodes that follow from settling `feature`, and whose they are. `settled` includes it."""
    norm, step = problem.costs.norm, problem.space.step[feature]
    earlier = settled & (np.arange(len(settled)) != feature)
    improve, fake = parents.improve * earlier, parents.fake * earlier
    weight, slack = problem.weights[people, feature], problem.slack[people]
    gap = problem.gap[people] - dot(problem.weights[people], improve + fake)
    later = problem.only(~settled)

    # Enough steps to leave a gap that the later features can close, and no more than close it alone.
    fewest = np.ceil((gap - slack - dot(later.weights, later.room)[people]) / (weight * step))
    most = np.minimum(np.ceil((gap - slack) / (weight * step)), np.rint(problem.room[people, feature] / step))
    parent, improve_steps, fake_steps = _step_counts(
        parents.improve[:, feature] / step,
        parents.fake[:, feature] / step,
        fewest,
        np.maximum(most, 0),
        (problem.space.improvable[feature], problem.space.fakeable[feature]),
        beam.reach,
    )
    owners, moved = people[parent], (improve_steps + fake_steps) * step
    improved = norm.joined(norm.length(improve)[parent], improve_steps * step)
    scale = problem.space.scaled(np.ones(len(settled)))
    faked_before = problem.space.lengths(
        Move(improve, fake), problem.costs.select(lambda term: term[people])
    )[1]
    faked = norm.joined(faked_before[parent], fake_steps * step * scale[feature])
    rest = gap[parent] - weight[parent] * moved
    rest = np.where(rest > slack[parent], rest, 0.0)

    # A cheap bound: the two lengths sum to at least that of the shortest whole move without bounds.
    least = np.minimum(scale, 1.0)
    shortest_rest = ratio(rest, norm.steepest(later.weights / least)[1][owners], 0.0)
    shortest = norm.joined(
        norm.joined(norm.length((improve + fake) * least)[parent], moved * least[feature]), shortest_rest
    )
    costs = problem.costs.select(lambda term: term[owners])
    segment = Segment(faked, np.maximum(shortest - improved, faked), improved, 1.0)
    bound = loss_within_budget(*best_split(segment, costs), costs)
    tried = np.flatnonzero(bound < _loss_to_beat(best.loss[owners], costs))
    tried = tried[_least_per_person(owners[tried], bound[tried], beam.tried)]

    def solved(nodes: Column) -> Solution:
        remainder = replace(
            later.take(owners[nodes]), gap=rest[nodes], improved=improved[nodes], faked=faked[nodes]
        )
        return best_within_bounds(remainder, ROUGH)

    tried, children = _solved_while_hopeful(tried, owners, bound, solved, beam)
    for part, before, steps in (
        (children.improve, improve, improve_steps),
        (children.fake, fake, fake_steps),
    ):
        part += before[parent[tried]]
        part[:, feature] = steps[tried] * step
    return owners[tried], children


def _solved_while_hopeful(
    nodes: Column, owners: Column, bound: Column, solved: Callable[[Column], Solution], beam: _Beam
) -> tuple[Column, Solution]:
    """The `nodes` that could earn a place in the beam, and their plans."""
    is_first = np.zeros(len(nodes), dtype=bool)
    is_first[_least_per_person(owners[nodes], bound[nodes], beam.first)] = True
    first, others = nodes[is_first], nodes[~is_first]
    plans = solved(first)
    if not others.size:
        return first, plans
    kept = _least_per_person(owners[first], plans.loss, beam.width)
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
