"""What a person believes about the rule. Each form of belief supplies its own best move."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Index, Matrix, PerFeature, PerPerson, Term, dot, per_feature
from gameable.core.errors import InputError
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import in_whole_steps
from gameable.core.norms import L2
from gameable.core.people.schema import Schema
from gameable.core.solvers.bins import Bins, best_bins
from gameable.core.solvers.causes import over_parents, through_causes
from gameable.core.solvers.choices import Solver, best_choice
from gameable.core.solvers.clearing import best_clear_move
from gameable.core.solvers.derived import through_formulas
from gameable.core.solvers.linear import best_response, follow
from gameable.core.solvers.own_cost import cheapest_by_own_cost

# People aim exactly at the boundary, so a score this share of its own size short of it still passes.
_ROUNDING = 1e-10


class Belief(NamedTuple):
    """The view that one is accepted when weights·features reaches a threshold, in model coordinates.

    Attributes
    ----------
    weights : ndarray of shape (..., features)
        The score that a unit of each feature is thought to bring.
    threshold : float or ndarray of shape (...)
        The score that is thought to be needed.
    directed : bool, default False
        Whether it comes from a counterfactual: the weights are then a unit vector, and the only way in.
    bins : optional
        Under a points table, its bins. The weights then say what its points are thought to be worth.
    score : callable, optional
        With a counterfactual, where features follow others: the model's score after a change of the report.
    """

    weights: PerFeature
    threshold: PerPerson
    directed: bool = False
    bins: Bins | None = None
    score: Callable[[Matrix, Position], Column] | None = None

    def shortfall(self, features: PerFeature) -> PerPerson:
        """The score that is lacking.

        Parameters
        ----------
        features : ndarray of shape (..., features)
            In model coordinates, such as an agent's `real` or `reported`.

        Returns
        -------
        float or ndarray of shape (...)
            The threshold less the score. It is negative beyond the boundary.
        """
        return self.threshold - dot(self.weights, features)

    def raised(self, distance: Term) -> "Belief":
        """The same belief with its boundary moved outwards.

        Parameters
        ----------
        distance : float or ndarray of shape (...)
            Euclidean, in model coordinates. A negative one moves the boundary inwards.

        Returns
        -------
        Belief
            With the same weights and a new threshold.
        """
        return self._replace(threshold=self.threshold + distance * L2.length(self.weights))

    def part(self, index: Index) -> "Belief":
        """The belief of some people, out of one that covers everyone."""
        return self._replace(weights=index.vectors(self.weights), threshold=index.values(self.threshold))

    @property
    def form(self) -> "Form":
        """What has been disclosed: a points table, a point to go to, or weights."""
        return CARD if self.bins is not None else TARGET if self.directed else HYPERPLANE

    def best_move(
        self, gap: PerPerson, costs: Costs, position: Position, among: PerPerson | np.bool_ = np.True_
    ) -> Move:
        """The best move that gains `gap` and passes any knock-outs, for those of `among` whom it pays."""
        solve = partial(best_choice, self.form.solver(self, costs, position.space.causes is not None))
        if not position.space.knockouts:
            return solve(self.weights, gap * among, costs, position)
        solvers = solve, partial(best_choice, TARGET.solver(self, costs, False))
        return best_clear_move(
            solvers, partial(self.form.gain, self), self.weights, gap, costs, position, among
        )


class Form(NamedTuple):
    """A kind of disclosure: the solver that closes a gap under it, and what a change is thought to gain."""

    solver: Callable[[Belief, Costs, bool], Solver]  # also of whether features follow others
    gain: Callable[[Belief, Matrix, Matrix, Position], Column]  # of the weights, the change and the position


def _by_weights(belief: Belief, costs: Costs, causal: bool) -> Solver:
    solve = best_response if costs.own is None else partial(cheapest_by_own_cost, directed=False)
    return partial(through_causes if causal else through_formulas, solve)


def _to_the_target(belief: Belief, costs: Costs, causal: bool) -> Solver:
    solve = follow if costs.own is None else partial(cheapest_by_own_cost, directed=True)
    return partial(over_parents, solve, partial(_way_left, belief)) if causal else solve


def _by_bins(belief: Belief, costs: Costs, causal: bool) -> Solver:
    assert belief.bins is not None
    if costs.own is not None or (costs.budget is not None and costs.budget_on == "score"):
        raise InputError("A points table goes with neither a `cost` of your own nor a budget on the score.")
    solve = partial(best_bins, belief.bins)
    return partial(over_parents, solve, partial(_points_left, belief)) if causal else solve


def _way_left(
    belief: Belief, direction: Matrix, gap: Column, change: Matrix, position: Position
) -> tuple[Matrix, Column]:
    """To the point that was shown. If that is accepted, what counts is to score at least as high."""
    shown = position.within_limits(in_whole_steps(direction * per_feature(gap), position.space.step, np.rint))
    way, length = L2.steepest(np.where((shown - change) * shown > 0, shown - change, 0.0))
    if belief.score is None:
        return way, length
    twice = position.select(lambda each: np.vstack([each, each]))  # a call to a model is dear
    wanted, reached = np.split(belief.score(np.vstack([shown, change]), twice), 2)
    as_high = reached >= wanted
    return way, np.where(wanted < 0, length, np.where(as_high, 0.0, np.maximum(length, _ROUNDING * gap)))


def _points_left(
    belief: Belief, weights: Matrix, gap: Column, change: Matrix, position: Position
) -> tuple[Matrix, Column]:
    assert belief.bins is not None
    left = gap - _gain_in_points(belief, weights, change, position)
    return weights, np.where(left > belief.bins.tolerance, left, 0.0)


def _gain_by_weights(belief: Belief, weights: Matrix, change: Matrix, position: Position) -> Column:
    return dot(weights, np.nan_to_num(position.followed(change)))


def _no_gain(belief: Belief, weights: Matrix, change: Matrix, position: Position) -> Column:
    """Nothing takes the place of going to the point that was shown."""
    return np.zeros(len(change))


def _gain_in_points(belief: Belief, weights: Matrix, change: Matrix, position: Position) -> Column:
    bins, real = belief.bins, position.real
    assert bins is not None
    return dot(bins.worth(weights), bins.points_at(real + change) - bins.points_at(real))


HYPERPLANE = Form(_by_weights, _gain_by_weights)
TARGET = Form(_to_the_target, _no_gain)
CARD = Form(_by_bins, _gain_in_points)


def tolerance(belief: Belief, schema: Schema) -> PerPerson:
    """The shortfall in score that is rounding error."""
    return _ROUNDING * (np.abs(belief.threshold) + dot(np.abs(belief.weights), schema.magnitude))
