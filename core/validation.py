"""Turning settings into `Parameters`, with errors that say what to mend."""

import typing
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from gameable.core.arrays import plain
from gameable.core.errors import InputError, near_name_hint
from gameable.core.features import Feature
from gameable.core.parameters import ABOUT, Parameters, learner_of

_SHARE_ERROR = 1e-9
_FREE_FORM = ("data", "test_data", "learner", "network", "agent_classes", "outcome", "cost")
_SEEDS = ("rng", "seed", "random_state")
_INFINITE = (np.inf, "inf", "infinity")
_UNLIMITED = {
    "budget": " For no limit, leave it unset.",
    "benefit": " For a benefit that never holds anyone back, give a large one such as 1e9.",
}
_UNSET_WORDS = ("none", "null", "")


def validated(settings: Mapping[str, Any]) -> Parameters:
    """Check each setting's type and range, and that they do not contradict one another."""
    parameters = _parsed(settings)
    if parameters.groups is not None:
        groups = {plain(group): _overrides(group, each) for group, each in parameters.groups.items()}
        parameters = parameters.model_copy(update={"groups": groups or None})
    for group in (None, *(parameters.groups or ())):
        _check_shares(parameters.for_group(group), group)
    _check_objects(parameters)
    _check_scorecard(parameters)
    if parameters.group_thresholds != "same" and parameters.capacity is not None:
        raise InputError("`group_thresholds` and `capacity` both settle the threshold. Keep one of them.")
    return parameters


def check_name(name: str) -> None:
    if name in _SEEDS:
        raise InputError(
            f"{name} is not a parameter. Give the seed as --seed, as seed= to a function such as run, or as "
            "rng= to StrategicModel. A sweep gives each of its `replicates` a seed of its own."
        )
    if name not in ABOUT:
        raise InputError(f"There is no parameter {name!r}. {near_name_hint(name, ABOUT)}")


def choices(name: str) -> tuple[str, ...]:
    """The words that a parameter accepts; empty if it is not a choice."""
    annotation = Parameters.model_fields[name].annotation
    is_literal = typing.get_origin(annotation) is typing.Literal
    return ABOUT[name].choices or (typing.get_args(annotation) if is_literal else ())


def idle_reason(name: str, parameters: Parameters) -> str | None:
    """Why a parameter can have no effect in this scenario, or None if it can have one."""
    unmet = (need.wording for need in ABOUT[name].needs if not need.holds(parameters))
    return next((f"it matters only when {wording}" for wording in unmet), None)


def _parsed(settings: Mapping[str, Any]) -> Parameters:
    for name in settings:
        check_name(name)
    try:
        parameters = Parameters(**{name: _tidied(name, value) for name, value in settings.items()})
    except ValidationError as error:
        raise InputError(_worded(error)) from None
    for name in settings:
        value, known = getattr(parameters, name), ABOUT[name].choices
        if known and isinstance(value, str) and value not in known:
            raise InputError(f"There is no {name} {value!r}. {near_name_hint(value, known)}")
    return parameters


def _tidied(name: str, value: Any) -> Any:
    """The value without the differences of form that do not change its meaning."""
    if name == "features":
        return _tidied_features(value)
    if name not in _FREE_FORM:
        value = plain(value)
    field = Parameters.model_fields[name]
    if isinstance(value, bool) and ABOUT[name].usual:
        raise InputError(f"{name} must be a number, not {value!r}.")
    if name == "weights" and isinstance(value, int | float):
        return [value]
    if not isinstance(value, str) or ABOUT[name].names:
        return value
    word = value.strip().lower()
    if word in _UNSET_WORDS and field.default is None:
        return None
    if name in ("outcome", "knockouts"):  # these name columns, whose letter case may matter
        return value
    word = word.replace("_", "-") if choices(name) or name == "preset" else word
    return next((each for each in choices(name) if each.replace("_", "-") == word), word)


def _tidied_features(features: Any) -> Any:
    if isinstance(features, list | tuple):
        return {name: {} for name in features}
    if not isinstance(features, Mapping):
        return features
    return {name: _tidied_feature(each) for name, each in features.items()}


def _tidied_feature(feature: Any) -> Any:
    if isinstance(feature, str):
        feature = {"change": feature}
    if not isinstance(feature, Mapping):
        return feature
    tidy = {
        key: each.strip().lower() if isinstance(each, str) else plain(each) for key, each in feature.items()
    }
    for key in ("formula", "follows"):  # these name columns, whose letter case matters
        if isinstance(tidy.get(key), str):
            tidy[key] = None if tidy[key] == "none" else feature[key]
    return tidy


