"""Fitting a copy of any estimator, with row weights and with nothing left to chance."""

from copy import deepcopy
from inspect import Parameter, signature
from typing import Any

from sklearn.base import clone

from gameable.core.arrays import Column
from gameable.core.errors import InputError
from gameable.core.rules.black_box.adapter import failure


def fitted_copy(estimator: Any, inputs: Any, labels: Column, weight: Column | None = None) -> Any:
    """A copy fitted to `inputs`. Random states left open become 0, so that a seed settles a run."""
    if not hasattr(estimator, "fit"):
        raise InputError(
            f"The model ({type(estimator).__name__}) has no `fit`, so it cannot be retrained. Give its "
            "scikit-learn classifier as `learner`, or remove retrain_every."
        )
    copy = _unfitted_copy(estimator)
    settings = _settings(copy)
    changes: dict[str, Any] = dict.fromkeys(_left_open("random_state", settings), 0)
    if settings.get("enable_categorical") is False and "category" in list(getattr(inputs, "dtypes", ())):
        changes["enable_categorical"] = True  # XGBoost would refuse the table
    if changes:
        copy.set_params(**changes)
    for each in settings.values():
        # A splitter is no estimator, so its own settings are not listed.
        shuffles = hasattr(each, "get_n_splits") and getattr(each, "shuffle", True)
        if shuffles and getattr(each, "random_state", 0) is None:
            each.random_state = 0
    keywords = {} if weight is None else dict.fromkeys(_weight_keywords(copy, needed=True), weight)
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
        for each in parts_of(estimator)
        if hasattr(type(each), "get_cat_feature_indices")
    }
    return deepcopy(estimator, fresh) if fresh else clone(estimator, safe=False)


def _settings(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}


def parts_of(estimator: Any) -> list[Any]:
    """The estimator, and all that is among its settings."""
    return [estimator, *_settings(estimator).values()]


def told_of(good: Any, estimator: Any) -> Any:
    """A `StrategicClassifier`, alone or inside another model, that names no `favorable` class gets this."""
    settings = _settings(estimator)
    unset = [
        key
        for key in _left_open("favorable", settings)
        if key.removesuffix("favorable") + "scenario" in settings
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, good)) if unset else estimator


def _left_open(name: str, settings: dict[str, Any]) -> list[str]:
    return [key for key, value in settings.items() if key.split("__")[-1] == name and value is None]


def _weight_keywords(estimator: Any, *, needed: bool) -> list[str]:
    """Those of `fit`. In a Pipeline the last step must take weights, and the others may."""
    if steps := getattr(estimator, "steps", None):
        return [
            f"{name}__{keyword}"
            for place, (name, step) in enumerate(steps, 1)
            for keyword in _weight_keywords(step, needed=needed and place == len(steps))
        ]
    taken = signature(estimator.fit).parameters if hasattr(estimator, "fit") else {}
    if "sample_weight" in taken:
        return ["sample_weight"]
    if not needed:
        return []
    # scikit-learn's searches and ensembles pass keywords on. Another class might drop them in silence.
    passes_on = any(each.kind is Parameter.VAR_KEYWORD for each in taken.values())
    if passes_on and type(estimator).__module__.startswith("sklearn."):
        inner = getattr(estimator, "estimator", None)
        return ["sample_weight"] if inner is None else _weight_keywords(inner, needed=True)
    raise InputError(
        f"{type(estimator).__name__} cannot be fitted with row weights, as its `fit` has no sample_weight. "
        "Choose a model that has, or give this one already fitted and do not retrain it."
    )
