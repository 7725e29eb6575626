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


IMITATORS = Need(lambda p: p.has_role("imitator"), "there are imitators")
PERCEIVERS = Need(lambda p: p.has_role("perceiver"), "there are perceivers")
TABLE = Need(lambda p: p.data is not None, "`data` is given")
ONE_FEATURE = Need(lambda p: p.preset == "transparency", "the preset is `transparency`")
BUDGET = Need(lambda p: any(each.budget is not None for each in p.variants()), "there is a `budget`")
DERIVED_COST = Need(
    lambda p: any(each.fake_cost is None or each.penalty is None for each in p.variants()),
    "`fake_cost` or `penalty` is left unset",
)
DETECTION = Need(lambda p: p.detection > 0, "`detection` is above 0")
NETWORK = Need(lambda p: isinstance(p.network, str), "`network` names a kind of network")
LEARNED = Need(lambda p: p.weights is None, "the rule is learned")
OWN_MODEL = Need(lambda p: not isinstance(p.learner, str), "`learner` is your own estimator")
PROBABILITIES = Need(
    lambda p: (not p.named_learner or p.named_learner.has_probabilities) and p.anticipate == "none",
    "the threshold comes from the learner's probabilities",
)
NON_LINEAR = Need(lambda p: not p.surely_linear, "the rule is not linear")
WEIGHTS_SHOWN = Need(
    lambda p: p.explanation == "weights" or p.surely_linear or not isinstance(p.learner, str),
    "people are shown weights",
)
ROUNDS = Need(lambda p: p.rounds > 1, "there are several `rounds`")
RETRAINING = Need(lambda p: p.retrains, "the rule is retrained within the `rounds`")
