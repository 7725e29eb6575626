"""Every parameter, declared once. Keywords, TOML keys, sweep axes, controls and the manual derive from it."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator

from gameable.core import needs as when
from gameable.core.cache import as_key
from gameable.core.features import Feature
from gameable.core.norms import NORMS

# What a parameter is of: who applies, what the lender does, how people respond, or the course of rounds.
Kind = Literal["table", "policy", "behaviour", "time"]
# The first thing that a parameter affects. Whatever runs share is keyed by the stages that it rests on.
Stage = Literal[
    "source",  # the table or the law that people come from, and their coordinates
    "arrival",  # who is drawn from it
    "fit",  # the first fit of the rule
    "response",  # what a rational person does, and what that is worth
    "network",  # who sees whom
    "mix",  # who behaves otherwise, and how
    "later",  # nothing before the first rule is published
]
Validity = bool | Callable[[Any], bool]

MAX_PEOPLE = 10_000_000
MAX_ROUNDS = 10_000
_HUGE = 1e100  # leaves room to square and sum without overflow

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=_HUGE)]
Signed = Annotated[float, Field(ge=-_HUGE, le=_HUGE)]
Name = str | int | float | bool
Names = Name | list[Name]

NETWORKS = ("random", "small-world", "scale-free")


@dataclass(frozen=True)
class About:
    """What the manual, the dashboard and the sweeps need to know about a parameter."""

    kind: Kind
    stage: Stage
    title: str
    help: str
    symbol: str = ""
    usual: tuple[float, float, float] | None = None  # from, to and step, for sliders and sensitivity
    choices: tuple[str, ...] = ()  # the names on offer, where an object may be given instead
    needs: tuple[when.Need, ...] = ()
    no_effect: tuple[when.NoEffect, ...] = ()
    per_group: bool = False  # `groups` may override it
    names: bool = False  # its value is a name or a text, so it may truly be the word "none"
    settles: bool = False  # other parameters take their defaults from it
    places_rule: bool = False  # it says which rule is published, and not how that is explained or checked
    simulated: bool = True  # a run reads it. The rest are for exposure and the audit
    # A fast path is taken only where every parameter that has left its default declares it valid.
    broadcasts: bool = False  # a sweep may pass an array of values, shaped (cells..., 1, 1)
    stacks: Validity = False  # several seeds can run in one block; implied by `broadcasts`
    closed_form: Validity = False  # a faker is accepted on known intervals of the threshold


class Learner(NamedTuple):
    """What makes the rule, as far as that is known before anything is fitted."""

    title: str  # finishes "decided by ..."
    linear: bool = True
    has_probabilities: bool = True
    built_in: bool = True
    can_refit: bool = True
    scorecard: bool = False  # weights or points, which `threshold` goes with

    @property
    def points_table(self) -> bool:
        return self.scorecard and not self.linear

    @property
    def needs_threshold(self) -> bool:
        """Whether it is a scorecard with no fitted model behind it to say who is accepted."""
        return self.scorecard and not self.has_probabilities


def learner_of(model: Any) -> Learner:
    """Of a built-in learner's name, a points table or a user's estimator."""
    if isinstance(model, str):
        return LEARNERS[model]
    if hasattr(model, "needs_threshold"):
        return _WEIGHTS._replace(
            title="your points table", linear=False, has_probabilities=not model.needs_threshold
        )
    last_step = [model, *getattr(model, "named_steps", {}).values()][-1]
    return Learner(
        f"your {type(last_step).__name__}",
        linear=False,
        has_probabilities=hasattr(model, "predict_proba"),
        built_in=False,
        can_refit=hasattr(model, "fit"),
    )


LEARNERS = {
    "logistic": Learner("a logistic regression"),
    "svm": Learner("a linear support vector machine", has_probabilities=False),
    "simplex-logistic": Learner("a logistic regression with non-negative weights"),
    "optimal": Learner("a linear rule that maximises utility", has_probabilities=False),
    "forest": Learner("a random forest", linear=False),
    "boosting": Learner("a gradient-boosted model", linear=False),
}
_WEIGHTS = Learner(
    "a fixed scorecard", has_probabilities=False, built_in=False, can_refit=False, scorecard=True
)


class Parameters(BaseModel):
    """One scenario. Build it with `core.validation.validated`, which words the errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # fmt: off
    preset: Annotated[str | None, About(
        "table", "source", "Preset",
        "A ready-made population and settings; `transparency` unless `data` is given.", names=True,
        settles=True,
    )] = None
    n_people: Annotated[int | None, Field(ge=1, le=MAX_PEOPLE), About(
        "table", "arrival", "People",
        "How many people there are; unset, the preset's number or all rows. Fewer rows are a random sample.",
        symbol="N", usual=(10, 100_000, 10),
    )] = None
    data: Annotated[Any, About(
        "table", "source", "Table", "The applicants: a file's path or a DataFrame.", names=True,
        settles=True,
    )] = None
    test_data: Annotated[Any, About(
        "table", "source", "Table to judge on",
        "Other applicants, with the same columns. The first rule is fitted to `data`, and these apply.",
        needs=(when.TABLE,), names=True,
    )] = None
    label: Annotated[Name | None, About(
        "table", "source", "Outcome column",
        "The column of `data` that holds the outcome.", needs=(when.TABLE,), names=True, settles=True,
    )] = None
    favorable: Annotated[Names | None, About(
        "table", "source", "Good outcome",
        "The value of `label` that is good for the lender, or a list of them.", needs=(when.TABLE,),
        names=True,
    )] = None
    unfavorable: Annotated[Names | None, About(
        "table", "source", "Bad outcome",
        "The value of `label` that is bad, or a list. A row with any other label, or none, is an applicant "
        "whose outcome is unknown.",
        needs=(when.TABLE,), names=True, settles=True,
    )] = None
    sample_weight: Annotated[Name | None, About(
        "table", "source", "Row weights",
        "A column: how many applicants each row stands for. Fits, counts, sums, rates and places follow it.",
        needs=(when.TABLE,), names=True, settles=True,
    )] = None
    exclude: Annotated[Names | None, About(
        "table", "source", "Columns left out",
        "Columns that are no inputs, while the rest are inferred.",
        needs=(when.TABLE,), names=True, settles=True,
    )] = None
    missing_values: Annotated[Names | None, About(
        "table", "source", "Words for no value",
        "Further words that mean no value in the table, such as `Exempt`.", needs=(when.TABLE,), names=True,
        settles=True,
    )] = None
    group: Annotated[Names | None, About(
        "table", "source", "Group column",
        "The column to report by, or a list, whose combinations are the groups. It is no input unless "
        "listed in `features`.", names=True, settles=True,
    )] = None
    features: Annotated[dict[Any, Feature] | None, About(
        "table", "source", "Features",
        "What can be done to each input. With `data` only the listed columns are inputs; with a preset "
        "the entries amend its features. An entry takes the keys of a feature.", settles=True,
    )] = None
    guessed: Annotated[Names | None, About(
        "table", "source", "Unconfirmed guesses",
        "The entries of `features` that were inferred, as `init` and saved runs list them. Remove a name to "
        "confirm its entry.",
        needs=(when.TABLE,), names=True,
    )] = None
    standardize: Annotated[bool | None, About(
        "table", "source", "Standardize",
        "Centre each feature on its median and measure it in twice its interquartile range. On with `data`.",
    )] = None
    label_noise: Annotated[Amount, About(
        "table", "source", "Outcome noise",
        "How far luck blurs the link between the feature and the outcome.",
        symbol="ε", usual=(0, 0.5, 0.01), needs=(when.ONE_FEATURE,),
    )] = 0.0
    population_seed: Annotated[int | None, Field(ge=0, lt=2**32), About(
        "table", "arrival", "Population seed",
        "Draw the same people in every run, whatever the run's seed.",
        no_effect=(when.WHOLE_TABLE,),
    )] = None
    outcome: Annotated[Any, About(
        "table", "source", "Outcome law",
        "A column of chances of a good outcome, or a function or fitted classifier from the table of real "
        "features to that chance. Unset, the preset's law or one fitted to the table.",
        names=True,
    )] = None

    imitator_share: Annotated[Share, About(
        "behaviour", "mix", "Imitators", "The share of people who blend their own plan with their peers'.",
        symbol="I/N", usual=(0, 1, 0.01), per_group=True, stacks=True, closed_form=True,
        no_effect=(when.NO_IMITATION, when.NO_MOVES),
    )] = 0.0
    perceiver_share: Annotated[Share, About(
        "behaviour", "mix", "Misjudge the weights", "The share of people who misjudge the rule's weights.",
        usual=(0, 1, 0.01), needs=(when.SEVERAL_FEATURES, when.WEIGHTS_SHOWN), per_group=True,
        stacks=True, closed_form=True, no_effect=(when.NO_MOVES,),
    )] = 0.0
    imitation: Annotated[Share, About(
        "behaviour", "mix", "Imitation strength",
        "The weight that an imitator gives to the peers' mean plan.",
        symbol="α", usual=(0, 1, 0.01), needs=(when.IMITATORS,), per_group=True, broadcasts=True,
        closed_form=True, no_effect=(when.ALL_IMITATE, when.NO_MOVES),
    )] = 0.5
    prelec_gamma: Annotated[float, Field(gt=0, le=100), About(
        "behaviour", "mix", "Perception", "The curve of Prelec's weighting. 1 is no bias; others distort.",
        symbol="γ", usual=(0.1, 2, 0.05), needs=(when.PERCEIVERS, when.SEVERAL_FEATURES, when.WEIGHTS_SHOWN),
        per_group=True, broadcasts=True, closed_form=True, no_effect=(when.NO_MOVES,),
    )] = 0.5
    benefit: Annotated[Amount, About(
        "behaviour", "response", "Benefit", "What being accepted is worth to a person.",
        symbol="b", usual=(0, 5, 0.05), per_group=True, broadcasts=True, closed_form=True,
    )] = 1.0
    improve_cost: Annotated[Amount, About(
        "behaviour", "response", "Cost of improving", "The cost of one unit of real improvement.",
        symbol="c_i", usual=(0, 10, 0.1), needs=(when.IMPROVING_PRICED,), per_group=True, broadcasts=True,
        closed_form=True, no_effect=(when.NO_MOVES,),
    )] = 3.0
    cost_ratio: Annotated[Amount, About(
        "behaviour", "response", "Cost ratio",
        "Sets `fake_cost` to k·c_i and `penalty` to (1 + k)·c_i, unless they are given.",
        symbol="k", usual=(0, 2, 0.05), needs=(when.FAKING, when.DERIVED_COST),
        per_group=True, broadcasts=True, closed_form=True, no_effect=(when.NO_MOVES,),
    )] = 0.5
    fake_cost: Annotated[Amount | None, About(
        "behaviour", "response", "Cost of faking", "The cost of one unit of faking.",
        symbol="c_f", usual=(0, 10, 0.1), needs=(when.FAKING,), per_group=True, broadcasts=True,
        closed_form=True, no_effect=(when.NO_MOVES,),
    )] = None
    penalty: Annotated[Amount | None, About(
        "behaviour", "response", "Penalty", "What a detected faker pays, besides losing the benefit.",
        symbol="c_d", usual=(0, 10, 0.1), needs=(when.FAKING, when.PENALISED),
        per_group=True, broadcasts=True, closed_form=True, no_effect=(when.NO_MOVES,),
    )] = None
    cost_spread: Annotated[float, Field(ge=0, le=10), About(
        "behaviour", "response", "Spread of costs",
        "Each person's two costs are multiplied by exp(s·ξ), with a standard normal ξ of their own.",
        symbol="s", usual=(0, 2, 0.05), per_group=True, broadcasts=True, no_effect=(when.NO_MOVES,),
    )] = 0.0
    responsive_share: Annotated[Share, About(
        "behaviour", "response", "Responsive share", "The share of people who respond at all.",
        usual=(0, 1, 0.01), per_group=True, broadcasts=True, no_effect=(when.NO_MOVES,),
    )] = 1.0
    honest_share: Annotated[Share, About(
        "behaviour", "response", "Honest share",
        "The share of people who never fake, though they may improve.",
        usual=(0, 1, 0.01), needs=(when.FAKING,), per_group=True, broadcasts=True, no_effect=(when.NO_MOVES,),
    )] = 0.0
    cost: Annotated[Any, About(
        "behaviour", "response", "Own cost",
        "A function `cost(real, improve, fake)` in place of the two prices. Each has a row per "
        "person and a column per numeric feature, in the data's units. It returns each person's effort.",
        no_effect=(when.NO_MOVES,),
    )] = None
    norm: Annotated[str, About(
        "behaviour", "fit", "Effort measure",
        "`l2` spreads a move over the features; `l1` puts it on the weightiest.",
        choices=tuple(NORMS), needs=(when.SEVERAL_FEATURES,), per_group=True, stacks=True,
        no_effect=(when.NO_MOVES,),
    )] = "l2"
    cost_power: Annotated[int, Field(ge=1, le=2), About(
        "behaviour", "response", "Cost power",
        "Whether cost grows with a move's length (1) or with its square (2).",
        symbol="q", usual=(1, 2, 1), per_group=True, stacks=True, closed_form=True,
        no_effect=(when.NO_MOVES,),
    )] = 1
    budget: Annotated[Amount | None, About(
        "behaviour", "response", "Budget",
        "The most that a person can spend on a move. Unset, there is no limit.",
        symbol="B", usual=(0, 1, 0.01), per_group=True, broadcasts=True, closed_form=True,
        no_effect=(when.NO_MOVES,),
    )] = None
    budget_on: Annotated[Literal["distance", "cost", "score"], About(
        "behaviour", "response", "Budget limits",
        "What the budget limits: a move's length, its effort cost or the score gained.",
        needs=(when.BUDGET,), per_group=True, stacks=True, closed_form=True, no_effect=(when.NO_MOVES,),
    )] = "distance"
    margin: Annotated[Amount, About(
        "behaviour", "response", "Safety margin",
        "How far beyond the believed boundary people aim, as a distance.",
        usual=(0, 0.2, 0.005), per_group=True, broadcasts=True, closed_form=True, no_effect=(when.NO_MOVES,),
    )] = 0.0
    caution: Annotated[Amount, About(
        "behaviour", "response", "Caution",
        "People know that the threshold may be off by this standard deviation, and choose how far past "
        "it to go.",
        usual=(0, 0.5, 0.005), per_group=True, no_effect=(when.NO_MOVES,),
    )] = 0.0
    know_decision: Annotated[bool, About(
        "behaviour", "fit", "People know the decision",
        "If so, only the rejected act. If not, anyone acts who believes that they fall short.",
        per_group=True, stacks=True, no_effect=(when.NO_MOVES,),
    )] = True
    network: Annotated[Any, About(
        "behaviour", "network", "Network",
        "Whom people see: a kind of network or a NetworkX graph. Unset, everyone.",
        choices=NETWORKS, needs=(when.LOOKING,), closed_form=True,
        no_effect=(when.ALL_IMITATE, when.NO_MOVES),
    )] = None
    network_degree: Annotated[int, Field(ge=1, le=1000), About(
        "behaviour", "network", "Neighbours", "The mean number of neighbours.",
        usual=(2, 30, 1), needs=(when.LOOKING, when.NETWORK), stacks=True, closed_form=True,
        no_effect=(when.ALL_IMITATE, when.NO_MOVES),
    )] = 10
    homophily: Annotated[Share, About(
        "behaviour", "network", "Homophily",
        "The share of ties between groups that are moved within them. With no groups, like means the same "
        "outcome.",
        usual=(0, 1, 0.05), needs=(when.LOOKING, when.NETWORK), stacks=True, closed_form=True,
        no_effect=(when.ALL_IMITATE, when.NO_MOVES),
    )] = 0.0
    groups: Annotated[dict[Any, dict[str, Any]] | None, About(
        "behaviour", "source", "Group differences",
        "For each group value, the parameters that differ for that group.",
    )] = None
    agent_classes: Annotated[Any, About(
        "behaviour", "mix", "Own agents",
        "Your subclasses: a class or list takes over the roles it derives from; `{class: share}` takes part "
        "of one.",
        stacks=True, closed_form=True,
    )] = None
    lie_size: Annotated[Share, About(
        "behaviour", "later", "Size of a lie",
        "The largest lie that exposure's and the audit's headline allow. At 0.2, no figure is off by more "
        "than a fifth.",
        stacks=True, simulated=False,
    )] = 0.2
    liar_share: Annotated[Share | None, About(
        "behaviour", "later", "Share who would lie",
        "The share of the declined who would lie, if the lender knows it. Unset, losses are shown for 1%, "
        "5% and 25%.",
        stacks=True, simulated=False,
    )] = None
    liar_risk: Annotated[Amount, About(
        "behaviour", "later", "Risk of liars",
        "In exposure's losses, liars go bad this many times as often as others like them.",
        stacks=True, simulated=False,
    )] = 1.0

    feedback_noise: Annotated[Amount, About(
        "policy", "response", "Feedback noise",
        "The noise in the threshold that people hear. 0 is full transparency.",
        symbol="σ", usual=(0, 0.5, 0.01), per_group=True, broadcasts=True,
        closed_form=lambda p: not p.feedback_noise, no_effect=(when.NO_MOVES,),
    )] = 0.01
    detection: Annotated[float, Field(ge=0, le=1000), About(
        "policy", "response", "Detection",
        "How well fakes are detected. 0 is never; higher catches smaller fakes.",
        symbol="φ", usual=(0, 1, 0.01), needs=(when.FAKING,), broadcasts=True, closed_form=True,
    )] = 0.5
    detection_scale: Annotated[float, Field(ge=1 / _HUGE, le=_HUGE), About(
        "policy", "response", "Sure detection at", "The length of fake that is certain to be detected.",
        usual=(0.1, 5, 0.1), needs=(when.FAKING, when.DETECTION), broadcasts=True, closed_form=True,
    )] = 1.0
    enforce: Annotated[bool, About(
        "policy", "response", "Enforce",
        "Reject and fine detected fakers. Otherwise detection only deters.",
        needs=(when.FAKING, when.DETECTION), stacks=True,
        closed_form=lambda p: not (p.enforce and p.detection > 0),
    )] = False
    learner: Annotated[Any, About(
        "policy", "fit", "Learner",
        "How the rule is fitted: a name, an estimator, fitted or not, a model file or a points table.",
        choices=tuple(LEARNERS), needs=(when.LEARNED,),
        stacks=lambda p: p.made_by.linear and not p.anticipates,
        places_rule=True,
    )] = "logistic"
    favorable_class: Annotated[Name | None, About(
        "policy", "fit", "Good class",
        "Which of a fitted model's classes means accept, where that is not evident.",
        needs=(when.OWN_MODEL,), stacks=True, names=True, places_rule=True,
    )] = None
    weights: Annotated[dict[Any, Signed] | list[Signed] | None, About(
        "policy", "fit", "Scorecard weights",
        "A fixed rule in the data's own units: a list, or a weight per name.",
        symbol="θ",
        stacks=True, settles=True, places_rule=True,
    )] = None
    threshold: Annotated[Signed | None, About(
        "policy", "fit", "Scorecard threshold",
        "The score that acceptance needs, under `weights` or a points table.", symbol="t",
        stacks=True, places_rule=True,
    )] = None
    cutoff: Annotated[float, Field(gt=0, lt=1), About(
        "policy", "fit", "Cutoff", "The probability of a good outcome that acceptance needs.",
        usual=(0.05, 0.95, 0.01), needs=(when.LEARNED, when.PROBABILITIES, when.NO_CAPACITY), stacks=True,
        places_rule=True,
    )] = 0.5
    knockouts: Annotated[Annotated[list[str], Field(max_length=50)] | None, About(
        "policy", "source", "Knock-out rules",
        "Conditions that decline whatever the score, such as `dti > 45`, `employment == 'none'` or "
        "`income is blank`. People know them, and a lie can clear one.",
    )] = None
    threshold_shift: Annotated[Signed, About(
        "policy", "later", "Threshold shift",
        "Moves the boundary by this distance. Positive is stricter.",
        usual=(-0.3, 0.3, 0.01), per_group=True, broadcasts=True, places_rule=True,
    )] = 0.0
    group_thresholds: Annotated[Literal["same", "free", "demographic_parity", "equal_opportunity"], About(
        "policy", "response", "Thresholds by group",
        "One threshold for all, or for research the most profitable one for each group: freely, at equal "
        "rates of acceptance, or at equal rates among the qualified.",
        closed_form=True, places_rule=True,
    )] = "same"
    anticipate: Annotated[Literal["none", "rational", "actual"], About(
        "policy", "response", "Anticipate",
        "The response that the rule is tuned for: none, that of rational people, or the real mix of "
        "behaviours.",
        closed_form=True, places_rule=True,
    )] = "none"
    explanation: Annotated[Literal["weights", "counterfactual", "reasons", "none", "peers"], About(
        "policy", "response", "Explanation",
        "What people are told: weights (local ones if the rule is not linear), a nearby accepted point, the "
        "features that cost them most, or nothing. With `peers` they learn the rule from others' decisions.",
        stacks=lambda p: p.explanation in ("weights", "counterfactual"),
    )] = "weights"
    reasons: Annotated[int, Field(ge=1, le=2000), About(
        "policy", "response", "Reasons given", "How many features a rejected person is told of.",
        usual=(1, 8, 1), needs=(when.REASONS,), stacks=True, closed_form=True,
    )] = 4
    peers: Annotated[int, Field(ge=1, le=10_000), About(
        "policy", "response", "Peers seen",
        "How many others' reports and decisions each person sees: neighbours, if there is a `network`.",
        usual=(2, 100, 1), needs=(when.PEERS,), stacks=True, closed_form=True,
    )] = 20
    lottery: Annotated[Amount, About(
        "policy", "response", "Lottery",
        "Each decision's threshold is drawn with this standard deviation, as a distance, and people know it.",
        usual=(0, 0.5, 0.01),
    )] = 0.0
    capacity: Annotated[int | None, Field(ge=1, le=MAX_PEOPLE), About(
        "policy", "response", "Places",
        "Accept this many, by score, with ties drawn. People are told the latest cutoff.", usual=(1, 1000, 1),
        places_rule=True,
    )] = None
    amount: Annotated[Name | None, About(
        "policy", "response", "Loan amount",
        "A column. `tp_gain` and `fp_loss` are then per unit of its reported value.", names=True,
    )] = None
    currency: Annotated[str | None, Field(max_length=20), About(
        "policy", "later", "Currency", "Text to show beside sums.", stacks=True, names=True,
    )] = None
    tp_gain: Annotated[Amount, About(
        "policy", "response", "Gain per good loan", "What the Institution gains from a true positive.",
        symbol="u⁺", usual=(0, 10, 0.1), broadcasts=True, closed_form=True,
    )] = 1.0
    fp_loss: Annotated[Amount, About(
        "policy", "response", "Loss per bad loan", "What the Institution loses on a false positive.",
        symbol="u⁻", usual=(0, 10, 0.1), broadcasts=True, closed_form=True,
    )] = 1.0
    holdout: Annotated[float, Field(ge=0, lt=1), About(
        "policy", "fit", "Held-out share",
        "The share of people kept out of training, for `holdout_utility`.",
        usual=(0, 0.9, 0.05), stacks=True, places_rule=True,
    )] = 0.0

    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS), About(
        "time", "later", "Rounds", "How many rounds are played.", usual=(1, 50, 1),
        stacks=True,
    )] = 1
    retrain_every: Annotated[int, Field(ge=0, le=MAX_ROUNDS), About(
        "time", "later", "Retrain every",
        "Refit the rule on reported features after this many rounds. 0 is never.",
        usual=(0, 10, 1), needs=(when.LEARNED, when.RETRAINING), stacks=True,
    )] = 0
    turnover: Annotated[Share, About(
        "time", "later", "Turnover", "Each person's chance of being replaced by a newcomer between rounds.",
        usual=(0, 1, 0.05), needs=(when.ROUNDS,), stacks=True,
    )] = 0.0
    accepted_leave: Annotated[bool, About(
        "time", "later", "The accepted leave", "Between rounds, newcomers replace the accepted.",
        needs=(when.ROUNDS,),
    )] = False
    selective_labels: Annotated[bool, About(
        "time", "later", "Selective labels",
        "Retrain only on the accepted, the only people whose outcome a lender sees.",
        needs=(when.LEARNED, when.RETRAINING), stacks=True,
    )] = False
    track_people: Annotated[bool, About(
        "time", "later", "Track people", "Keep every person's record for every round, as `people_by_round` "
        "and in the DataCollector. People × rounds may be 2 million at most.",
        stacks=True,
    )] = False
    # fmt: on

    @field_validator(
        "favorable", "unfavorable", "exclude", "missing_values", "group", "guessed", mode="before"
    )
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        if isinstance(given, set | frozenset):
            given = sorted(given, key=str)
        elif isinstance(given, dict):
            raise ValueError("give a value or a list of values")
        if isinstance(given, str) or not isinstance(given, Iterable):
            return given
        return [each.item() if hasattr(each, "item") else each for each in given]

    @field_validator("knockouts", mode="before")
    @classmethod
    def _conditions(cls, given: Any) -> Any:
        return ([given] if isinstance(given, str) else given) or None

    @property
    def retrains(self) -> bool:
        return 0 < self.retrain_every < self.rounds

    @property
    def doubt(self) -> float:
        """The standard deviation that people see in the threshold."""
        return math.hypot(self.caution, self.lottery)

    @property
    def renews(self) -> bool:
        """Whether newcomers take people's places between rounds."""
        return bool(self.turnover or self.accepted_leave)

    @property
    def anticipates(self) -> bool:
        """Whether the learned rule is searched from, rather than published as it is."""
        optimal = self.weights is None and self.learner == "optimal"
        return self.anticipate != "none" or optimal or self.group_thresholds != "same"

    @property
    def shifts_by_group(self) -> bool:
        """Whether some group has a `threshold_shift` of its own."""
        return any("threshold_shift" in own for own in (self.groups or {}).values())

    @property
    def judges_by_group(self) -> bool:
        """Whether a person's group can decide their threshold."""
        return self.group_thresholds != "same" or self.shifts_by_group

    @property
    def made_by(self) -> Learner:
        return learner_of(self.learner) if self.weights is None else _WEIGHTS

    def with_people(self, count: int) -> Self:
        """These parameters for a sample of another size, which has its share of any places."""
        places = self.capacity and max(round(self.capacity * count / (self.n_people or count)), 1)
        return self.model_copy(update={"n_people": count, "capacity": places})

    def for_group(self, group: object) -> Self:
        """These parameters with one group's overrides applied."""
        overrides = (self.groups or {}).get(group)
        return self.model_copy(update=overrides) if overrides else self

    def variants(self) -> list[Self]:
        """These parameters, and each group's own version of them."""
        return [self, *(self.for_group(group) for group in self.groups or ())]

    def key(self, *stages: Stage) -> Hashable:
        """Equal for parameters that agree on all that is declared to affect these `stages`."""
        names = [name for name, about in ABOUT.items() if about.stage in stages and name != "groups"]
        overrides = {
            group: {name: value for name, value in own.items() if name in names}
            for group, own in (self.groups or {}).items()
        }
        # A preset's people are split among the groups that are named, whatever those override.
        groups = {group: own for group, own in overrides.items() if own or "source" in stages}
        return *(as_key(getattr(self, name)) for name in names), repr(groups)

    @property
    def stacks(self) -> bool:
        """Whether several seeds can run in one block."""
        stages: tuple[Stage, ...] = ("fit", "response", "network", "mix", "later")
        return not self.judges_by_group and self._all_valid(
            stages, lambda about: about.broadcasts or about.stacks
        )

    @property
    def closed_form(self) -> bool:
        """Whether a faker is accepted on intervals of the threshold that need no rehearsal to find."""
        return self._all_valid(("response", "network", "mix"), lambda about: about.closed_form)

    def _all_valid(self, stages: tuple[Stage, ...], declared: Callable[[About], Validity]) -> bool:
        def valid(name: str, own: Self) -> bool:
            validity = declared(ABOUT[name])
            return validity(own) if callable(validity) else validity or getattr(own, name) == DEFAULTS[name]

        names = [name for name, about in ABOUT.items() if about.stage in stages]
        return all(valid(name, own) for own in self.variants() for name in names)

    def has_role(self, role: str) -> bool:
        if role == "first_mover":
            return any(each.imitator_share + each.perceiver_share < 1 for each in self.variants())
        return any(getattr(each, f"{role}_share") > 0 for each in self.variants())


ABOUT: dict[str, About] = {
    name: next(each for each in field.metadata if isinstance(each, About))
    for name, field in Parameters.model_fields.items()
}
DEFAULTS = {name: field.default for name, field in Parameters.model_fields.items()}
