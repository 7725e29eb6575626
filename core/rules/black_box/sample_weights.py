"""Handing row weights to the `fit` of any estimator."""

from inspect import Parameter, signature
from typing import Any

from gameable.core.arrays import Column
from gameable.core.errors import InputError


def weight_keywords(estimator: Any, weight: Column | None) -> dict[str, Column]:
    """The keywords for `fit`. In a Pipeline the last step must take weights, and the others may."""
    return {} if weight is None else dict.fromkeys(_keywords(estimator, needed=True), weight)


def _keywords(estimator: Any, *, needed: bool) -> list[str]:
    if steps := getattr(estimator, "steps", None):
        return [
            f"{name}__{keyword}"
            for place, (name, step) in enumerate(steps, 1)
            for keyword in _keywords(step, needed=needed and place == len(steps))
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
        return ["sample_weight"] if inner is None else _keywords(inner, needed=True)
    raise InputError(
        f"{type(estimator).__name__} cannot be fitted with row weights, as its `fit` has no sample_weight. "
        "Choose a model that has, or give this one already fitted and do not retrain it."
    )
