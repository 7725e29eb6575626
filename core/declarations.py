"""The vocabulary in which a parameter is declared: its wording, its range and when it has an effect."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Section = Literal["population", "people", "institution", "time"]


class Need(NamedTuple):
    """A condition on the other parameters, and the words that finish "It matters only when ..."."""

    holds: Callable[[Any], bool]
    wording: str


@dataclass(frozen=True)
class About:
    """What the manual, the dashboard and the sweeps need to know about a parameter."""

    section: Section
    title: str
    help: str
    symbol: str = ""
    usual: tuple[float, float, float] | None = None  # from, to and step, for sliders and sensitivity
    choices: tuple[str, ...] = ()  # the names on offer, where an object may be given instead
    needs: tuple[Need, ...] = ()
    per_group: bool = False  # `groups` may override it
    broadcasts: bool = False  # a sweep may pass an array of values, shaped (cells..., 1, 1)


def _of_built_in(holds: Callable[[Any], bool], wording: str) -> Need:
    """A need that rests on what the built-in agents do. A user's may read any parameter."""
    return Need(lambda p: p.agent_classes is not None or holds(p), wording)


def _can(p: Any, change: str) -> bool:
    """Features are known once a scenario is prepared."""
    features = p.features
    return features is None or any(
        each.change in ("both", change) and not each.categorical for each in features.values()
    )


def _derives_a_cost(p: Any) -> bool:
    return any(each.fake_cost is None or (each.penalty is None and p.detection > 0) for each in p.variants())


IMITATORS = Need(lambda p: p.has_role("imitator"), "there are imitators")
PERCEIVERS = Need(lambda p: p.has_role("perceiver"), "there are perceivers")
TABLE = Need(lambda p: p.data is not None, "`data` is given")
ONE_FEATURE = Need(lambda p: p.preset == "transparency", "the preset is `transparency`")
BUDGET = Need(lambda p: any(each.budget is not None for each in p.variants()), "there is a `budget`")
DERIVED_COST = Need(_derives_a_cost, "`fake_cost` is left unset, or `penalty` is under detection")
FAKING = _of_built_in(lambda p: _can(p, "fake"), "some feature can be faked")
IMPROVING_PRICED = _of_built_in(
    lambda p: _can(p, "improve") or (_can(p, "fake") and _derives_a_cost(p)),
    "some feature can be improved, or another cost is derived from it",
)
SEVERAL_FEATURES = _of_built_in(
    lambda p: p.features is None or sum(not each.categorical for each in p.features.values()) > 1,
    "there are several numeric features",
)
IMITATING = _of_built_in(lambda p: any(each.imitation > 0 for each in p.variants()), "`imitation` is above 0")
DETECTION = Need(lambda p: p.detection > 0, "`detection` is above 0")
NETWORK = Need(lambda p: isinstance(p.network, str), "`network` names a kind of network")
LEARNED = Need(lambda p: p.weights is None, "the rule is learned")
OWN_MODEL = Need(lambda p: not isinstance(p.learner, str), "`learner` is your own estimator")
PROBABILITIES = Need(
    lambda p: (not p.named_learner or p.named_learner.has_probabilities) and p.anticipate == "none",
    "the threshold comes from the learner's probabilities",
)
NON_LINEAR = Need(lambda p: not p.surely_linear, "the rule is not linear")
WEIGHTS_SHOWN = _of_built_in(
    lambda p: p.explanation == "weights" or p.surely_linear or not isinstance(p.learner, str),
    "people are shown weights",
)
ROUNDS = Need(lambda p: p.rounds > 1, "there are several `rounds`")
RETRAINING = Need(lambda p: p.retrains, "the rule is retrained within the `rounds`")
