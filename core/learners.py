"""Fitting a rule to the people whom the Institution has seen. To add a learner, list it in `LEARNERS`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gameable.core.arrays import Array
from gameable.core.logistic import fit_logistic, logit
from gameable.core.population import People
from gameable.core.rules import LinearRule, Rule

if TYPE_CHECKING:
    from gameable.core.parameters import Parameters

# In spreads from the median. One wild outlier would otherwise stall the solver.
WILD = 100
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
        # A missing cell scores as the column's median, and a missing code as the number it is.
        offsets = table[list(schema.names)].isna().to_numpy() @ (weights * (schema.median - schema.center))
        for name, weight, center in zip(schema.names, weights, schema.center, strict=True):
            for code in schema.features[name].missing_codes:
                offsets += table[name].isin([code]).to_numpy(dtype=float) * weight * (code - center)
    return LinearRule.of(weights * schema.unit, parameters.threshold - weights @ schema.center, offsets)


def _logistic(training: Training, parameters: Parameters) -> LinearRule:
    people, needed = training.people, logit(parameters.cutoff)
    if not _has_wild_values(training):
        return _linear_fit(fit_logistic, people.reported[0], training, needed)
    from gameable.core.wild_values import fit_despite_wild_values

    rows = None if people.arrivals.rows is None else people.arrivals.rows[0]
    weights, intercept, offsets = fit_despite_wild_values(
        people.reported[0], _reach(training), training.qualified, people.source, rows
    )
    return LinearRule.of(weights, needed - intercept, offsets)


def _svm(training: Training, parameters: Parameters) -> LinearRule:
    from scipy import sparse
    from sklearn.svm import SVC, LinearSVC

    features = _tamed(training)
    small = training.people.count <= _EXACT_SVM_PEOPLE and np.abs(features).max() <= WILD

    def fit(inputs: Any, good: Array) -> tuple[Array, float]:
        svm = (SVC(kernel="linear") if small else LinearSVC(dual=False)).fit(inputs, good)
        return (svm.coef_.toarray() if sparse.issparse(svm.coef_) else svm.coef_)[0], svm.intercept_[0]

    return _linear_fit(fit, features, training, 0.0)


def _simplex_logistic(training: Training, parameters: Parameters) -> LinearRule:
    from gameable.core.simplex import fit_simplex_logistic

    weights, threshold = fit_simplex_logistic(_tamed(training), training.qualified)
    return LinearRule.of(weights, threshold + logit(parameters.cutoff))


def _estimator(training: Training, parameters: Parameters) -> Rule:
    from gameable.core.estimators.rules import estimator_rule

    return estimator_rule(parameters.learner, training, parameters)


def _linear_fit(
    fit: Callable[[Any, Array], tuple[Array, float]], features: Array, training: Training, needed_score: float
) -> LinearRule:
    from gameable.core.design import design_matrix, split_coefficients

    source, rows = training.people.source, training.people.arrivals.rows
    inputs = design_matrix(features, source, None if rows is None else rows[0])
    coefficients, intercept = fit(inputs, training.qualified)
    weights, offsets = split_coefficients(coefficients, source)
    return LinearRule.of(weights, needed_score - intercept, offsets)


def _tamed(training: Training) -> Array:
    features, reach = training.people.reported[0], _reach(training)
    return np.clip(features, -reach, reach) if _has_wild_values(training) else features


def _reach(training: Training) -> Array:
    return WILD * training.people.source.schema.magnitude


def _has_wild_values(training: Training) -> bool:
    features = training.people.reported[0]
    return bool(max(features.max(), -features.min()) > _reach(training).min())


class Learner(NamedTuple):
    fit: Callable[[Training, Parameters], Rule]
    title: str  # finishes "decided by ..."
    linear: bool = True
    has_probabilities: bool = True


LEARNERS = {
    "logistic": Learner(_logistic, "a logistic regression"),
    "svm": Learner(_svm, "a linear support vector machine", has_probabilities=False),
    "simplex-logistic": Learner(_simplex_logistic, "a logistic regression with non-negative weights"),
    # The logistic fit is the start of the Institution's search.
    "optimal": Learner(_logistic, "a linear rule that maximises utility", has_probabilities=False),
    "forest": Learner(_estimator, "a random forest", linear=False),
    "boosting": Learner(_estimator, "a gradient-boosted model", linear=False),
}
