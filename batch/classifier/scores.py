"""A fitted rule as plain data, which holds no row of the table, and the scores that it gives."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gameable.batch.classifier.inputs import numeric_columns
from gameable.core.arrays import Column, plain
from gameable.core.moves.knockouts import Knockout
from gameable.core.people.frames import with_columns
from gameable.core.people.indicators import level_codes
from gameable.core.people.population import People
from gameable.core.rules.black_box.adapter import Classifier
from gameable.core.rules.black_box.layout import Layout
from gameable.core.rules.linear import LinearRule

_PADDING = 1e-3  # keeps the log-odds of a unanimous forest finite


class _Rows(NamedTuple):
    """A table that can stand where only the `frame` of `Cases` is read."""

    values: pd.DataFrame

    def frame(self) -> pd.DataFrame:
        return self.values


def in_own_units(
    rule: LinearRule, people: People
) -> tuple[dict[Any, float], float, dict[Any, list[tuple[Any, float]]]]:
    """The rule in the data's units: weights, an intercept, and the score of each value that is no number."""
    schema, table = people.source.schema, people.source.table
    assert table is not None
    scorecard, threshold = rule.scorecard(schema)
    weights = dict(zip(schema.names, scorecard.tolist(), strict=True))
    usual = with_columns(table.iloc[[0]], dict(zip(schema.names, schema.median, strict=True)))

    def offsets(name: Any, values: Any) -> Column:
        """Of the usual applicant with each of these values, beyond that applicant's own."""
        rows: Any = _Rows(with_columns(usual.iloc[[0] * len(values)].reset_index(drop=True), {name: values}))
        return np.zeros(len(values)) if rule.offsets is None else rule.offsets.of_cases(rows)

    first = schema.names[0]
    base = offsets(first, schema.median[:1]).item()
    intercept, levels = base - threshold, {}
    for name, feature in schema.features.items():
        if feature.categorical:
            # The scores are centred, so that an unseen category, which scores 0, is at the mean.
            values = table[name].drop_duplicates().reset_index(drop=True)
            scores = offsets(name, values) - base
            mean = float(scores[level_codes(values, table[name])].mean())
            intercept, scores = intercept + mean, scores - mean
        else:
            # A blank or code that the fit saw has its own score. Any other scores as the median.
            values, place = pd.Series([math.nan, *feature.missing_codes]), schema.names.index(name)
            seen = np.append(table[name].hasnans, values[1:].isin(table[name]))
            blank = weights[name] * np.where(seen, schema.center[place], schema.median[place])
            scores = blank + (offsets(name, values) - base if seen.any() else 0.0)
        levels[name] = [
            (None if pd.isna(value) else plain(value), score)
            for value, score in zip(values, scores.tolist(), strict=True)
        ]
    return weights, intercept, levels


def linear_terms(
    table: pd.DataFrame,
    features: Mapping[Any, Mapping[str, Any]],
    weights: Mapping[Any, float],
    levels: Mapping[Any, Sequence[Any]],
) -> list[Column]:
    """What each input adds to a linear rule's score."""
    cells, terms = numeric_columns(table, features), []
    for name in features:
        if name in cells:
            term = weights[name] * cells[name]
            for value, score in levels[name]:
                term[np.isnan(cells[name]) if value is None else cells[name] == value] = score
        else:
            values, scores = zip(*levels[name], strict=True)
            codes = level_codes(pd.Series(values, dtype=object), table[name].astype(object))
            term = np.append(scores, 0.0)[codes]
        terms.append(term)
    return terms


def knocked_out(table: pd.DataFrame, scenario: Mapping[str, Any]) -> Column:
    """The rows that one of the scenario's `knockouts` declines."""
    declined, rows = np.zeros(len(table), dtype=bool), np.arange(len(table))
    for condition in scenario.get("knockouts") or ():
        knockout = Knockout.parsed(condition, {}, table, check=False)
        codes = {name: scenario["features"].get(name, {}).get("missing_codes", ()) for name in knockout.reads}
        cells = pd.DataFrame({name: table[name].mask(table[name].isin(each)) for name, each in codes.items()})
        declined |= knockout.on_table(cells).applies(np.zeros((len(table), 0)), rows, {})
    return declined


def estimator_of(rule: Any) -> tuple[Any, tuple[Any, ...]]:
    """The estimator behind a rule, and how to ask it for `estimated_scores`."""
    judge = rule.classifier
    if rule.linear:
        method = rule.model.score.__name__
    else:
        has_margin = judge.gives_margins or hasattr(judge.estimator, "decision_function")
        method = "margin" if has_margin else "score"
    layout = judge.layout
    return judge.estimator, (method, layout.inputs, layout.names, layout.category_types, judge.good)


def estimated_scores(table: pd.DataFrame, estimator: Any, scoring: tuple[Any, ...]) -> Column:
    """For the good class: the estimator's decision function, or else its log-odds."""
    method, inputs, names, category_types, good = scoring
    gives_margins = method == "margin" and not hasattr(estimator, "decision_function")
    judge = Classifier(estimator, Layout(inputs, names, category_types), good, gives_margins=gives_margins)
    score = getattr(judge, method)(_Rows(table))
    return np.log(score + _PADDING) - np.log(1 - score + _PADDING) if method == "score" else score
