"""Telling later rows from earlier ones by a logistic regression, which describes the drift."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from gameable.batch.later.scored import Scored, input_column
from gameable.batch.monitoring.scores import LEVEL, Z
from gameable.core.arrays import Column, Matrix, ratio
from gameable.data.tables.groups import NO_GROUP

_MOST_LEVELS = 12  # of a category
_TAIL = 0.002  # of a field's values, capped so that an outlier cannot pass for a move
_MOST_TERMS = 80
_PENALTY = 1e-3  # just enough for a fit to exist where some term occurs in one table only


class Field(NamedTuple):
    """A numeric input, or whether an input has a `level`. `values` has the earlier rows, then the later."""

    name: Any
    level: Any
    values: Column


def fields_of(earlier: Scored, later: Scored, names: Iterable[Any]) -> Iterator[Field]:
    schema = earlier.people.source.schema
    for name in names:
        column = pd.concat([input_column(each.people, name) for each in (earlier, later)], ignore_index=True)
        if column.hasnans:
            yield Field(name, NO_GROUP, column.isna().to_numpy(dtype=float))
        if name in schema.names:
            values = column.fillna(schema.median[schema.names.index(name)]).to_numpy()
            yield Field(name, None, np.clip(values, *np.quantile(values, [_TAIL, 1 - _TAIL])))
        else:
            codes, levels = pd.factorize(column)
            for code in np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:_MOST_LEVELS]:
                yield Field(name, levels[code], 1.0 * (codes == code))


def moves_table(fields: list[Field], move: Column, error: Column, **usual: Column) -> pd.DataFrame:
    """The clearest move first. Each interval is 95%, while `stands_out` allows for the number of fields."""
    table = pd.DataFrame(
        {
            "field": [each.name for each in fields],
            "level": pd.Series([each.level for each in fields], dtype=object),
            **usual,
            "move": move,
            "move_low": move - Z * error,
            "move_high": move + Z * error,
            "z": ratio(move, error, 0.0),
            "stands_out": np.abs(move) > ndtri(1 - LEVEL / 2 / len(fields)) * error + 1e-12,
        }
    )
    return table.sort_values("z", key=abs, ascending=False, kind="stable", ignore_index=True)


def normal_scores(values: Column) -> Column:
    """The values' ranks on the scale of a normal law, on which skew and outliers do no harm."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / len(values))[places])


def drift_terms(fields: Iterable[Field], score: Column) -> Matrix:
    """A constant, and terms for a change in each field's mean and spread, or in each level's share.

    Of very many, those that go most closely with the `score` are kept.
    """
    terms = []
    for field in (each for each in fields if np.ptp(each.values)):
        if field.level is not None:
            terms.append([field.values])
        else:
            normal = normal_scores(field.values)
            terms.append([normal, normal**2])
    if sum(map(len, terms)) > _MOST_TERMS:
        terms.sort(key=lambda each: -abs(np.cov(each[0], score)[0, 1]) / each[0].std())
    return np.column_stack([np.ones(len(score)), *[term for each in terms for term in each][:_MOST_TERMS]])


def pooled(earlier: Scored, later: Scored) -> tuple[Column, Column]:
    """For the earlier rows and then the later: which are later, and weights that average 1 in each table."""
    is_later = np.arange(len(earlier) + len(later)) >= len(earlier)
    return is_later, np.r_[earlier.weight / earlier.weight.mean(), later.weight / later.weight.mean()]


def least_squares(terms: Matrix, weight: Column, weighted_targets: np.ndarray) -> np.ndarray:
    """The coefficients. The targets come multiplied by the `weight`, which may be 0."""
    gram = (terms * weight[:, None]).T @ terms + _PENALTY * np.eye(terms.shape[1])
    return np.linalg.solve(gram, terms.T @ weighted_targets)


def chance_of_later(terms: Matrix, is_later: Column, weight: Column) -> Column:
    log_odds = np.zeros(len(terms))
    for _ in range(25):
        chance = expit(log_odds)
        change = terms @ least_squares(terms, weight * chance * (1 - chance), weight * (is_later - chance))
        log_odds = np.clip(log_odds + change, -15, 15)
        if (chance * (1 - chance) * change**2).max() < 1e-5:
            break
    return np.asarray(expit(log_odds))
