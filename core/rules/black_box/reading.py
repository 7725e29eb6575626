"""Reading a model against a table: settling the layout that it takes, and proving that it is read right."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.errors import InputError, first_few
from gameable.core.people.frames import Cases
from gameable.core.rules.black_box.adapter import (
    SAVED_WITH,
    Classifier,
    failure,
    input_count,
    input_names,
    scoring_method,
)
from gameable.core.rules.black_box.boosters import none_known
from gameable.core.rules.black_box.encoders import column_types, found_inputs
from gameable.core.rules.black_box.layout import ColumnType, Layout, as_levels, holds_text, levels_in

_CHECKED = 500  # rows
_ROUNDING = 1e-4  # leaves room for a model that computes in float32
_RARE = 0.05  # the share of rows that may have levels new to the model without a warning


def read_layout(model: Any, table: pd.DataFrame, sample: pd.DataFrame, categories: Sequence[Any]) -> Layout:
    """The layout that the model asks for, fixed from the whole `table`, and tried on a `sample` of it."""
    method, errors = getattr(model, scoring_method(model)), []
    for layout in _layouts(model, table, categories):
        try:
            method(layout.inputs_from(sample))
        except Exception as error:  # a user's estimator may raise anything
            errors.append(error)
        else:
            return layout
    # Only now, because a ColumnTransformer does without the columns that it drops.
    found = found_inputs(model, table)
    if absent := [name for name in input_names(model) if name not in found]:
        raise InputError(
            f"The model needs columns that are not inputs: {first_few(map(repr, absent), 20)}. The inputs "
            f"are {first_few(map(repr, table.columns))}. List every column that the model needs in "
            '`features`; an ID or the group column can be listed with change = "none". A model that reads '
            "the label must be fitted again without it. Add any column that the table lacks."
        ) from errors[0]
    if isinstance(errors[0], InputError):
        raise errors[0]
    fault = failure(model, "fails on the table", errors[0])
    if not (hasattr(model, SAVED_WITH) or hasattr(model, "names_its_classes")):  # else a Pipeline is no cure
        fault += " It must take the table as it is: put any encoding or imputing before it in a Pipeline."
    raise InputError(fault) from errors[0]


def _layouts(model: Any, table: pd.DataFrame, categories: Sequence[Any]) -> Iterator[Layout]:
    """What the model says of itself comes first. The others are for one that says too little."""
    columns, names, width = tuple(table.columns), input_names(model), input_count(model)
    if not names and width not in (0, len(columns)):
        raise InputError(
            f"The model was fitted on {width} unnamed columns, but there are {len(columns)} inputs: "
            f"{first_few(map(repr, columns))}. List the model's columns in `features`, or fit it on a "
            "DataFrame."
        )
    found = found_inputs(model, table)
    types = {found[key]: each for key, each in column_types(model, table).items() if key in found}
    for name, each in types.items():
        _check_known(table[name], each)
    stated = tuple(
        (name, *each)
        for name, each in types.items()
        if each.levels or (each.form != "cells" and holds_text(table[name]))
    )
    named = Layout(tuple(found.values()), tuple(found), stated) if names else Layout(columns, columns, stated)
    if not names and width and not any(each.form in ("category", "ordered") for each in types.values()):
        yield replace(named, names=None)
    yield named
    typed = {name for name, *_ in stated}
    unstated = [name for name in categories if name in named.inputs and name not in typed]
    # LightGBM may have been given some categories as bare codes.
    text = [name for name in unstated if holds_text(table[name])]
    for chosen in filter(None, dict.fromkeys([tuple(unstated), tuple(text)])):
        yield replace(named, category_types=stated + with_categories(table, chosen).category_types)
    if not names and not width:
        yield replace(named, names=None)


def with_categories(table: pd.DataFrame, names: Sequence[Any]) -> Layout:
    """The layout that gives these columns pandas' category type, with the levels of the whole `table`."""
    ordered = {name for name in names if getattr(table[name].dtype, "ordered", False)}
    types = tuple(
        (name, "ordered" if name in ordered else "category", levels_in(table[name])) for name in names
    )
    return Layout(tuple(table.columns), tuple(table.columns), types)


def _check_known(column: pd.Series, kind: ColumnType) -> None:
    """Most libraries score a level that they have never met as a blank, and say nothing."""
    if not kind.levels:
        return
    counts, levels = column.value_counts(), set(kind.levels)
    counts = counts[counts > 0]
    unknown = counts[[each not in levels for each in as_levels(counts.index.tolist(), kind.levels)]]
    # Of bare codes, a booster lists only those that it makes use of, so one alone may well be absent.
    if len(unknown) == len(counts) and len(counts) > (1 if kind.form == "codes" else 0):
        raise none_known(column, kind.levels)
    if kind.form != "codes" and unknown.sum() > _RARE * len(column):
        warnings.warn(
            f"The model was not fitted on {first_few(map(repr, unknown.index.tolist()))} in {column.name!r}, "
            f"which {unknown.sum():,} of {len(column):,} rows have. Check their spelling.",
            stacklevel=2,
        )


def checked(classifier: Classifier, cases: Cases) -> Classifier:
    """The classifier, once its scores have proved to be the library's own, in whatever batch."""
    some = cases.sample(_CHECKED)
    scores = classifier.raw_scores(some)
    if classifier.has_probabilities and (np.abs(scores - 0.5) > 0.5 + _ROUNDING).any():
        classifier = replace(classifier, gives_margins=True)
    # For a file whose categories are coded here, the library is asked to code them itself.
    if hasattr(model := classifier.estimator, "library_scores"):
        own = model.library_scores(classifier.layout.inputs_from(some.frame()))
        if (differs := ~np.isclose(scores[:, -1], own, _ROUNDING, _ROUNDING)).any():
            raise InputError(
                f"The model ({type(model).__name__}) cannot be read faithfully: {differs.sum():,} of "
                f"{len(own):,} scores differ from its library's own. Give its classifier object as `learner`."
            )
    _check_same_in_any_batch(classifier, some, scores[:, -1])
    return classifier


def _check_same_in_any_batch(classifier: Classifier, cases: Cases, scores: np.ndarray) -> None:
    """Those who respond are asked about apart from the rest: the low scorers, and as few as one person."""
    order = np.argsort(scores, kind="stable")
    verdicts = classifier.accepts(cases) if classifier.predicts else None
    for rows in (order[: len(order) // 2 + 1], order[[-1, -1]]):
        batch = cases.take(rows)
        differs = ~np.isclose(scores[rows], classifier.raw_scores(batch)[:, -1], _ROUNDING, _ROUNDING)
        if verdicts is not None:
            # Threads may add up in any order, and so break a tie either way.
            tied = np.isclose(scores[rows], 0.5 if classifier.has_probabilities else 0.0)
            differs |= (verdicts[rows] != classifier.accepts(batch)) & ~tied
        if differs.any():
            raise InputError(
                f"The model ({type(classifier.estimator).__name__}) answers at random, or its answer for "
                "a row depends on the other rows that it is given. Who gets in would then depend on who "
                "else responds. Make it deterministic, and let it scale, rank and encode only by what it "
                "learnt in fitting."
            )
