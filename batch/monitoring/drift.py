"""How the fakeable inputs have moved against the fixed ones, and how many acceptances that accounts for.

A lie that is not aimed at the cutoff makes no step there. It shows as a later table whose fakeable inputs are
better than those of earlier applicants with the same fixed inputs.
"""

from typing import Any

import numpy as np
import pandas as pd

from gameable.batch.intervals import UNKNOWN, ZERO, Estimate
from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.regression import (
    chance_of_later,
    drift_terms,
    fields_of,
    least_squares,
    moves_table,
    pooled,
)
from gameable.batch.monitoring.scores import Z
from gameable.core.people.schema import Schema

_COLUMNS = ["field", "level", "expected", "move", "move_low", "move_high", "stands_out"]
_MOST_ROWS = 50_000  # of each table


def find_drift(earlier: Scored, later: Scored, *, comparable: bool) -> tuple[Estimate, pd.DataFrame]:
    """The acceptances gained, which are negative if the fakeable inputs have become worse, and their moves.

    Each figure is doubly robust: a regression on the fixed inputs, on reweighted earlier rows.
    """
    applicants, schema = later.weight.sum(), earlier.people.source.schema
    fakeable, empty = _fakeable(schema), pd.DataFrame(columns=_COLUMNS)
    if comparable and not fakeable:
        return ZERO, empty
    if not (comparable and earlier.weight.any() and applicants):
        return UNKNOWN, empty
    earlier, later = earlier.sample(_MOST_ROWS), later.sample(_MOST_ROWS)
    is_later, weight = pooled(earlier, later)
    fixed = fields_of(earlier, later, (name for name in schema.inputs if name not in fakeable))
    terms = drift_terms(fixed, np.r_[earlier.score, later.score])
    chance = chance_of_later(terms, is_later, weight)
    new, old = weight * is_later, weight * ~is_later * chance / (1 - chance)
    new, old = new / new.sum(), old / old.sum()

    fields = list(fields_of(earlier, later, fakeable))
    figures = np.column_stack([np.r_[earlier.accepted, later.accepted], *(each.values for each in fields)])
    centred, rows = figures - old @ figures, old * len(earlier)
    residuals = centred - terms @ least_squares(terms, rows, rows[:, None] * centred)
    move = (new - old) @ residuals
    error = np.sqrt(new**2 @ (residuals - move) ** 2 + old**2 @ residuals**2)
    gained = Estimate(*(float(applicants * (move[0] + side * (Z * error[0]))) for side in (0, -1, 1)))
    return gained, moves_table(fields, move[1:], error[1:], expected=(new @ figures - move)[1:])[_COLUMNS]


def _fakeable(schema: Schema) -> list[Any]:
    """With whatever is computed from a fakeable input."""
    space, computed = schema.space, []
    if formulas := space.formulas:
        computed = [name for name in formulas.by_name if space.fakeable[list(formulas.ancestors(name))].any()]
    return [name for name in dict.fromkeys([*space.fakeable_inputs, *computed]) if name in schema.inputs]
