"""Every parameter, declared once. Keywords, TOML keys, sweep axes, controls and the manual derive from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from gameable.core import declarations as when
from gameable.core.declarations import About
from gameable.core.features import Feature
from gameable.core.learners import LEARNERS, Learner
from gameable.core.norms import NORMS

MAX_PEOPLE = 10_000_000
MAX_ROUNDS = 10_000
_HUGE = 1e100  # leaves room to square and sum without overflow

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=_HUGE)]
Signed = Annotated[float, Field(ge=-_HUGE, le=_HUGE)]
Name = str | int | float | bool

NETWORKS = ("random", "small-world", "scale-free")


class Parameters(BaseModel):
    """One scenario. Build it with `core.validation.validated`, which words the errors."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # fmt: off
    preset: Annotated[str | None, About(
        "population", "Preset",
        "A ready-made population and settings; `transparency` unless `data` is given.",
    )] = None
    n_people: Annotated[int | None, Field(ge=1, le=MAX_PEOPLE), About(
        "population", "People",
        "How many people there are; unset, the preset's number or all rows. Fewer rows are a random sample.",
        symbol="N", usual=(10, 100_000, 10),
    )] = None
    data: Annotated[Any, About(
        "population", "Table", "The applicants: a file's path or a DataFrame.",
    )] = None
    label: Annotated[Name | None, About(
        "population", "Outcome column", "The column of `data` that holds the outcome.", needs=(when.TABLE,),
    )] = None
    favorable: Annotated[Name | None, About(
        "population", "Good outcome",
        "The value of `label` that is good for the lender.", needs=(when.TABLE,),
    )] = None
    group: Annotated[Name | None, About(
        "population", "Group column", "The column to report by. It is no input unless listed in `features`.",
    )] = None
    features: Annotated[dict[Any, Feature] | None, About(
        "population", "Features",
        "What can be done to each input. With `data` only the listed columns are inputs; with a preset "
        "the entries amend its features. An entry takes `change`, `direction`, `min`, `max`, `integer`, "
        "`unit`, `categorical` and `missing_codes`.",
    )] = None
    standardize: Annotated[bool | None, About(
        "population", "Standardize",
        "Centre each feature on its median and measure it in twice its interquartile range. On with `data`.",
    )] = None
    label_noise: Annotated[Amount, About(
        "population", "Outcome noise", "How far luck blurs the link between the feature and the outcome.",
        symbol="ε", usual=(0, 0.5, 0.01), needs=(when.ONE_FEATURE,),
    )] = 0.0
    population_seed: Annotated[int | None, Field(ge=0, lt=2**32), About(
        "population", "Population seed", "Draw the same people in every run, whatever the run's seed.",
    )] = None

    imitator_share: Annotated[Share, About(
        "people", "Imitators", "The share of people who blend their own plan with their peers'.",
        symbol="I/N", usual=(0, 1, 0.01), per_group=True,
    )] = 0.0
    perceiver_share: Annotated[Share, About(
        "people", "Biased perceivers", "The share of people who misjudge the rule's weights.",
        usual=(0, 1, 0.01), needs=(when.SEVERAL_FEATURES, when.WEIGHTS_SHOWN), per_group=True,
    )] = 0.0
    imitation: Annotated[Share, About(
        "people", "Imitation strength", "The weight that an imitator gives to the peers' mean plan.",
        symbol="α", usual=(0, 1, 0.01), needs=(when.IMITATORS,), per_group=True, broadcasts=True,
    )] = 0.5
    prelec_gamma: Annotated[float, Field(gt=0, le=100), About(
        "people", "Perception", "The curve of Prelec's weighting. 1 is no bias; others distort.",
        symbol="γ", usual=(0.1, 2, 0.05), needs=(when.PERCEIVERS, when.SEVERAL_FEATURES, when.WEIGHTS_SHOWN),
        per_group=True, broadcasts=True,
    )] = 0.5
    benefit: Annotated[Amount, About(
        "people", "Benefit", "What being accepted is worth to a person.",
        symbol="b", usual=(0, 5, 0.05), per_group=True, broadcasts=True,
    )] = 1.0
    improve_cost: Annotated[Amount, About(
        "people", "Cost of improving", "The cost of one unit of real improvement.",
        symbol="c_i", usual=(0, 10, 0.1), needs=(when.IMPROVING_PRICED,), per_group=True, broadcasts=True,
    )] = 3.0
    cost_ratio: Annotated[Amount, About(
        "people", "Cost ratio",
        "Sets `fake_cost` to k·c_i and `penalty` to (1 + k)·c_i, unless they are given.",
        symbol="k", usual=(0, 2, 0.05), needs=(when.FAKING, when.DERIVED_COST),
        per_group=True, broadcasts=True,
    )] = 0.5
    fake_cost: Annotated[Amount | None, About(
        "people", "Cost of faking", "The cost of one unit of faking.",
        symbol="c_f", usual=(0, 10, 0.1), needs=(when.FAKING,), per_group=True, broadcasts=True,
    )] = None
    penalty: Annotated[Amount | None, About(
        "people", "Penalty", "What a detected faker pays, besides losing the benefit.",
        symbol="c_d", usual=(0, 10, 0.1), needs=(when.FAKING, when.DETECTION),
        per_group=True, broadcasts=True,
    )] = None
    norm: Annotated[str, About(
        "people", "Effort measure", "`l2` spreads a move over the features; `l1` puts it on the weightiest.",
        choices=tuple(NORMS), needs=(when.SEVERAL_FEATURES,), per_group=True,
    )] = "l2"
    cost_power: Annotated[int, Field(ge=1, le=2), About(
        "people", "Cost power", "Whether cost grows with a move's length (1) or with its square (2).",
        symbol="q", usual=(1, 2, 1), per_group=True,
    )] = 1
    budget: Annotated[Amount | None, About(
        "people", "Budget", "The most that a person can spend on a move. Unset, there is no limit.",
        symbol="B", usual=(0, 1, 0.01), per_group=True, broadcasts=True,
    )] = None
    budget_on: Annotated[Literal["distance", "cost", "score"], About(
        "people", "Budget limits",
        "What the budget limits: a move's length, its effort cost or the score gained.",
        needs=(when.BUDGET,), per_group=True,
    )] = "distance"
    margin: Annotated[Amount, About(
        "people", "Safety margin", "How far beyond the believed boundary people aim, as a distance.",
        usual=(0, 0.2, 0.005), per_group=True, broadcasts=True,
    )] = 0.0
    know_decision: Annotated[bool, About(
        "people", "People know the decision",
        "If so, only the rejected act. If not, anyone acts who believes that they fall short.",
        per_group=True,
    )] = True
    network: Annotated[Any, About(
        "people", "Network", "Whom imitators see: a kind of network or a NetworkX graph. Unset, everyone.",
        choices=NETWORKS, needs=(when.IMITATORS, when.IMITATING),
    )] = None
    network_degree: Annotated[int, Field(ge=1, le=1000), About(
        "people", "Neighbours", "The mean number of neighbours.",
        usual=(2, 30, 1), needs=(when.IMITATORS, when.IMITATING, when.NETWORK),
    )] = 10
    homophily: Annotated[Share, About(
        "people", "Homophily",
        "The share of ties between groups that are moved within them. With no groups, like means the same "
        "outcome.",
        usual=(0, 1, 0.05), needs=(when.IMITATORS, when.IMITATING, when.NETWORK),
    )] = 0.0
    groups: Annotated[dict[Any, dict[str, Any]] | None, About(
        "people", "Group differences", "For each group value, the parameters that differ for that group.",
    )] = None
    agent_classes: Annotated[Any, About(
        "people", "Own agents",
        "Your subclasses: a class or list takes over the roles it derives from; `{class: share}` takes part "
        "of one.",
    )] = None

    feedback_noise: Annotated[Amount, About(
        "institution", "Feedback noise",
        "The noise in the threshold that people hear. 0 is full transparency.",
        symbol="σ", usual=(0, 0.5, 0.01), per_group=True, broadcasts=True,
    )] = 0.01
    detection: Annotated[float, Field(ge=0, le=1000), About(
        "institution", "Detection", "How well fakes are detected. 0 is never; higher catches smaller fakes.",
        symbol="φ", usual=(0, 1, 0.01), needs=(when.FAKING,), broadcasts=True,
    )] = 0.5
    detection_scale: Annotated[float, Field(ge=1 / _HUGE, le=_HUGE), About(
        "institution", "Sure detection at", "The length of fake that is certain to be detected.",
        usual=(0.1, 5, 0.1), needs=(when.FAKING, when.DETECTION), broadcasts=True,
    )] = 1.0
    enforce: Annotated[bool, About(
        "institution", "Enforce", "Reject and fine detected fakers. Otherwise detection only deters.",
        needs=(when.FAKING, when.DETECTION),
    )] = False
    learner: Annotated[Any, About(
        "institution", "Learner",
        "How the rule is fitted: a name, or a scikit-learn estimator, fitted or not.",
        choices=tuple(LEARNERS), needs=(when.LEARNED,),
    )] = "logistic"
    favorable_class: Annotated[Name | None, About(
        "institution", "Good class",
        "Which of a fitted model's classes means accept, where that is not evident.",
        needs=(when.OWN_MODEL,),
    )] = None
    weights: Annotated[dict[Any, Signed] | list[Signed] | None, About(
        "institution", "Scorecard weights",
        "A fixed rule in the data's own units: a list, or a weight per name.",
        symbol="θ",
    )] = None
    threshold: Annotated[Signed | None, About(
        "institution", "Scorecard threshold",
        "The score that the scorecard needs for acceptance.", symbol="t",
    )] = None
    cutoff: Annotated[float, Field(gt=0, lt=1), About(
        "institution", "Cutoff", "The probability of a good outcome that acceptance needs.",
        usual=(0.05, 0.95, 0.01), needs=(when.LEARNED, when.PROBABILITIES),
    )] = 0.5
    threshold_shift: Annotated[Signed, About(
        "institution", "Threshold shift", "Moves the boundary by this distance. Positive is stricter.",
        usual=(-0.3, 0.3, 0.01), broadcasts=True,
    )] = 0.0
    anticipate: Annotated[Literal["none", "rational", "actual"], About(
        "institution", "Anticipate",
        "The response that the rule is tuned for: none, that of rational people, or the real mix of "
        "behaviours.",
    )] = "none"
    explanation: Annotated[Literal["weights", "counterfactual"], About(
        "institution", "Explanation",
        "What people are told: local linear weights, or a nearby accepted point.",
        needs=(when.NON_LINEAR,),
    )] = "weights"
    tp_gain: Annotated[Amount, About(
        "institution", "Gain per good loan", "What the Institution gains from a true positive.",
        symbol="u⁺", usual=(0, 10, 0.1), broadcasts=True,
    )] = 1.0
    fp_loss: Annotated[Amount, About(
        "institution", "Loss per bad loan", "What the Institution loses on a false positive.",
        symbol="u⁻", usual=(0, 10, 0.1), broadcasts=True,
    )] = 1.0
    holdout: Annotated[float, Field(ge=0, lt=1), About(
        "institution", "Held-out share", "The share of people kept out of training, for `holdout_utility`.",
        usual=(0, 0.9, 0.05),
    )] = 0.0

    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS), About(
        "time", "Rounds", "How many rounds are played.", usual=(1, 50, 1),
    )] = 1
    retrain_every: Annotated[int, Field(ge=0, le=MAX_ROUNDS), About(
        "time", "Retrain every", "Refit the rule on reported features after this many rounds. 0 is never.",
        usual=(0, 10, 1), needs=(when.LEARNED, when.RETRAINING),
    )] = 0
    turnover: Annotated[Share, About(
        "time", "Turnover", "Each person's chance of being replaced by a newcomer between rounds.",
        usual=(0, 1, 0.05), needs=(when.ROUNDS,),
    )] = 0.0
    selective_labels: Annotated[bool, About(
        "time", "Selective labels",
        "Retrain only on the accepted, the only people whose outcome a lender sees.",
        needs=(when.LEARNED, when.RETRAINING),
    )] = False
    track_people: Annotated[bool, About(
        "time", "Track people", "Keep every person's record for every round in the DataCollector.",
    )] = False
    # fmt: on

    @property
    def retrains(self) -> bool:
        return 0 < self.retrain_every < self.rounds

    @property
    def anticipates(self) -> bool:
        """Whether the learned rule is searched from, rather than published as it is."""
        return self.anticipate != "none" or (self.weights is None and self.learner == "optimal")

    @property
    def named_learner(self) -> Learner | None:
        """None for a user's own estimator."""
        return LEARNERS[self.learner] if isinstance(self.learner, str) else None

    @property
    def surely_linear(self) -> bool:
        """Whether the rule is known to be linear before anything is fitted."""
        return self.weights is not None or (self.named_learner is not None and self.named_learner.linear)

    def for_group(self, group: object) -> Self:
        """These parameters with one group's overrides applied."""
        overrides = (self.groups or {}).get(group)
        return self.model_copy(update=overrides) if overrides else self

    def variants(self) -> list[Self]:
        """These parameters, and each group's own version of them."""
        return [self, *(self.for_group(group) for group in self.groups or ())]

    def has_role(self, role: str) -> bool:
        if role == "first_mover":
            return any(each.imitator_share + each.perceiver_share < 1 for each in self.variants())
        return any(getattr(each, f"{role}_share") > 0 for each in self.variants())


ABOUT: dict[str, About] = {
    name: next(each for each in field.metadata if isinstance(each, About))
    for name, field in Parameters.model_fields.items()
}
