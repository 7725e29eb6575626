"""Settling which fitted model judges a round, and which of its classes means accept."""

import warnings
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Cases
from gameable.core.people.schema import Schema
from gameable.core.rules.black_box.adapter import Classifier, failure
from gameable.core.rules.black_box.layout import Layout
from gameable.core.rules.black_box.reading import checked, read_layout, with_categories
from gameable.core.rules.black_box.sample_weights import weight_keywords
from gameable.core.rules.training import Training

_SAMPLE = 2000

# Fully grown trees recite their training labels, and the simulation judges the people it trained on.
_SMALLEST_LEAF = 5
_BOOSTED_DEPTH = 3
_MOST_CATEGORIES = 32
_LARGEST_NUMBER = 1e30  # trees work in float32

_STANDARD_ERRORS = 4.0
_EVIDENT = 3.0  # standard errors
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


def classifier_for(estimator: Any, training: Training, parameters: Parameters) -> Classifier | None:
    """None where a fit is due but everyone has the same outcome."""
    people = training.people
    cases = Cases.of_people(people, people.reported)
    if isinstance(estimator, str):
        return None if training.one_class else _built_in(estimator, cases, training, parameters)
    if not is_fitted(estimator, cases.take(slice(2)).frame()):
        return None if training.one_class else _newly_fitted(estimator, cases, training, parameters)
    given = _as_given(estimator, cases, training, parameters)
    if training.previous is not None:
        return None if training.one_class else _refitted(given, cases, training, parameters)
    if parameters.retrains and not training.one_class:
        _check_refit(given, cases, training, parameters)
    return given


