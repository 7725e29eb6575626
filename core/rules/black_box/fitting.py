"""Settling which fitted model judges a round, and which of its classes means accept."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from gameable.core.arrays import Matrix
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.rules.black_box.adapter import Classifier, classes_of
from gameable.core.rules.black_box.copies import fitted_copy, parts_of, told_of
from gameable.core.rules.black_box.layout import Layout
from gameable.core.rules.black_box.reading import checked, read_layout, with_categories
from gameable.core.rules.names import spelling
from gameable.core.rules.training import EVIDENT, Training, agreement

_SAMPLE = 2000

# Fully grown trees recite their training labels, and the simulation judges the people it trained on.
_SMALLEST_LEAF = 5
_BOOSTED_DEPTH = 3
_MOST_CATEGORIES = 32
_LARGEST_NUMBER = 1e30  # trees work in float32

_CONTRARY = 4.0  # standard errors of `agreement`, against the class that the labels call good
_REFIT_CHANGES = 0.001  # the share of decisions that a faithful refit may change


class UnclearClass(InputError):
    """The user must say which class means accept. The table points to the `likely` one, unless it is None."""

    def __init__(self, doubt: str, likely: Any) -> None:
        super().__init__(doubt, likely)
        self.likely = likely

    def __str__(self) -> str:
        ask = f"{self.args[0]} Say which class means accept with `favorable_class`"
        if self.likely is None:
            return f"{ask} (--set favorable_class=VALUE); it is 0 for a model that predicts default as 1."
        return (
            f"{ask}. In this table the model's class {self.likely!r} goes with the good outcome, so that is "
            f"probably --set favorable_class={self.likely}"
        )


def classifier_for(training: Training, parameters: Parameters) -> Classifier | None:
    """None where a fit is due but everyone has the same outcome."""
    estimator = parameters.learner
    if parameters.made_by.built_in:
        return None if training.one_class else _built_in(estimator, training, parameters.cutoff)
    if not is_fitted(estimator, training.cases.take(slice(2)).frame()):
        return None if training.one_class else _newly_fitted(estimator, training, parameters)
    given = _as_given(estimator, training, parameters)
    if training.previous is not None:
        return None if training.one_class else _refitted(given, training)
    if parameters.retrains and not training.one_class:
        _check_refit(given, training)
    return given


def _refitted(given: Classifier, training: Training) -> Classifier:
    good, bad = given.classes[given.good], given.classes[1 - given.good]
    inputs, labels = given.layout.inputs_from(training.cases.frame()), np.where(training.qualified, good, bad)
    model = fitted_copy(given.estimator, inputs, labels, training.weight)
    return replace(given, estimator=model, good=_place_of(good, classes_of(model)))


def _check_refit(given: Classifier, training: Training) -> None:
    """Warns if retraining would change the model, or fail to, for reasons other than people's response."""
    name, cases = type(given.estimator).__name__, training.cases
    if any(isinstance(each, FrozenEstimator) for each in parts_of(given.estimator)):
        warnings.warn(
            f"The model ({name}) is or holds a FrozenEstimator, which retraining leaves as it is. "
            "To retrain that too, give the model without it.",
            stacklevel=2,
        )
        return
    changed = (_refitted(given, training).accepts(cases) != given.accepts(cases)).sum()
    if changed > _REFIT_CHANGES * len(cases):
        warnings.warn(
            f"A refit does not give back the model ({name}): before anyone responds, it changes "
            f"{changed:,} of {len(cases):,} decisions. The model was probably fitted with sample weights, on "
            "other rows or with an open random_state. So the first retraining changes results for reasons "
            "other than gaming; give the model unfitted to compare like with like.",
            stacklevel=2,
        )


def _newly_fitted(estimator: Any, training: Training, parameters: Parameters) -> Classifier:
    """Fitted on the table's own labels, which are what a setting such as `class_weight` refers to."""
    cases, (bad, good) = training.cases, _outcomes(training)
    if parameters.favorable_class is not None and _place_of(parameters.favorable_class, [bad, good]) == 0:
        raise InputError(
            f"The model is fitted here, on labels in which {good!r} is good. Remove favorable_class."
        )
    labels = np.where(training.qualified, good, bad)
    if any(hasattr(each, "get_xgb_params") for each in parts_of(estimator)):
        # XGBoost takes only 0 and 1. They go to the labels in their order, as with a LabelEncoder.
        levels, labels = np.unique(labels, return_inverse=True)
        good = levels.tolist().index(good)
    estimator, frame = told_of(good, estimator), cases.frame()
    try:
        model = fitted_copy(estimator, frame, labels, training.weight)
    except InputError as error:
        # It may take text only as the category type, as LightGBM does.
        typed = with_categories(_whole_table(cases), cases.source.schema.categories)
        if not typed.category_types:
            raise
        try:
            model = fitted_copy(estimator, typed.inputs_from(frame), labels, training.weight)
        except InputError:
            raise error from error.__cause__
    return _checked(model, good, cases, parameters.cutoff)


