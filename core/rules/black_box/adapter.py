"""A fitted model as a judge of people: the columns that it reads, and its verdicts and scores."""

from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix
from gameable.core.errors import InputError
from gameable.core.people.frames import Cases
from gameable.core.rules.black_box.layout import Layout

SAVED_WITH = "_saved_with_sklearn"  # the attribute of a model that another version wrote


def failure(estimator: object, what: str, error: Exception) -> str:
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


def input_names(model: object) -> tuple[str, ...]:
    """Those of the columns that the model was fitted on; none, if that was a bare array."""
    stated = (getattr(model, each, None) for each in ("feature_names_in_", "feature_names_"))
    names = tuple(map(str, next((each for each in stated if each is not None), ())))
    # LightGBM and CatBoost make up names for the columns of an array.
    made_up = [tuple(f"{start}{place}" for place in range(len(names))) for start in ("Column_", "")]
    return () if names in made_up else names


def input_count(model: object) -> int:
    """0 if the model does not say."""
    return int(getattr(model, "n_features_in_", 0) or len(getattr(model, "feature_names_", None) or ()))


def scoring_method(estimator: object) -> str:
    for method in ("predict_proba", "decision_function"):
        if hasattr(estimator, method):
            return method
    raise InputError(
        f"The model ({type(estimator).__name__}) has neither predict_proba nor decision_function. "
        "Use a classifier that has one of them."
    )


def classes_of(estimator: object) -> list[Any]:
    """The two classes. An object that names none has 0 and 1, in the order of its probabilities."""
    classes = np.asarray(getattr(estimator, "classes_", (0, 1))).tolist()
    if len(classes) != 2 or isinstance(classes[0], list):
        raise InputError(
            f"The model's classes are {classes!r:.100}, but it must choose between exactly two. "
            "Fit it on one outcome with a good and a bad value."
        )
    return classes


@dataclass(frozen=True, eq=False)
class Classifier:
    """`good` is the place, among `classes`, of the one that means accept.

    `gives_margins` is for a model whose `predict_proba` gives raw scores, and no probabilities.
    """

    estimator: Any
    layout: Layout
    good: int
    cutoff: float = 0.5
    gives_margins: bool = False

    def __post_init__(self) -> None:
        if self.gives_margins and not self.predicts:
            raise InputError(
                f"cutoff is a probability, but the predict_proba of the model "
                f"({type(self.estimator).__name__}) gives numbers outside 0 to 1. Fit it with an objective "
                "that gives probabilities, such as binary:logistic, or wrap it so that it does."
            )
        if self.cutoff != 0.5 and not self.has_probabilities:
            raise InputError(
                f"cutoff is a probability, but the model ({type(self.estimator).__name__}) has no "
                "predict_proba. Use threshold_shift instead, or wrap the model in CalibratedClassifierCV."
            )

    @cached_property
    def classes(self) -> list[Any]:
        return classes_of(self.estimator)

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba") and not self.gives_margins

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
        margins = (
            self.raw_scores(cases)[:, -1:]
            if self.gives_margins
            else self._numbers("decision_function", cases)
        )
        for_second_class = margins[:, 0] if margins.shape[1] == 1 else margins[:, 1] - margins[:, 0]
        return for_second_class if self.good else -for_second_class

    def log_odds(self, cases: Cases) -> Column:
        good, bad = np.maximum(self._probabilities(cases), np.finfo(float).tiny)
        return np.log(good) - np.log(bad)

    def raw_scores(self, cases: Cases) -> Matrix:
        """What `predict_proba` gives, or else `decision_function`."""
        return self._numbers(scoring_method(self.estimator), cases)

    def _probabilities(self, cases: Cases) -> tuple[Column, Column]:
        columns = list(self.raw_scores(cases).T)
        if len(columns) == 1:
            columns.insert(0, 1 - columns[0])
        return columns[self.good], columns[1 - self.good]

    def _numbers(self, method: str, cases: Cases) -> Matrix:
        answers = self._ask(method, cases)
        numbers = answers.astype(float).reshape(len(answers), -1)
        if numbers.shape[1] > 2 or np.isnan(numbers).any():
            raise InputError(
                f"The model's {method} must give each person one or two numbers, none of them NaN. "
                "Check that it has two classes, handles missing cells, and can score every value that the "
                "`min` and `max` in `features` allow."
            )
        return numbers

    def _ask(self, method: str, cases: Cases) -> np.ndarray:
        inputs = self.layout.inputs_from(cases.frame())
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
