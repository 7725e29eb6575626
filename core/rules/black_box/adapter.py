"""A fitted model as a judge of people: the form of table that it takes, and its verdicts and scores."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError, first_few
from gameable.core.people.frames import Cases
from gameable.core.people.population import Source

SAVED_WITH = "_saved_with_sklearn"  # the attribute of a model that another version wrote


@dataclass(frozen=True)
class Layout:
    """The `inputs` that a model takes, in its order. It knows them by `names`, or gets a bare array."""

    inputs: tuple[Any, ...]
    names: tuple[Any, ...] | None
    category_types: tuple[Any, ...] = ()  # inputs to give pandas' category type

    def of(self, frame: pd.DataFrame) -> Any:
        frame = with_category_types(frame[list(self.inputs)], self.category_types)
        if self.names is not None:
            return frame.set_axis(list(self.names), axis="columns")
        if all(dtype.kind in "iufb" for dtype in frame.dtypes):
            return frame.to_numpy(dtype=float, na_value=np.nan)
        return frame.to_numpy()


def with_category_types(frame: pd.DataFrame, names: Sequence[Any]) -> pd.DataFrame:
    if not names:
        return frame
    typed = frame.astype(dict.fromkeys(names, "category"))
    for name in names:
        # Codes are floats in a column with blanks, and XGBoost takes no such categories.
        levels = typed[name].cat.categories
        if levels.dtype.kind == "f" and (levels % 1 == 0).all():
            typed[name] = typed[name].cat.rename_categories(levels.astype(np.int64))
    return typed


def working_layout(estimator: Any, method: str, sample: pd.DataFrame, categories: Sequence[Any]) -> Layout:
    """The first form of `sample` on which the estimator's `method` runs."""
    errors = []
    for layout in _layouts(estimator, sample, categories):
        try:
            getattr(estimator, method)(layout.of(sample))
        except Exception as error:  # a user's estimator may raise anything
            errors.append(error)
        else:
            return layout
    # Only now, because a ColumnTransformer does without the columns that it drops.
    if absent := [name for name, found in _matches(estimator, sample.columns).items() if found is None]:
        raise InputError(
            f"The model needs columns that are not inputs: {first_few(map(repr, absent))}. The inputs are "
            f"{first_few(map(repr, sample.columns))}. List every column that the model needs in "
            '`features`; an ID or the group column can be listed with change = "none". A model that reads '
            "the label must be fitted again without it. Add any column that the table lacks."
        ) from errors[0]
    if hasattr(estimator, SAVED_WITH) or hasattr(estimator, "names_its_classes"):  # a Pipeline is no cure
        raise InputError(failure(estimator, "fails on the table", errors[0])) from errors[0]
    raise InputError(
        f"{failure(estimator, 'fails on the table', errors[0])} It must take the table as it is: "
        "put any encoding or imputing before it in a Pipeline."
    ) from errors[0]


def failure(estimator: Any, what: str, error: Exception) -> str:
    """A sentence on what the estimator could not do, with the first line of its own complaint."""
    complaint = str(error).strip().split("\n")[0][:300].rstrip(". ")
    sentence = f"The model ({type(estimator).__name__}) {what}: {type(error).__name__}: {complaint}."
    saved_with = getattr(estimator, SAVED_WITH, None)
    return sentence if saved_with is None else f"{sentence} {other_version(saved_with)}"


def other_version(saved_with: str) -> str:
    return (
        f"It was saved with scikit-learn {saved_with}, and this is {metadata.version('scikit-learn')}. "
        f"Install scikit-learn=={saved_with}, or fit and save the model again with this version."
    )


def _layouts(estimator: Any, sample: pd.DataFrame, categories: Sequence[Any]) -> Iterator[Layout]:
    inputs = tuple(sample.columns)
    matches = _matches(estimator, inputs)
    width = getattr(estimator, "n_features_in_", None)
    if not matches and width is not None:
        if width != len(inputs):
            raise InputError(
                f"The model was fitted on {width} unnamed columns, but there are {len(inputs)} inputs: "
                f"{first_few(map(repr, inputs))}. List the model's columns in `features`, or fit it on a "
                "DataFrame."
            )
        yield Layout(inputs, None)
    found = {name: each for name, each in matches.items() if each is not None}
    named = Layout(tuple(found.values()), tuple(found)) if matches else Layout(inputs, inputs)
    # A booster reads bare codes as places among its categories, and so would be wrong without failing.
    if own := tuple(found[name] for name in booster_categories(estimator) if name in found):
        yield replace(named, category_types=own)
    else:
        yield named
    if used := tuple(name for name in categories if name in named.inputs):
        yield replace(named, category_types=used)
        # LightGBM may have been given some categories as bare codes.
        if (text := tuple(name for name in used if sample[name].dtype.kind not in "iufb")) and text != used:
            yield replace(named, category_types=text)
    if not matches and width is None:
        yield Layout(inputs, None)


