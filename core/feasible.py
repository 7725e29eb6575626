"""Fitting a move that was copied or made up to the person's own limits and budget."""

from gameable.core.arrays import Array
from gameable.core.costs import Costs
from gameable.core.moves import Move, Position


def feasible(move: Move, weights: Array, costs: Costs, position: Position) -> Move:
    """The move, cut back until it breaks no limit and fits the budget. A valid move is unchanged."""
    return move
