"""Fitting a rule to the people whom the Institution has seen."""

from typing import Any

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector, dot
from gameable.core.counting import mean
from gameable.core.logistic import fit_logistic, logit
from gameable.core.parameters import Parameters
from gameable.core.people.indicators import Indicators, design_matrix
from gameable.core.people.population import People
from gameable.core.rules.card.rule import points_rule
from gameable.core.rules.linear import LinearRule
from gameable.core.rules.rule import Rule
from gameable.core.rules.training import Training

# In spreads from the median. One wild outlier would otherwise stall the solver.
WILD = 100
_MOVED_FAR = 10
# The exact SVM takes quadratic time.
_EXACT_SVM_PEOPLE = 2000

# A linear rule cannot suit both the usual values of a feature and a few wild ones. Which to give up depends
# on the table, so each way is tried and judged by how it ranks people on their values as they are.
_FEW = 0.0005  # of the people; fewer wild values than this do little harm once they are capped
_MOST_FEATURES = 5
_MOST_PEOPLE = 30_000
_CLEARLY_BETTER = 0.97


def learn(training: Training, parameters: Parameters) -> Rule:
    p = parameters
    if p.weights is not None:
        names = training.people.source.schema.names
        weights = [p.weights.get(name, 0.0) for name in names] if isinstance(p.weights, dict) else p.weights
        assert p.threshold is not None
        return LinearRule.in_own_units(weights, p.threshold, training.people)
    if p.made_by.points_table:
        return points_rule(training, p)
    if not p.made_by.linear:
        return _estimator(training, p)
    return training.fallback() if training.one_class else _LINEAR_FITS[p.learner](training, p)


def _logistic(training: Training, parameters: Parameters) -> LinearRule:
    people = training.people
    features, indicators = people.reported[0], _indicators(training)
    if wild := _wild_bounds(people):
        centre, reach = wild
        coefficients, intercept = _fit_despite_wild_values(features - centre, reach, indicators, training)
        intercept -= float(dot(coefficients[: len(centre)], centre))
    else:
        inputs = design_matrix(features, indicators)
        coefficients, intercept = fit_logistic(inputs, training.qualified, training.weight)
    return LinearRule.fitted(coefficients, logit(parameters.cutoff) - intercept, people.source)


def _svm(training: Training, parameters: Parameters) -> LinearRule:
    from scipy import sparse
    from sklearn.svm import SVC, LinearSVC

    features = _tamed(training.people)
    people = training.people.count if training.weight is None else training.weight.sum()
    small = people <= _EXACT_SVM_PEOPLE and np.abs(features).max() <= WILD
    svm = SVC(kernel="linear") if small else LinearSVC(dual=False)
    svm.fit(design_matrix(features, _indicators(training)), training.qualified, training.weight)
    coefficients = svm.coef_.toarray() if sparse.issparse(svm.coef_) else svm.coef_
    return LinearRule.fitted(coefficients[0], 0.0 - svm.intercept_[0], training.people.source)


def _simplex_logistic(training: Training, parameters: Parameters) -> LinearRule:
    from gameable.core.rules.simplex import fit_simplex_logistic

    seen = ~training.people.source.schema.space.hidden  # a column of zeros would still take a share
    weights, features = np.zeros(len(seen)), _tamed(training.people)
    features = features if seen.all() else features[:, seen]
    weights[seen], threshold = fit_simplex_logistic(features, training.qualified, training.weight)
    return LinearRule.of(weights, threshold + logit(parameters.cutoff))


def _estimator(training: Training, parameters: Parameters) -> Rule:
    from gameable.core.rules.black_box.rules import estimator_rule

    return estimator_rule(training, parameters)


_LINEAR_FITS = {
    "logistic": _logistic,
    "svm": _svm,
    "simplex-logistic": _simplex_logistic,
    "optimal": _logistic,  # the start of the Institution's search
}


def _indicators(training: Training) -> Any:
    indicators = Indicators.of_source(training.people.source)
    return None if indicators is None else indicators.of_reports(training.people)


def _tamed(people: People) -> Matrix:
    if not (wild := _wild_bounds(people)):
        return people.reported[0]
    centre, reach = wild
    return np.clip(people.reported[0], centre - reach, centre + reach)


def _wild_bounds(people: People) -> tuple[Vector, Vector] | None:
    """A centre, and the reach from it beyond which values are wild; None if no value is."""
    features, usual = people.reported[0], people.source.schema.magnitude
    if max(features.max(), -features.min()) <= WILD * usual.min():
        return None
    centre, spread = np.zeros_like(usual), usual
    if people.reported is not people.arrivals.start:
        # Where most people have moved far, that is the new normal.
        far = np.quantile(np.abs(features), 0.75, axis=0) > _MOVED_FAR * usual
        centre = np.where(far, np.median(features, axis=0), 0.0)
        spread = np.where(far, np.maximum(np.quantile(np.abs(features - centre), 0.75, axis=0), usual), usual)
    reach = WILD * spread
    return (centre, reach) if np.abs(features - centre).max() > reach.min() else None


def _fit_despite_wild_values(
    features: Matrix, reach: Vector, indicators: Any, training: Training
) -> tuple[Vector, float]:
    """The coefficients and intercept of a fit to `features`, whose values beyond `reach` are wild."""
    good, weight, wild, numeric = training.qualified, training.weight, np.abs(features) > reach, len(reach)

    def fit(kept: Column, divisor: Vector) -> tuple[Vector, float]:
        """To the people who are `kept`. Each feature is divided by its `divisor` before it is capped."""
        capped = np.clip(features[kept] / divisor, -reach, reach)
        inputs = design_matrix(capped, None if indicators is None else indicators[kept])
        coefficients, intercept = fit_logistic(inputs, good[kept], None if weight is None else weight[kept])
        return np.append(coefficients[:numeric] / divisor, coefficients[numeric:]), intercept

    def error(kept: Column, divisor: Vector) -> float:
        from sklearn.metrics import roc_auc_score

        kept = kept & (np.random.default_rng(0).random(len(good)) < _MOST_PEOPLE / len(good))
        if len(np.unique(good[kept])) < 2:
            return np.inf
        coefficients = fit(kept, divisor)[0]
        offsets = 0.0 if indicators is None else indicators @ coefficients[numeric:]
        # One less the area under the ROC curve, in which no one row can count for much.
        return 1 - roc_auc_score(good, dot(coefficients[:numeric], features) + offsets, sample_weight=weight)

    best = np.ones(len(good), dtype=bool), np.ones(numeric)
    shares = mean(wild.T, weight)
    troubled = [each for each in np.argsort(-shares, kind="stable")[:_MOST_FEATURES] if shares[each] >= _FEW]
    least = error(*best) if troubled else np.inf
    for feature in troubled:
        kept, divisor = best
        uncapped = divisor.copy()
        uncapped[feature] = np.abs(features[:, feature]).max() / reach[feature]
        for trial in ((kept, uncapped), (kept & ~wild[:, feature], divisor)):
            if (found := error(*trial)) < _CLEARLY_BETTER * least:
                best, least = trial, found
    return fit(*best)