def _worded(error: ValidationError) -> str:
    problems = error.errors(include_url=False)
    # Each branch of a union complains; the deepest complaint is from the branch that was meant.
    problem = max(
        (each for each in problems if each["loc"][0] == problems[0]["loc"][0]), key=lambda p: len(p["loc"])
    )
    path = [str(part) for part in problem["loc"] if "[" not in str(part) or problem["loc"][0] == "features"]
    name, given = ".".join(path), problem["input"]
    if problem["type"] == "extra_forbidden":
        return f"There is no setting {name!r}. {near_name_hint(path[-1], Feature.model_fields)}"
    if problem["type"] == "value_error":
        return f"{name}: {problem['ctx']['error']}."
    if problem["type"] == "finite_number" or (isinstance(given, float) and np.isnan(given)):
        advice = _UNLIMITED.get(name, "") if given in _INFINITE else ""
        return f"{name} must be a finite number, not {given!r}.{advice}"
    for kind, words in (("le", "at most"), ("lt", "below"), ("ge", "at least"), ("gt", "above")):
        if kind in problem.get("ctx", {}):
            return f"{name} must be {words} {problem['ctx'][kind]:,.10g}, not {given!r}."
    demand = problem["msg"].removeprefix("Input should ").split(", unable")[0].split(", got")[0]
    return f"{name} must {demand}, not {given!r:.80}."


def _overrides(group: object, overrides: Mapping[str, Any]) -> dict[str, Any]:
    try:
        parsed = _parsed(overrides)
    except InputError as error:
        raise InputError(f"In group {group!r}: {error}") from None
    for name in overrides:
        if not ABOUT[name].per_group:
            allowed = ", ".join(each for each, about in ABOUT.items() if about.per_group)
            raise InputError(f"In group {group!r}: {name} cannot differ by group. These can: {allowed}.")
    return {name: getattr(parsed, name) for name in overrides}


def _check_shares(parameters: Parameters, group: object) -> None:
    imitators, perceivers = parameters.imitator_share, parameters.perceiver_share
    if imitators + perceivers > 1 + _SHARE_ERROR:
        where = "" if group is None else f" in group {group!r}"
        raise InputError(
            f"imitator_share ({imitators:g}) and perceiver_share ({perceivers:g}) add up to more "
            f"than 1{where}. Lower one of them."
        )


def _check_objects(parameters: Parameters) -> None:
    learner, network, outcome = parameters.learner, parameters.network, parameters.outcome
    if isinstance(learner, type):
        raise InputError(f"learner must be an instance: write {learner.__name__}().")
    kind = learner_of(learner)
    if not (
        kind.can_refit or kind.scorecard or kind.has_probabilities or hasattr(learner, "decision_function")
    ):
        raise InputError(
            f"learner must be one of {', '.join(choices('learner'))}, a points table, or a classifier with "
            f"predict_proba or decision_function; not {learner!r:.80}."
        )
    if parameters.retrains and not (kind.can_refit or kind.scorecard):
        raise InputError(
            f"The model ({type(learner).__name__}) has no fit method, so it cannot be retrained. "
            "Remove retrain_every."
        )
    if not (parameters.cost is None or callable(parameters.cost)):
        raise InputError(
            f"cost must be a function cost(real, improve, fake), from Python; not {parameters.cost!r:.80}."
        )
    if not (isinstance(outcome, str | None) or callable(outcome) or hasattr(outcome, "predict_proba")):
        raise InputError(
            "outcome must be a column of chances, a function of the table of real features, or a fitted "
            f"classifier with predict_proba; not {outcome!r:.80}."
        )
    if not (network is None or isinstance(network, str) or hasattr(network, "adjacency")):
        raise InputError(
            f"network must be one of {', '.join(choices('network'))}, or a NetworkX graph; "
            f"not {network!r:.80}."
        )


def _check_scorecard(parameters: Parameters) -> None:
    if parameters.made_by.points_table:
        if parameters.threshold is None and parameters.made_by.needs_threshold:
            raise InputError(
                "A points table needs `threshold`, the points at or above which an application is accepted "
                "(--set threshold=600)."
            )
        if parameters.retrains:
            raise InputError("A points table is fixed, so it cannot be retrained. Remove retrain_every.")
        if parameters.cost is not None:
            raise InputError(
                "The way into a points table is solved for the built-in costs, so `cost` cannot apply. "
                "Leave it unset, and price each feature with its `unit` and `fake_unit`."
            )
        if any(each.budget is not None and each.budget_on == "score" for each in parameters.variants()):
            raise InputError(
                "A budget on the score goes by a linear rule's weights, which a points table lacks. "
                "Set budget_on to distance or cost."
            )
    elif (parameters.weights is None) != (parameters.threshold is None):
        raise InputError(
            "A scorecard needs both weights and threshold. To move a learned rule, "
            "use cutoff or threshold_shift."
        )
    if parameters.weights is not None and parameters.retrains:
        raise InputError(
            "A scorecard is fixed, so it cannot be retrained. Remove retrain_every or the weights."
        )
