"""A fitted model as a judge of people: its verdicts and scores on the table in the user's own units."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.core.estimators.inputs import Layout, failure
from gameable.core.frames import as_written, input_frame, numeric_values
from gameable.core.population import People, Source


class Cases(NamedTuple):
    """What a model is asked about: numeric features in the user's units, and rows of the source's table."""

    values: Array  # (cases, features), NaN where missing
    rows: Array | None

    @classmethod
    def of(cls, people: People, features: Array) -> Self:
        """The people of a single run, when they have these `features`."""
        rows = people.arrivals.rows
        return cls(people.values(features).reshape(-1, features.shape[-1]), None if rows is None else rows[0])

    @classmethod
    def everyone(cls, people: People) -> Self:
        """All rows of the source's table; without one, these people."""
        table = people.source.table
        if table is None:
            return cls.of(people, people.reported)
        return cls(numeric_values(table, people.source.schema.features), np.arange(len(table)))

    def take(self, chosen: Array) -> "Cases":
        return Cases(self.values[chosen], None if self.rows is None else self.rows[chosen])

    def sample(self, most: int) -> "Cases":
        count = len(self.values)
        return self.take(np.random.default_rng(0).choice(count, min(count, most), replace=False))

    def frame(self, source: Source) -> pd.DataFrame:
        frame = input_frame(source, self.values, self.rows)
        if source.table is None:
            return frame
        # Probes also vary the fixed features, which `input_frame` copies from the table.
        for name, values in as_written(source, self.values, self.rows).items():
            if source.schema.features[name].change == "none":
                own = frame[name].to_numpy(dtype=float, na_value=np.nan)
                if not np.array_equal(values, own, equal_nan=True):
                    whole = frame[name].dtype.kind in "iu" and (values == np.rint(values)).all()
                    frame[name] = values.astype(np.int64) if whole else values
        return frame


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

    def accepts(self, cases: Cases) -> Array:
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

    def score(self, cases: Cases) -> Array:
        """The probability of the good class or, if the model has none, its `margin`."""
        return self._probabilities(cases)[0] if self.has_probabilities else self.margin(cases)

    def margin(self, cases: Cases) -> Array:
        """The decision function, turned so that more is better."""
        margins = self._numbers("decision_function", cases)
        for_second_class = margins[:, 0] if margins.shape[1] == 1 else margins[:, 1] - margins[:, 0]
        return for_second_class if self.good else -for_second_class

    def log_odds(self, cases: Cases) -> Array:
        good, bad = np.maximum(self._probabilities(cases), np.finfo(float).tiny)
        return np.log(good) - np.log(bad)

    def _probabilities(self, cases: Cases) -> tuple[Array, Array]:
        columns = list(self._numbers("predict_proba", cases).T)
        if len(columns) == 1:
            columns.insert(0, 1 - columns[0])
        return columns[self.good], columns[1 - self.good]

    def _numbers(self, method: str, cases: Cases) -> Array:
        numbers = self._ask(method, cases).astype(float).reshape(len(cases.values), -1)
        if numbers.shape[1] > 2 or np.isnan(numbers).any():
            raise InputError(
                f"The model's {method} must give each person one or two numbers, none of them NaN. "
                "Check that it has two classes, handles missing cells, and can score every value that the "
                "`min` and `max` in `features` allow."
            )
        return numbers

    def _ask(self, method: str, cases: Cases) -> Array:
        inputs = self.layout.of(cases.frame(self.source))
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
