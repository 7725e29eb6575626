"""Getting a fitted classifier from a learner's name or a user's estimator, which is never changed."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import check_is_fitted

from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.core.estimators.inputs import failure, with_category_types
from gameable.core.schema import Schema

# Fully grown trees recite their training labels, and the simulation judges the people it trained on.
_SMALLEST_LEAF = 5
_BOOSTED_DEPTH = 3
_MOST_CATEGORIES = 32
_LARGEST_NUMBER = 1e30  # trees work in float32


def built_in(name: str, inputs: list[Any], schema: Schema) -> Any:
    """`forest` or `boosting`, behind the encoding that lets it take any table of these `inputs`."""
    from sklearn.compose import ColumnTransformer
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    categories = [place for place, each in enumerate(inputs) if schema.features[each].categorical]
    one_hot = OneHotEncoder(max_categories=_MOST_CATEGORIES, handle_unknown="ignore", sparse_output=False)
    encoder = FunctionTransformer(_as_numbers)
    if categories:
        as_columns = make_pipeline(FunctionTransformer(_as_text), one_hot)
        encoder = ColumnTransformer([("categories", as_columns, categories)], remainder=encoder)
    if name == "forest":
        return make_pipeline(encoder, RandomForestClassifier(100, min_samples_leaf=_SMALLEST_LEAF))
    return make_pipeline(
        encoder, HistGradientBoostingClassifier(max_depth=_BOOSTED_DEPTH, early_stopping=False)
    )


def _as_text(columns: pd.DataFrame) -> pd.DataFrame:
    return columns.astype(str)


def _as_numbers(columns: pd.DataFrame) -> Array:
    numbers = columns.to_numpy(dtype=float, na_value=np.nan)
    return np.clip(numbers, -_LARGEST_NUMBER, _LARGEST_NUMBER)


def is_fitted(estimator: Any, sample: pd.DataFrame) -> bool:
    if not hasattr(estimator, "fit"):
        return True
    if hasattr(estimator, "classes_") or (
        isinstance(estimator, BaseEstimator) and _runs(check_is_fitted, estimator)
    ):
        return True
    # A user's own class may follow no convention: if it can score, it is ready.
    score = getattr(estimator, "predict_proba", None) or getattr(estimator, "decision_function", None)
    return any(_runs(score, form) for form in (sample, sample.to_numpy()))


def _runs(method: Any, argument: Any) -> bool:
    try:
        method(argument)
    except Exception:
        return False
    return True


def fitted_copy(estimator: Any, inputs: Any, labels: Array) -> Any:
    """A copy fitted to `inputs`. Random states left open become 0, so that a seed settles a run."""
    copy = clone(estimator, safe=False)
    if hasattr(copy, "get_params"):
        settings = copy.get_params()
        unseeded = [
            key for key in settings if key.split("__")[-1] == "random_state" and settings[key] is None
        ]
        copy.set_params(**dict.fromkeys(unseeded, 0))
    try:
        copy.fit(inputs, labels)
    except Exception as error:  # a user's estimator may raise anything
        raise InputError(
            f"{failure(estimator, 'could not be fitted to the table', error)} If it cannot take text or "
            "missing cells, put an encoder or an imputer before it in a Pipeline, or use learner=forest."
        ) from error
    return copy


def fitted_to_frame(estimator: Any, frame: pd.DataFrame, labels: Array, schema: Schema) -> Any:
    """As `fitted_copy`, for an estimator that may take text only as the category type, as LightGBM does."""
    try:
        return fitted_copy(estimator, frame, labels)
    except InputError as error:
        if not schema.categories:
            raise
        try:
            return fitted_copy(estimator, with_category_types(frame, schema.categories), labels)
        except InputError:
            raise error from error.__cause__