def _refitted(given: Classifier, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    labels = np.where(training.qualified, given.classes[given.good], given.classes[1 - given.good])
    refitted = fitted_copy(given.estimator, given.layout.inputs_from(cases.frame()), labels, training.weight)
    classes = classes_of(refitted)
    return replace(
        given, estimator=refitted, classes=classes, good=named_class(classes, given.classes[given.good])
    )


def _check_refit(given: Classifier, cases: Cases, training: Training, parameters: Parameters) -> None:
    """Warns if retraining would change the model, or fail to, for reasons other than people's response."""
    name = type(given.estimator).__name__
    if any(
        isinstance(each, FrozenEstimator) for each in (given.estimator, *_settings(given.estimator).values())
    ):
        warnings.warn(
            f"The model ({name}) is or holds a FrozenEstimator, which retraining leaves as it is. "
            "To retrain that too, give the model without it.",
            stacklevel=2,
        )
        return
    changed = int(
        (_refitted(given, cases, training, parameters).accepts(cases) != given.accepts(cases)).sum()
    )
    if changed > _REFIT_CHANGES * len(cases):
        warnings.warn(
            f"A refit does not give back the model ({name}): before anyone responds, it changes "
            f"{changed:,} of {len(cases):,} decisions. The model was probably fitted with sample weights, on "
            "other rows or with an open random_state. So the first retraining changes results for reasons "
            "other than gaming; give the model unfitted to compare like with like.",
            stacklevel=2,
        )


def _built_in(name: str, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    source = training.people.source
    frame = cases.frame()
    inputs = tuple(frame.columns)
    layout = Layout(inputs, tuple(str(each) for each in inputs))
    model = fitted_copy(
        built_in(name, list(inputs), source.schema),
        layout.inputs_from(frame),
        training.qualified,
        training.weight,
    )
    return _judge(model, layout, True, training, parameters)


def _newly_fitted(estimator: Any, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    """Fitted on the table's own labels, which are what a setting such as `class_weight` refers to."""
    source = training.people.source
    bad, good = _outcomes(training)
    if parameters.favorable_class is not None and named_class([bad, good], parameters.favorable_class) == 0:
        raise InputError(
            f"The model is fitted here, on labels in which {good!r} is good. Remove favorable_class."
        )
    labels = np.where(training.qualified, good, bad)
    if any(hasattr(each, "get_xgb_params") for each in (estimator, *_settings(estimator).values())):
        # XGBoost takes only 0 and 1. They go to the labels in their order, as with a LabelEncoder.
        levels, labels = np.unique(labels, return_inverse=True)
        good = levels.tolist().index(good)
    typed = with_categories(_whole_table(cases), source.schema.categories)
    model = _fitted_to_frame(_told_of(good, estimator), cases.frame(), typed, labels, training.weight)
    return checked(_judge(model, _layout(model, cases), good, training, parameters), cases)


def _told_of(good: Any, estimator: Any) -> Any:
    """A `StrategicClassifier`, alone or inside another model, that names no `favorable` class gets this."""
    settings = _settings(estimator)
    unset = [
        key
        for key, value in settings.items()
        if key.split("__")[-1] == "favorable"
        and value is None
        and f"{key.removesuffix('favorable')}scenario" in settings
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, good)) if unset else estimator


def _as_given(estimator: Any, cases: Cases, training: Training, parameters: Parameters) -> Classifier:
    layout, classes = _layout(estimator, cases), classes_of(estimator)
    either = checked(_judge(estimator, layout, classes[1], training, parameters), cases)

    def accepting(good: Any) -> Classifier:
        return replace(either, good=named_class(classes, good))

    if parameters.favorable_class is not None:
        return accepting(parameters.favorable_class)
    some = slice(None, None, len(cases.values) // _SAMPLE + 1)

    def agreement(good: Any) -> float:
        scores = accepting(good).score(cases.take(some))
        return _agreement(scores, training.qualified[some])

    bad, good = _outcomes(training)
    if good is None:
        doubt = f"The table has no outcomes to show which of the classes {classes} is good."
    elif not _are_outcomes(classes, bad, good):
        doubt = (
            f"The model's classes are {classes[0]!r} and {classes[1]!r}, but the table's good outcome is "
            f"{good!r}."
        )
    elif training.previous is None and (own := agreement(good)) < -_STANDARD_ERRORS:
        doubt = (
            f"The model gives class {good!r} mostly to people with the bad outcome, so it was probably "
            "fitted on recoded labels, or `favorable` is wrong."
        )
    elif training.previous is None and not getattr(estimator, "names_its_classes", True) and own < _EVIDENT:
        doubt = (
            "The model does not record what its classes 0 and 1 stand for, and the table does not make it "
            "clear."
        )
    else:
        return accepting(good)
    raise UnclearClass(doubt, next((each for each in classes if agreement(each) >= _EVIDENT), None))


def _judge(model: Any, layout: Layout, good: Any, training: Training, parameters: Parameters) -> Classifier:
    classes = classes_of(model)
    source = training.people.source
    return Classifier(model, source, layout, classes, named_class(classes, good), parameters.cutoff)


def _layout(model: Any, cases: Cases) -> Layout:
    return read_layout(
        model, _whole_table(cases), cases.sample(_SAMPLE).frame(), cases.source.schema.categories
    )


def _whole_table(cases: Cases) -> pd.DataFrame:
    table = cases.source.table
    return cases.frame() if table is None else table[list(cases.source.schema.inputs)]


def _outcomes(training: Training) -> tuple[Any, Any]:
    """The bad and the good label. Only tables name them."""
    return getattr(training.people.source, "outcomes", (0, 1))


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


def fitted_copy(estimator: Any, inputs: Any, labels: Column, weight: Column | None = None) -> Any:
    """A copy fitted to `inputs`. Random states left open become 0, so that a seed settles a run."""
    if not hasattr(estimator, "fit"):
        raise InputError(
            f"The model ({type(estimator).__name__}) has no `fit`, so it cannot be retrained. Give its "
            "scikit-learn classifier as `learner`, or remove retrain_every."
        )
    copy = _unfitted_copy(estimator)
    settings = _settings(copy)
    changes: dict[str, Any] = {
        key: 0 for key in settings if key.split("__")[-1] == "random_state" and settings[key] is None
    }
    if settings.get("enable_categorical") is False and "category" in list(getattr(inputs, "dtypes", ())):
        changes["enable_categorical"] = True  # XGBoost would refuse the table
    if changes:
        copy.set_params(**changes)
    for each in settings.values():
        # A splitter is no estimator, so its own settings are not listed.
        shuffles = hasattr(each, "get_n_splits") and getattr(each, "shuffle", True)
        if shuffles and getattr(each, "random_state", 0) is None:
            each.random_state = 0
    keywords = weight_keywords(copy, weight)
    try:
        copy.fit(inputs, labels, **keywords)
    except Exception as error:  # a user's estimator may raise anything
        raise InputError(
            f"{failure(estimator, 'could not be fitted to the table', error)} If it cannot take text or "
            "missing cells, put an encoder or an imputer before it in a Pipeline, or use learner=forest."
        ) from error
    return copy


def _unfitted_copy(estimator: Any) -> Any:
    """CatBoost is built anew: `clone` refuses its settings, and a copied model hangs once it is refitted."""
    fresh = {
        id(each): type(each)(**each.get_params())
        for each in (estimator, *_settings(estimator).values())
        if hasattr(type(each), "get_cat_feature_indices")
    }
    return deepcopy(estimator, fresh) if fresh else clone(estimator, safe=False)


def _settings(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def _fitted_to_frame(
    estimator: Any, frame: pd.DataFrame, typed: Layout, labels: Column, weight: Column | None
) -> Any:
    """As `fitted_copy`, for an estimator that may take text only as the category type, as LightGBM does."""
    try:
        return fitted_copy(estimator, frame, labels, weight)
    except InputError as error:
        if not typed.category_types:
            raise
        try:
            return fitted_copy(estimator, typed.inputs_from(frame), labels, weight)
        except InputError:
            raise error from error.__cause__


def classes_of(estimator: Any) -> list[Any]:
    """The two classes. An object that names none has 0 and 1, in the order of its probabilities."""
    classes = np.asarray(getattr(estimator, "classes_", (0, 1))).tolist()
    if len(classes) != 2 or isinstance(classes[0], list):
        raise InputError(
            f"The model's classes are {classes!r:.100}, but it must choose between exactly two. "
            "Fit it on one outcome with a good and a bad value."
        )
    return classes


def named_class(classes: list[Any], favorable_class: Any) -> int:
    keys = [_key(each) for each in classes]
    if _key(favorable_class) not in keys:
        raise InputError(
            f"favorable_class is {favorable_class!r}, but the model's classes are {classes[0]!r} and "
            f"{classes[1]!r}. Choose one of those."
        )
    return keys.index(_key(favorable_class))


def _are_outcomes(classes: list[Any], bad: Any, good: Any) -> bool:
    """Whether the classes are the table's own labels."""
    # True may stand for "label == 0" just as well as for "label == 1".
    recoded = _key(good) == 0 and isinstance(classes[0], bool) != isinstance(good, bool)
    return not recoded and {_key(bad), _key(good)} <= {_key(each) for each in classes}


def _agreement(scores: Column, qualified: Column) -> float:
    """How much higher the qualified rank, in standard errors."""
    from scipy.stats import rankdata

    ranks = rankdata(scores)
    if not (ranks.std() and qualified.std()):
        return 0.0
    return float(np.corrcoef(ranks, qualified)[0, 1] * np.sqrt(len(ranks) - 1))


def _key(value: Any) -> Any:
    """The same for 1, 1.0, "1" and True, and for words that differ in case or stray spaces."""
    text = " ".join(str(value).split()).casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return text