def _as_given(estimator: Any, training: Training, parameters: Parameters) -> Classifier:
    cases, classes = training.cases, classes_of(estimator)
    either = _checked(estimator, classes[1], cases, parameters.cutoff)

    def accepting(good: Any) -> Classifier:
        return replace(either, good=_place_of(good, classes))

    def evidence(good: Any) -> float:
        some = slice(None, None, len(cases) // _SAMPLE + 1)
        return agreement(accepting(good).score(cases.take(some)), training.qualified[some])

    if parameters.favorable_class is not None:
        return accepting(parameters.favorable_class)
    bad, good = _outcomes(training)
    if good is None:
        doubt = f"The table has no outcomes to show which of the classes {classes} is good."
    elif not _are_outcomes(classes, bad, good):
        doubt = (
            f"The model's classes are {classes[0]!r} and {classes[1]!r}, but the table's good outcome is "
            f"{good!r}."
        )
    elif training.previous is None and (own := evidence(good)) < -_CONTRARY:
        doubt = (
            f"The model gives class {good!r} mostly to people with the bad outcome, so it was probably "
            "fitted on recoded labels, or `favorable` is wrong."
        )
    elif training.previous is None and not getattr(estimator, "names_its_classes", True) and own < EVIDENT:
        doubt = (
            "The model does not record what its classes 0 and 1 stand for, and the table does not make it "
            "clear."
        )
    else:
        return accepting(good)
    raise UnclearClass(doubt, next((each for each in classes if evidence(each) >= EVIDENT), None))


def _checked(model: Any, good: Any, cases: Cases, cutoff: float) -> Classifier:
    sample, categories = cases.sample(_SAMPLE).frame(), cases.source.schema.categories
    layout = read_layout(model, _whole_table(cases), sample, categories)
    return checked(Classifier(model, layout, _place_of(good, classes_of(model)), cutoff), cases)


def _whole_table(cases: Cases) -> pd.DataFrame:
    table = cases.source.table
    return cases.frame() if table is None else table[list(cases.source.schema.inputs)]


def _outcomes(training: Training) -> tuple[Any, Any]:
    """The bad and the good label. Only tables name them."""
    return getattr(training.people.source, "outcomes", (0, 1))


def _built_in(name: str, training: Training, cutoff: float) -> Classifier:
    """`forest` or `boosting`, behind the encoding that lets it take any table."""
    from sklearn.compose import ColumnTransformer
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

    frame, features = training.cases.frame(), training.people.source.schema.features
    encoder = FunctionTransformer(_as_numbers)
    if categories := [place for place, each in enumerate(frame) if features[each].categorical]:
        one_hot = OneHotEncoder(max_categories=_MOST_CATEGORIES, handle_unknown="ignore", sparse_output=False)
        as_columns = make_pipeline(FunctionTransformer(_as_text), one_hot)
        encoder = ColumnTransformer([("categories", as_columns, categories)], remainder=encoder)
    if name == "forest":
        trees = RandomForestClassifier(100, min_samples_leaf=_SMALLEST_LEAF)
    else:
        trees = HistGradientBoostingClassifier(max_depth=_BOOSTED_DEPTH, early_stopping=False)
    layout = Layout(tuple(frame), tuple(map(str, frame)))
    model = make_pipeline(encoder, trees)
    model = fitted_copy(model, layout.inputs_from(frame), training.qualified, training.weight)
    return Classifier(model, layout, 1, cutoff)


def _as_text(columns: pd.DataFrame) -> pd.DataFrame:
    return columns.astype(str)


def _as_numbers(columns: pd.DataFrame) -> Matrix:
    numbers = columns.to_numpy(dtype=float, na_value=np.nan)
    return np.clip(numbers, -_LARGEST_NUMBER, _LARGEST_NUMBER)


def is_fitted(estimator: Any, sample: pd.DataFrame) -> bool:
    if not hasattr(estimator, "fit"):
        return True
    if getattr(estimator, "classes_", None) is not None or (
        isinstance(estimator, BaseEstimator) and _runs(check_is_fitted, estimator)
    ):
        return True
    # A user's own class may follow no convention: if it can score, it is ready.
    score = getattr(estimator, "predict_proba", None) or getattr(estimator, "decision_function", None)
    return any(_runs(score, form) for form in (sample, sample.to_numpy()))


def _runs(method: Any, argument: object) -> bool:
    try:
        method(argument)
    except Exception:
        return False
    return True


def _place_of(favorable_class: Any, classes: list[Any]) -> int:
    keys = [spelling(each) for each in classes]
    if spelling(favorable_class) not in keys:
        raise InputError(
            f"favorable_class is {favorable_class!r}, but the model's classes are {classes[0]!r} and "
            f"{classes[1]!r}. Choose one of those."
        )
    return keys.index(spelling(favorable_class))


def _are_outcomes(classes: list[Any], bad: Any, good: Any) -> bool:
    """Whether the classes are the table's own labels."""
    # True may stand for "label == 0" just as well as for "label == 1".
    recoded = spelling(good) == 0 and isinstance(classes[0], bool) != isinstance(good, bool)
    return not recoded and {spelling(bad), spelling(good)} <= {spelling(each) for each in classes}
