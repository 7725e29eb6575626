"""What a person believes about the rule. Each form of belief supplies its own best move."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from gameable.core.arrays import Column, Index, Matrix, PerFeature, PerPerson, Term, dot, per_feature
from gameable.core.errors import InputError
from gameable.core.moves.costs import Costs
from gameable.core.moves.move import Move
from gameable.core.moves.position import Position
from gameable.core.moves.space import ActionSpace, in_whole_steps
from gameable.core.norms import L2
from gameable.core.people.schema import Schema
from gameable.core.solvers.bins import Bins, best_bins
from gameable.core.solvers.causes import over_parents, through_causes
from gameable.core.solvers.choices import best_choice
from gameable.core.solvers.clearing import best_clear_move
from gameable.core.solvers.derived import through_formulas
from gameable.core.solvers.derived_bins import through_derived_bins
from gameable.core.solvers.linear import best_response, follow
from gameable.core.solvers.movers import Movers, Solver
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
        if self.bins is not None:
            return Card(self.bins)
        return Target(self.score) if self.directed else Hyperplane()

    def best_move(
        self, gap: PerPerson, costs: Costs, position: Position, among: PerPerson | np.bool_ = np.True_
    ) -> Move:
        """The best move that gains `gap` and passes any knock-outs, for those of `among` whom it pays."""
        return self.form.best_move(Movers(self.weights, gap, costs, position), among)


class Form(ABC):
    """A kind of disclosure, which supplies its own best move."""

    @abstractmethod
    def solver(self, costs: Costs, space: ActionSpace) -> Solver:
        """What closes a gap in the numeric features."""

    @abstractmethod
    def gain(self, movers: Movers, change: Matrix) -> Column:
        """The score that a change of the features is thought to gain."""

    def best_move(self, movers: Movers, among: PerPerson | np.bool_ = np.True_) -> Move:
        costs, space = movers.costs, movers.position.space
        solve = partial(_with_choices, self.solver(costs, space))
        if not space.knockouts:
            return solve(movers._replace(gap=movers.gap * among))
        split = partial(_with_choices, Target().solver(costs, space))
        return movers.in_rows(among, partial(best_clear_move, solve, split, self.gain))


def _with_choices(solve: Solver, movers: Movers) -> Move:
    """The honest only improve. The others may also make switches, and know which fields are checked."""
    weights, gap, costs, position = movers
    if costs.honest is None:
        no_choice = position.space.caught is None and position.offers is None
        return solve(movers) if no_choice else best_choice(solve, movers)
    anyone = replace(costs, honest=None)
    willing = _with_choices(solve, Movers(weights, np.where(costs.honest, 0.0, gap), anyone, position))
    truthful = position._replace(space=position.space.without_fakes(), offers=None)
    honest = solve(Movers(weights, np.where(costs.honest, gap, 0.0), anyone, truthful))
    return replace(willing, improve=willing.improve + honest.improve)


class Hyperplane(Form):
    """Weights."""

    def solver(self, costs: Costs, space: ActionSpace) -> Solver:
        solve = best_response if costs.own is None else partial(cheapest_by_own_cost, directed=False)
        if space.causes:
            return partial(through_causes, solve)
        return partial(through_formulas, solve) if space.formulas else solve

    def gain(self, movers: Movers, change: Matrix) -> Column:
        return dot(movers.weights, np.nan_to_num(movers.position.followed(change)))


@dataclass
class Target(Form):
    """A point to go to. The weights are the direction, and the gap is the distance."""

    score: Callable[[Matrix, Position], Column] | None = None

    def solver(self, costs: Costs, space: ActionSpace) -> Solver:
        solve = follow if costs.own is None else partial(cheapest_by_own_cost, directed=True)
        return partial(over_parents, solve, self._way_left) if space.causes else solve

    def gain(self, movers: Movers, change: Matrix) -> Column:
        """Nothing takes the place of going to the point that was shown."""
        return np.zeros(len(change))

    def _way_left(self, movers: Movers, change: Matrix) -> tuple[Matrix, Column]:
        """To the point that was shown. If that is accepted, what counts is to score at least as high."""
        direction, gap, _, at = movers
        shown = at.within_limits(in_whole_steps(direction * per_feature(gap), at.space.step, np.rint))
        way, length = L2.steepest(np.where((shown - change) * shown > 0, shown - change, 0.0))
        if self.score is None:
            return way, length
        twice = at.select(lambda each: np.vstack([each, each]))  # a call to a model is dear
        wanted, reached = np.split(self.score(np.vstack([shown, change]), twice), 2)
        left = np.where(reached >= wanted, 0.0, np.maximum(length, _ROUNDING * gap))
        return way, np.where(wanted < 0, length, left)


@dataclass
class Card(Form):
    """A points table."""

    bins: Bins

    def solver(self, costs: Costs, space: ActionSpace) -> Solver:
        if costs.own is not None or (costs.budget is not None and costs.budget_on == "score"):
            raise InputError(
                "A points table goes with neither a `cost` of your own nor a budget on the score."
            )
        solve = partial(through_derived_bins if space.formulas else best_bins, self.bins)
        return partial(over_parents, solve, self._points_left) if space.causes else solve

    def gain(self, movers: Movers, change: Matrix) -> Column:
        return np.nan_to_num(self.bins.gain(movers.weights, change, movers.position))

    def _points_left(self, movers: Movers, change: Matrix) -> tuple[Matrix, Column]:
        left = movers.gap - self.gain(movers, change)
        return movers.weights, np.where(left > self.bins.tolerance, left, 0.0)


def tolerance(belief: Belief, schema: Schema) -> PerPerson:
    """The shortfall in score that is rounding error."""
    return _ROUNDING * (np.abs(belief.threshold) + dot(np.abs(belief.weights), schema.magnitude))
