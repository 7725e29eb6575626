"""Checking the `X` and `y` that a `StrategicClassifier` is given."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from gameable.core.arrays import Column, plain
from gameable.core.errors import InputError
from gameable.core.people.frames import with_columns
from gameable.data.tables.columns import find_value, value_key

LABEL, WEIGHT = "gameable outcome", "gameable weight"  # the columns that hold `y` and `sample_weight`


def as_frame(X: Any) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        cells = check_array(X, dtype=object if isinstance(X, list) else None, ensure_all_finite=False)
        return pd.DataFrame(cells).infer_objects()
    if X.empty:
        raise InputError(f"X has {len(X):,} rows and {X.shape[1]:,} columns. It needs some of both.")
    return X.reset_index(drop=True)


def numeric_columns(table: pd.DataFrame, features: Mapping[Any, Mapping[str, Any]]) -> dict[Any, Column]:
    """The `features` that are no categories, with NaN for a blank."""
    names, types = [name for name, each in features.items() if not each.get("categorical")], table.dtypes
    for name in (name for name in names if types[name].kind not in "biuf"):
        try:
            table = with_columns(table, {name: table[name].to_numpy(dtype=float, na_value=np.nan)})
        except (TypeError, ValueError) as error:
            raise InputError(f"The column {name!r} must hold numbers, as in the fit: {error}.") from None
    cells = table[names].to_numpy(dtype=float, na_value=np.nan)
    if (infinite := np.isinf(cells).any(axis=0)).any():
        name = names[infinite.argmax()]
        raise InputError(f"The column {name!r} is infinite somewhere. Give a number or a blank.")
    return dict(zip(names, cells.T, strict=True))


def checked_outcomes(y: Any, rows: int) -> Column:
    y = column_or_1d(y, warn=True)
    if len(y) != rows:
        raise InputError(f"X has {rows:,} rows, but y has {len(y):,}. Give an outcome for each row.")
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise InputError("y holds infinity. Give an outcome, or a blank where it is unknown.")
    return y


def weights_column(sample_weight: Any, rows: int) -> dict[str, Column]:
    """The weights under the name of their column in a table, if there are any."""
    if sample_weight is None:
        return {}
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape not in ((), (rows,)):
        raise InputError(f"X has {rows:,} rows, but sample_weight has the shape {weights.shape}.")
    if not weights.any():
        raise InputError("sample_weight is zero in every row.")
    return {WEIGHT: np.broadcast_to(weights, rows)}


def known_outcomes(y: Column) -> Column:
    """`y` without its blanks, in the type that it would have had without them."""
    blank = pd.isna(y)
    return np.array(y[~blank].tolist()) if blank.any() else y


def two_classes(y: Column) -> Column:
    check_classification_targets(y)
    classes = np.unique(y)
    if len(classes) > 2:
        raise InputError(f"Only binary classification is supported, but y has {len(classes):,} classes.")
    if not len(classes):
        raise InputError("y holds only blanks or NaN. It needs some people whose outcome is known.")
    if len(classes) < 2:
        raise InputError("y has only one class. It needs people with the good outcome and with the bad one.")
    return classes


def good_class(classes: Column, favorable: Any, stated: Mapping[str, Any]) -> Any:
    if favorable is None and stated.get("label") is None:
        favorable = stated.get("favorable")
    if favorable is not None:
        return find_value(classes, favorable, "favorable")
    # Whether y is the scenario's own label or has been recoded cannot be told.
    if stated.get("favorable") is not None and value_key(stated["favorable"]) == value_key(classes[0]):
        raise InputError(
            f"The scenario's good outcome is {stated['favorable']!r}, but by default the good class is "
            f"{plain(classes[1])!r}. Say which class of y means accept, with favorable=."
        )
    return plain(classes[1])