def booster_categories(estimator: Any) -> list[str]:
    """The columns that a fitted XGBClassifier or LGBMClassifier was given as pandas' categories."""
    if hasattr(estimator, "get_booster") and hasattr(estimator, "feature_names_in_"):
        kinds = estimator.get_booster().feature_types or ()
        return [name for name, kind in zip(estimator.feature_names_in_, kinds, strict=False) if kind == "c"]
    booster = getattr(estimator, "booster_", None)
    if booster is None or not getattr(booster, "pandas_categorical", None):
        return []
    places = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or ()
    names = [name for place, name in enumerate(booster.feature_name()) if place in list(places)]
    return names if len(names) == len(booster.pandas_categorical) else []


def _matches(estimator: Any, inputs: Sequence[Any]) -> dict[str, Any]:
    return matched_columns(getattr(estimator, "feature_names_in_", ()), inputs)


def matched_columns(wanted: Sequence[Any], inputs: Sequence[Any]) -> dict[str, Any]:
    """For each column that a model was fitted on, the input of that name or None."""
    names = [str(name) for name in wanted]
    exact = {str(each): each for each in inputs}
    if not exact.keys() & names and names == [f"Column_{place}" for place in range(len(names))]:
        return {}  # what LightGBM calls the columns of a bare array
    matches = {}
    for name in names:
        alike = [
            each for text, each in exact.items() if _loosely(text) == _loosely(name) and text not in names
        ]
        matches[name] = exact.get(name, alike[0] if len(alike) == 1 else None)
    return matches


def _loosely(name: str) -> str:
    """Reading a table tidies spaces in names, and LightGBM turns them into underscores."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def scoring_method(estimator: Any) -> str:
    for method in ("predict_proba", "decision_function"):
        if hasattr(estimator, method):
            return method
    raise InputError(
        f"The model ({type(estimator).__name__}) has neither predict_proba nor decision_function. "
        "Use a classifier that has one of them."
    )


@dataclass(frozen=True, eq=False)
class Classifier:
    """`good` is the place, among `classes`, of the one that means accept."""

    estimator: Any
    source: Source
    layout: Layout
    classes: list[Any]
    good: int
    cutoff: float

    def __post_init__(self) -> None:
        if self.cutoff != 0.5 and not self.has_probabilities:
            raise InputError(
                f"cutoff is a probability, but the model ({type(self.estimator).__name__}) has no "
                "predict_proba. Use threshold_shift instead, or wrap the model in CalibratedClassifierCV."
            )

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    @property
    def predicts(self) -> bool:
        """Whether the model's own `predict` gives the verdict."""
        return self.cutoff == 0.5 and hasattr(self.estimator, "predict")

    @property
    def usual_score_needed(self) -> float:
        """The least `score` that is accepted, unless `predict` has a threshold of its own."""
        needed = self.cutoff if self.has_probabilities else 0.0
        # scikit-learn gives a tie to the first class.
        return float(np.nextafter(needed, 1.0)) if self.predicts and self.good == 1 else needed

    def accepts(self, cases: Cases) -> Column:
        if not self.predicts:
            return self.score(cases) >= self.usual_score_needed
        predicted = self._ask("predict", cases).reshape(-1)
        accepted = predicted == self.classes[self.good]
        if not (accepted | (predicted == self.classes[1 - self.good])).all():
            raise InputError(
                f"The model's predict gives values other than its classes, {self.classes[0]!r} and "
                f"{self.classes[1]!r}. Give the model a `classes_` attribute that lists them."
            )
        return accepted

    def score(self, cases: Cases) -> Column:
        """The probability of the good class or, if the model has none, its `margin`."""
        return self._probabilities(cases)[0] if self.has_probabilities else self.margin(cases)

    def margin(self, cases: Cases) -> Column:
        """The decision function, turned so that more is better."""
        margins = self._numbers("decision_function", cases)
        for_second_class = margins[:, 0] if margins.shape[1] == 1 else margins[:, 1] - margins[:, 0]
        return for_second_class if self.good else -for_second_class

    def log_odds(self, cases: Cases) -> Column:
        good, bad = np.maximum(self._probabilities(cases), np.finfo(float).tiny)
        return np.log(good) - np.log(bad)

    def _probabilities(self, cases: Cases) -> tuple[Column, Column]:
        columns = list(self._numbers("predict_proba", cases).T)
        if len(columns) == 1:
            columns.insert(0, 1 - columns[0])
        return columns[self.good], columns[1 - self.good]

    def _numbers(self, method: str, cases: Cases) -> Matrix:
        numbers = self._ask(method, cases).astype(float).reshape(len(cases.values), -1)
        if numbers.shape[1] > 2 or np.isnan(numbers).any():
            raise InputError(
                f"The model's {method} must give each person one or two numbers, none of them NaN. "
                "Check that it has two classes, handles missing cells, and can score every value that the "
                "`min` and `max` in `features` allow."
            )
        return numbers

    def _ask(self, method: str, cases: Cases) -> np.ndarray:
        inputs = self.layout.of(cases.frame())
        try:
            answers = np.asarray(getattr(self.estimator, method)(inputs))
        except Exception as error:  # a user's estimator may raise anything
            raise InputError(
                f"{failure(self.estimator, 'fails on a table that people could report', error)} "
                "In `features`, give `min` and `max` to keep values valid, and "
                'change = "none" to columns of codes.'
            ) from error
        if answers.shape[:1] != (len(inputs),):
            raise InputError(f"The model's {method} must give an answer for each row of the table.")
        return answers
