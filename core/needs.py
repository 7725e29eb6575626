"""The conditions under which a parameter has an effect. `parameters.py` says which has which."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Need(NamedTuple):
    """A condition on the other parameters, and the words that finish "It matters only when ..."."""

    holds: Callable[[Any], bool]
    wording: str


class NoEffect(NamedTuple):
    """A case that only the whole scenario shows, in which a parameter has no effect."""

    holds: Callable[[Any], bool]  # of a `Setup`
    reason: str


def _of_built_in(holds: Callable[[Any], bool], wording: str) -> Need:
    """A need that rests on what the built-in agents do. A user's may read any parameter."""
    return Need(lambda p: p.agent_classes is not None or holds(p), wording)


def _can(p: Any, change: str) -> bool:
    """Features are known once a scenario is prepared."""
    features = p.features
    return features is None or any(
        each.change in ("both", change) or (change == "fake" and each.blank != "fixed")
        for each in features.values()
    )


def _derives_a_cost(p: Any) -> bool:
    return any(
        each.fake_cost is None or (each.penalty is None and PENALISED.holds(p)) for each in p.variants()
    )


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
    lambda p: (
        p.features is None
        or (
            len(p.features) > 1
            and (
                sum(not each.categorical for each in p.features.values()) > 1
                or any(each.categorical and each.change == "fake" for each in p.features.values())
            )
        )
    ),
    "there are several numeric features",
)
IMITATING = _of_built_in(lambda p: any(each.imitation > 0 for each in p.variants()), "`imitation` is above 0")
DETECTION = Need(lambda p: p.detection > 0, "`detection` is above 0")
NETWORK = Need(lambda p: isinstance(p.network, str), "`network` names a kind of network")
LEARNED = Need(lambda p: p.weights is None, "the rule is learned")
OWN_MODEL = Need(
    lambda p: not (isinstance(p.learner, str) or getattr(p.learner, "needs_threshold", False)),
    "`learner` is your own estimator",
)
PROBABILITIES = Need(
    lambda p: (
        (p.made_by.has_probabilities or not p.made_by.built_in)
        and p.threshold is None
        and p.anticipate == "none"
        and p.group_thresholds == "same"
    ),
    "the threshold comes from the learner's probabilities",
)
WEIGHTS_SHOWN = _of_built_in(lambda p: p.explanation == "weights", "people are shown weights")
REASONS = Need(lambda p: p.explanation == "reasons", "`explanation` is `reasons`")
PEERS = Need(lambda p: p.explanation == "peers", "`explanation` is `peers`")
LOOKING = _of_built_in(
    lambda p: p.explanation == "peers" or (IMITATORS.holds(p) and IMITATING.holds(p)),
    "there are imitators with `imitation` above 0, or `explanation` is `peers`",
)
NO_CAPACITY = Need(lambda p: p.capacity is None, "there is no `capacity`")
PENALISED = Need(
    lambda p: p.detection > 0 or any(each.caught for each in (p.features or {}).values()),
    "`detection` is above 0 or a feature is checked",
)
ROUNDS = Need(lambda p: p.rounds > 1, "there are several `rounds`")
RETRAINING = Need(lambda p: p.retrains, "the rule is retrained within the `rounds`")

WHOLE_TABLE = NoEffect(
    lambda s: s.source.table is not None and s.parameters.n_people == s.source.size,
    "it matters only when `n_people` takes a sample of the table",
)
ALL_IMITATE = NoEffect(
    lambda s: (
        s.mix.built_in
        and s.parameters.explanation != "peers"
        and all(each.imitator_share == 1 for each in s.parameters.variants())
    ),
    "everyone is an imitator, so there is nobody to imitate",
)


def _unanticipated(holds: Callable[[Any], bool], reason: str) -> NoEffect:
    """With anticipation such a setting still chooses how the rule is searched for."""
    return NoEffect(lambda s: s.mix.built_in and not s.parameters.anticipates and holds(s), reason)


# On a preset with perceivers, imitators take their places, which changes more than imitation does.
NO_IMITATION = _unanticipated(
    lambda s: (
        "perceiver_share" not in s.usual and not any(each.imitation for each in s.parameters.variants())
    ),
    "it matters only when `imitation` is above 0",
)
NO_MOVES = _unanticipated(lambda s: not s.source.schema.space.can_change, "no feature can change")
