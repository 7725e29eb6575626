"""How the fakeable inputs have moved against the fixed ones, and how many acceptances that accounts for.

A lie that is not aimed at the cutoff makes no step there. It shows as a later table whose fakeable inputs are
better than those of earlier applicants with the same fixed inputs.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from gameable.batch.intervals import Estimate
from gameable.batch.later.scored import Scored
from gameable.batch.monitoring.crossing import UNKNOWN
from gameable.batch.monitoring.regression import (
    chance_of_later,
    drift_terms,
    fields_of,
    least_squares,
    pooled,
)
from gameable.batch.monitoring.scores import LEVEL
from gameable.core.people.schema import Schema

DRIFT_COLUMNS = ["field", "level", "expected", "move", "move_low", "move_high", "stands_out"]
_MOST_ROWS = 50_000  # of each table


class Drift(NamedTuple):
    gained: Estimate  # acceptances; negative if the fakeable inputs have become worse
    fields: pd.DataFrame

    @property
    def admitted(self) -> Estimate:
        return self.gained.within(0.0)


UNKNOWN_DRIFT = Drift(UNKNOWN, pd.DataFrame(columns=DRIFT_COLUMNS))


def find_drift(earlier: Scored, later: Scored) -> Drift:
    """Each figure is doubly robust: a regression on the fixed inputs, on reweighted earlier rows."""
    applicants, schema = later.weight.sum(), earlier.people.source.schema
    if not (fakeable := _fakeable(schema)):
        return UNKNOWN_DRIFT._replace(gained=Estimate(0.0, 0.0, 0.0))
    if not (earlier.weight.any() and applicants):
        return UNKNOWN_DRIFT
    earlier, later = earlier.sample(_MOST_ROWS), later.sample(_MOST_ROWS)
    is_later, weight = pooled(earlier, later)
    fixed = fields_of(earlier, later, (name for name in schema.features if name not in fakeable))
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
    half = ndtri(1 - LEVEL / 2) * error
    table = pd.DataFrame(
        {
            "field": [each.name for each in fields],
            "level": pd.Series([each.level for each in fields], dtype=object),
            "expected": (new @ figures - move)[1:],
            "move": move[1:],
            "move_low": (move - half)[1:],
            "move_high": (move + half)[1:],
            "stands_out": np.abs(move[1:]) > ndtri(1 - LEVEL / 2 / len(fields)) * error[1:] + 1e-12,
        }
    )
    clearest = np.argsort(-np.abs(move[1:]) / (error[1:] + 1e-300), kind="stable")
    gained = Estimate(*(float(applicants * (move[0] + side * half[0])) for side in (0, -1, 1)))
    return Drift(gained, table.iloc[clearest].reset_index(drop=True))


def _fakeable(schema: Schema) -> list[Any]:
    """With whatever is computed from a fakeable input."""
    space = schema.space
    computed = [
        name
        for name in (space.formulas.by_name if space.formulas else ())
        if space.formulas and any(space.fakeable[place] for place in space.formulas.ancestors(name))
    ]
    return list(dict.fromkeys([*space.fakeable_inputs, *computed]))
