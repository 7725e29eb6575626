"""Fitting a rule to the people whom the Institution has seen. To add a learner, list it in `LEARNERS`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gameable.core.arrays import Array
from gameable.core.errors import InputError
from gameable.core.logistic import fit_logistic
from gameable.core.population import People
from gameable.core.rules import LinearRule, Rule

if TYPE_CHECKING:
    from gameable.core.parameters import Parameters

# In spreads from the median. One wild outlier would otherwise stall the solver.
_OUTLIER = 100.0
# The exact SVM takes quadratic time.
_EXACT_SVM_PEOPLE = 2000


@dataclass(frozen=True, eq=False)
class Training:
    """What one fit sees: the `reported` features and `qualified` of the people of a single run."""

    people: People
    previous: Rule | None = None  # the rule being replaced, before any shift; None in round 1

    @property
    def qualified(self) -> Array:
        return self.people.qualified[0]

    @property
    def one_class(self) -> bool:
        return bool(self.qualified.all() or not self.qualified.any())

    def fallback(self) -> Rule:
        """The rule when there is nothing to tell apart: the last one, or else accept all or none."""
        if self.previous is not None:
            return self.previous
        return LinearRule.of(np.zeros(self.people.real.shape[-1]), -1.0 if self.qualified.any() else 1.0)


def learn(training: Training, parameters: Parameters) -> Rule:
    if parameters.weights is not None:
        return _scorecard(training.people, parameters)
    if not isinstance(parameters.learner, str):
        return _estimator(training, parameters)
    return (
        training.fallback() if training.one_class else LEARNERS[parameters.learner].fit(training, parameters)
    )


def _scorecard(people: People, parameters: Parameters) -> LinearRule:
    schema, table, given = people.source.schema, people.source.table, parameters.weights
    weights = np.array([given.get(name, 0.0) for name in schema.names] if isinstance(given, dict) else given)
    offsets = None
    if table is not None and people.arrivals.missing is not None:
        # A missing cell scores as the column's median.
        offsets = table[list(schema.names)].isna().to_numpy() @ (weights * (schema.median - schema.center))
    return LinearRule.of(weights * schema.unit, parameters.threshold - weights @ schema.center, offsets)


def _logistic(training: Training, parameters: Parameters) -> LinearRule:
    return _linear_fit(fit_logistic, training, _log_odds(parameters.cutoff))


def _svm(training: Training, parameters: Parameters) -> LinearRule:
    from scipy import sparse
    from sklearn.svm import SVC, LinearSVC

    small = training.people.count <= _EXACT_SVM_PEOPLE and np.abs(_tamed(training)).max() <= _OUTLIER

    def fit(inputs: Any, good: Array) -> tuple[Array, float]:
        svm = (SVC(kernel="linear") if small else LinearSVC(dual=False)).fit(inputs, good)
        return (svm.coef_.toarray() if sparse.issparse(svm.coef_) else svm.coef_)[0], svm.intercept_[0]

    return _linear_fit(fit, training, 0.0)


def _simplex_logistic(training: Training, parameters: Parameters) -> LinearRule:
    from gameable.core.simplex import fit_simplex_logistic

    if categories := training.people.source.schema.categories:
        raise InputError(
            f"simplex-logistic takes numeric features only, but {categories[0]!r} is a category. "
            "List the numeric ones in `features`, or choose another learner."
        )
    weights, threshold = fit_simplex_logistic(_tamed(training), training.qualified)
    return LinearRule.of(weights, threshold + _log_odds(parameters.cutoff))


def _estimator(training: Training, parameters: Parameters) -> Rule:
    from gameable.core.estimators.rules import estimator_rule

    return estimator_rule(parameters.learner, training, parameters)


def _linear_fit(
    fit: Callable[[Any, Array], tuple[Array, float]], training: Training, needed_score: float
) -> LinearRule:
    from gameable.core.design import design_matrix, split_coefficients

    source, rows = training.people.source, training.people.arrivals.rows
    inputs = design_matrix(_tamed(training), source, None if rows is None else rows[0])
    coefficients, intercept = fit(inputs, training.qualified)
    weights, offsets = split_coefficients(coefficients, source)
    return LinearRule.of(weights, needed_score - intercept, offsets)


def _tamed(training: Training) -> Array:
    features = training.people.reported[0]
    reach = _OUTLIER * training.people.source.schema.magnitude
    within = max(features.max(), -features.min()) <= reach.min()
    return features if within else np.clip(features, -reach, reach)


def _log_odds(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))


class Learner(NamedTuple):
    fit: Callable[[Training, Parameters], Rule]
    linear: bool = True
    has_probabilities: bool = True


LEARNERS = {
    "logistic": Learner(_logistic),
    "svm": Learner(_svm, has_probabilities=False),
    "simplex-logistic": Learner(_simplex_logistic),
    "optimal": Learner(_logistic, has_probabilities=False),  # the start of the Institution's search
    "forest": Learner(_estimator, linear=False),
    "boosting": Learner(_estimator, linear=False),
}
