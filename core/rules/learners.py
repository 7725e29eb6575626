"""Fitting a rule to the people whom the Institution has seen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gameable.core.arrays import Column, Matrix, Vector, dot
from gameable.core.counting import mean
from gameable.core.logistic import fit_logistic, logit
from gameable.core.parameters import Parameters
from gameable.core.people.frames import Indicators, design_matrix
from gameable.core.people.population import People
from gameable.core.rules.card.rule import CardClassifier, points_rule
from gameable.core.rules.card.scorecard import Scorecard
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
    if parameters.weights is not None:
        return _scorecard(training.people, parameters)
    if isinstance(parameters.learner, Scorecard):
        return _card(parameters.learner, training, parameters)
    if not isinstance(parameters.learner, str):
        return _estimator(training, parameters)
    return training.fallback() if training.one_class else _FITS[parameters.learner](training, parameters)


def _scorecard(people: People, parameters: Parameters) -> LinearRule:
    names, given = people.source.schema.names, parameters.weights
    weights = [given.get(name, 0.0) for name in names] if isinstance(given, dict) else given
    assert weights is not None and parameters.threshold is not None  # noqa: PT018
    return LinearRule.in_own_units(weights, parameters.threshold, people)


def _card(card: Scorecard, training: Training, parameters: Parameters) -> Rule:
    rule, features = points_rule(card, training, parameters), training.people.source.schema.features
    if not any(features[name].formula for name in rule.tally.columns):
        return rule
    # A derived feature's bin follows its parents, so the features can no longer be chosen one by one.
    as_model = {"learner": CardClassifier(rule), "favorable_class": True, "cutoff": 0.5}
    return _estimator(Training(training.people), parameters.model_copy(update=as_model))


def _logistic(training: Training, parameters: Parameters) -> LinearRule:
    people, needed = training.people, logit(parameters.cutoff)
    if not (wild := _wild_bounds(training)):
        return _linear_fit(fit_logistic, people.reported[0], training, needed)
    centre, reach = wild
    coefficients, intercept = fit_despite_wild_values(
        people.reported[0] - centre, reach, training.qualified, _indicators(training), training.weight
    )
    intercept -= float(dot(coefficients[: len(centre)], centre))
    return LinearRule.fitted(coefficients, needed - intercept, people.source)


def _svm(training: Training, parameters: Parameters) -> LinearRule:
    from scipy import sparse
    from sklearn.svm import SVC, LinearSVC

    features = _tamed(training)
    people = training.people.count if training.weight is None else training.weight.sum()
    small = people <= _EXACT_SVM_PEOPLE and np.abs(features).max() <= WILD

    def fit(inputs: Any, good: Column, weight: Column | None) -> tuple[Vector, float]:
        svm = (SVC(kernel="linear") if small else LinearSVC(dual=False)).fit(inputs, good, weight)
        return (svm.coef_.toarray() if sparse.issparse(svm.coef_) else svm.coef_)[0], svm.intercept_[0]

    return _linear_fit(fit, features, training, 0.0)


def _simplex_logistic(training: Training, parameters: Parameters) -> LinearRule:
    from gameable.core.rules.simplex import fit_simplex_logistic

    seen = ~training.people.source.schema.space.hidden  # a column of zeros would still take a share
    weights, features = np.zeros(len(seen)), _tamed(training)
    features = features if seen.all() else features[:, seen]
    weights[seen], threshold = fit_simplex_logistic(features, training.qualified, training.weight)
    return LinearRule.of(weights, threshold + logit(parameters.cutoff))


def _estimator(training: Training, parameters: Parameters) -> Rule:
    from gameable.core.rules.black_box.rules import estimator_rule

    return estimator_rule(parameters.learner, training, parameters)


def _linear_fit(
    fit: Callable[[Any, Column, Column | None], tuple[Vector, float]],
    features: Matrix,
    training: Training,
    needed_score: float,
) -> LinearRule:
    inputs = design_matrix(features, _indicators(training))
    coefficients, intercept = fit(inputs, training.qualified, training.weight)
    return LinearRule.fitted(coefficients, needed_score - intercept, training.people.source)


def _indicators(training: Training) -> Any:
    indicators = Indicators.of_source(training.people.source)
    return None if indicators is None else indicators.of_reports(training.people)


def _tamed(training: Training) -> Matrix:
    features = training.people.reported[0]
    if not (wild := _wild_bounds(training)):
        return features
    centre, reach = wild
    return np.clip(features, centre - reach, centre + reach)


def _wild_bounds(training: Training) -> tuple[Vector, Vector] | None:
    """A centre, and the reach from it beyond which values are wild; None if no value is."""
    people = training.people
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


_FITS = {
    "logistic": _logistic,
    "svm": _svm,
    "simplex-logistic": _simplex_logistic,
    "optimal": _logistic,  # the start of the Institution's search
    "forest": _estimator,
    "boosting": _estimator,
}


class OutlierRemedy(NamedTuple):
    """Who is `kept` in a fit, and what each feature is divided by before it is capped."""

    kept: Column
    divisor: Vector


def fit_despite_wild_values(
    features: Matrix, reach: Vector, good: Column, indicators: Any, weight: Column | None = None
) -> tuple[Vector, float]:
    """The coefficients and intercept of a fit to `features`, whose values beyond `reach` are wild."""
    wild, numeric = np.abs(features) > reach, len(reach)

    def fit(remedy: OutlierRemedy, among: Any) -> tuple[Vector, float]:
        chosen = remedy.kept & among
        capped = np.clip(features[chosen] / remedy.divisor, -reach, reach)
        inputs = design_matrix(capped, None if indicators is None else indicators[chosen])
        coefficients, intercept = fit_logistic(
            inputs, good[chosen], None if weight is None else weight[chosen]
        )
        return np.append(coefficients[:numeric] / remedy.divisor, coefficients[numeric:]), intercept

    def error(remedy: OutlierRemedy) -> float:
        from sklearn.metrics import roc_auc_score

        sample = np.random.default_rng(0).random(len(good)) < _MOST_PEOPLE / len(good)
        if len(np.unique(good[remedy.kept & sample])) < 2:
            return np.inf
        coefficients = fit(remedy, sample)[0]
        offsets = 0.0 if indicators is None else indicators @ coefficients[numeric:]
        # One less the area under the ROC curve, in which no one row can count for much.
        return 1 - roc_auc_score(good, dot(coefficients[:numeric], features) + offsets, sample_weight=weight)

    best = OutlierRemedy(np.ones(len(good), dtype=bool), np.ones(len(reach)))
    shares = mean(wild.T, weight)
    troubled = [each for each in np.argsort(-shares, kind="stable")[:_MOST_FEATURES] if shares[each] >= _FEW]
    least = error(best) if troubled else np.inf
    for feature in troubled:
        uncapped = best.divisor.copy()
        uncapped[feature] = np.abs(features[:, feature]).max() / reach[feature]
        for trial in (best._replace(divisor=uncapped), best._replace(kept=best.kept & ~wild[:, feature])):
            if (found := error(trial)) < _CLEARLY_BETTER * least:
                best, least = trial, found
    return fit(best, np.True_)
