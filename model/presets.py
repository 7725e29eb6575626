"""The ready-made scenarios and their made-up populations. To add one, list it in `PRESETS`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from gameable.core.arrays import Column, Matrix, PerFeature, PerPerson, Vector, dot, per_feature
from gameable.core.features import Feature
from gameable.core.logistic import logistic
from gameable.core.outcomes import OutcomeLaw
from gameable.core.parameters import Parameters
from gameable.core.people.population import Arrivals
from gameable.core.people.schema import Schema
from gameable.core.streams import generator

_REFERENCE_PEOPLE = 2000

# The benefit is large enough that only the budget holds anyone back.
_EBRAHIMI = {
    "perceiver_share": 1.0,
    "benefit": 1000.0,
    "fake_cost": 1.0,
    "detection": 0.0,
    "feedback_noise": 0.0,
    "know_decision": False,
}
_EXAMPLE_1 = {
    **_EBRAHIMI,
    "population_seed": 42,
    "learner": "simplex-logistic",
    "prelec_gamma": 0.3,
    "budget": 5.0,
    "budget_on": "score",
}
_LENDING = {"standardize": True, "group": "group"}

DEFAULT_PRESET = "transparency"


class Generated:
    """A population with a known law. Subclasses give the features, their distribution and the outcome law."""

    features: ClassVar[Mapping[str, Feature]]
    size: int
    groups: tuple[Any, ...] = ()
    table: Any = None
    frame: Any = None
    fresh_luck = False

    def __init__(self, features: Mapping[Any, Feature], parameters: Parameters) -> None:
        self.groups = self.groups or tuple(parameters.groups or ())
        reference = self._reference()
        self.schema = Schema.from_features(
            features,
            reference,
            standardize=bool(parameters.standardize),
            knockouts=parameters.knockouts or (),
        )
        self._given = None
        if parameters.outcome is not None:
            sample = pd.DataFrame(reference, columns=self.schema.names)
            groups = pd.DataFrame({"group": np.resize(self._names, len(sample))} if self.groups else {})
            self._given = OutcomeLaw(parameters.outcome, True, sample, groups)

    @property
    def _names(self) -> Column:
        return pd.Series(self.groups).to_numpy()

    def _reference(self) -> Matrix:
        """Coordinates come from a fixed sample, so that they are the same in every run."""
        random = generator(0, "reference")
        return self.sample(random, _REFERENCE_PEOPLE, self._dealt_groups(random, _REFERENCE_PEOPLE))

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        """Features, shaped (count, features), in their own units."""
        raise NotImplementedError

    def law(self, values: PerFeature) -> PerPerson:
        """The probability of the good outcome."""
        raise NotImplementedError

    def draw(self, seed: int, count: int) -> Arrivals:
        return self.newcomers(generator(seed, "people"), count, self._first_groups(seed, count))

    def newcomers(self, random: np.random.Generator, count: int, group: Column | None) -> Arrivals:
        values = self.sample(random, count, group)
        return self._arrivals(values, random.random(count) < self._chance(values, group), group)

    def chance(self, real: PerFeature, rows: PerPerson | None, group: PerPerson | None = None) -> PerPerson:
        schema = self.schema
        plain_units = not schema.center.any() and (schema.unit == 1).all()
        return self._chance(real if plain_units else real * schema.unit + schema.center, group)

    def _chance(self, values: PerFeature, group: PerPerson | None) -> PerPerson:
        if self._given is None:
            return self.law(values)
        values, codes = np.broadcast_arrays(values, per_feature(np.asarray(0 if group is None else group)))
        table = pd.DataFrame(values.reshape(-1, values.shape[-1]), columns=self.schema.names)
        return self._given.chance(table, lambda _: self._names[codes[..., 0].ravel()]).reshape(
            values.shape[:-1]
        )

    def _first_groups(self, seed: int, count: int) -> Column | None:
        return self._dealt_groups(generator(seed, "groups"), count) if self.groups else None

    def _dealt_groups(self, random: np.random.Generator, count: int) -> Column | None:
        return random.spawn(1)[0].permutation(count) % len(self.groups) if self.groups else None

    def _arrivals(self, values: Matrix, qualified: Column, group: Column | None) -> Arrivals:
        start = self.schema.coordinates(values)
        return Arrivals(values[None], start[None], qualified[None], None if group is None else group[None])


class OneFeature(Generated):
    """Barsotti et al.: a uniform feature, and an outcome that is a blurred step at one half."""

    features: ClassVar = {"x": Feature()}
    size = 100
    fresh_luck = True

    def __init__(self, features: Mapping[Any, Feature], parameters: Parameters) -> None:
        self._noise = parameters.label_noise
        super().__init__(features, parameters)

    def _reference(self) -> Matrix:
        return np.linspace(0, 1, 5)[:, None]

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        return random.random((count, 1))

    def law(self, values: PerFeature) -> PerPerson:
        if self._noise == 0:
            return values[..., 0] >= 0.5 - 1e-12  # someone may aim exactly at the step
        with np.errstate(over="ignore"):
            return logistic((values[..., 0] - 0.5) / self._noise)


class TwoClouds(Generated):
    """Example 1 of Ebrahimi et al.: a Gaussian cloud for each outcome."""

    features: ClassVar = {"x1": Feature(change="fake"), "x2": Feature(change="fake")}
    size = 40_000
    qualified_mean: tuple[float, float]
    _SCALE = 10

    @property
    def _clouds(self) -> list[tuple[Vector, np.ndarray]]:
        return [
            (np.array([2.0, 3.0]), np.array([[1, 0.5], [0.5, 1]])),
            (np.array(self.qualified_mean, dtype=float), 0.5 * np.eye(2)),
        ]

    def draw(self, seed: int, count: int) -> Arrivals:
        if self._given is not None:
            return super().draw(seed, count)
        # The legacy generator and this order of draws give the authors' own sample.
        values = self._stacked(np.random.RandomState(seed % 2**32), count)
        return self._arrivals(values, np.arange(count) >= count // 2, self._first_groups(seed, count))

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        return random.permutation(self._stacked(random, 2 * count))[:count]

    def law(self, values: PerFeature) -> PerPerson:
        def log_density(mean: Vector, covariance: np.ndarray) -> PerPerson:
            away = values / self._SCALE - mean
            squared = sum(away[..., i] * dot(row, away) for i, row in enumerate(np.linalg.inv(covariance)))
            return -(squared + np.log(np.linalg.det(covariance))) / 2

        unqualified, qualified = self._clouds
        return logistic(log_density(*qualified) - log_density(*unqualified))

    def _stacked(self, random: Any, count: int) -> Matrix:
        sizes = count // 2, count - count // 2
        clouds = zip(self._clouds, sizes, strict=True)
        return self._SCALE * np.vstack([random.multivariate_normal(*cloud, size) for cloud, size in clouds])


class NearClouds(TwoClouds):
    qualified_mean = (2, 4)


class FarClouds(TwoClouds):
    qualified_mean = (3, 5)


class ExamScores(Generated):
    """Figure 1 of Ebrahimi et al., from its Appendix B."""

    features: ClassVar = TwoClouds.features
    size = 150
    WEIGHTS, THRESHOLD = (0.65, 0.35), 800.0

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        setback = random.choice([0, 20, 50, 100], count, p=[0.6, 0.2, 0.1, 0.1])
        return np.column_stack([random.normal(700, 200, count) - setback, 1500 - random.gamma(4, 100, count)])

    def law(self, values: PerFeature) -> PerPerson:
        return logistic(0.08 * (dot(np.array(self.WEIGHTS), values) - self.THRESHOLD))


class LoanApplicants(Generated):
    """Made-up borrowers. Group B earns and saves less; given the features, the groups repay alike."""

    features: ClassVar = {
        "income": Feature(min=0),
        "debt_ratio": Feature(min=0, max=1),
        "savings": Feature(min=0),
        "on_time_share": Feature(change="improve", direction="up", min=0, max=1),
        "years_employed": Feature(change="none", integer=True),
    }
    size = 1000
    groups = ("A", "B")
    _TYPICAL = np.array([45_000, 0.35, 9_000, 0.8, 6])
    _EFFECTS = np.array([1 / 14_000, -6.0, 1 / 12_000, 5.0, 0.06])

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        poorer = group == 1
        income = random.lognormal(np.log(50_000) - 0.22 * poorer, 0.35)
        savings = income * random.lognormal(np.log(0.2) - 0.2 * poorer, 0.6)
        debt_ratio, on_time_share = random.beta(3.5, 6.5, count), random.beta(8, 2, count)
        columns = income.round(-1), debt_ratio, savings.round(-1), on_time_share, random.poisson(6, count)
        return np.column_stack(columns)

    def law(self, values: PerFeature) -> PerPerson:
        return logistic(dot(self._EFFECTS, values - self._TYPICAL))


class SkillAndTest(Generated):
    """After Miller et al.: skill and drive decide the outcome, and a test is a noisy sign of both."""

    features: ClassVar = {
        "skill": Feature(change="improve"),
        "test": Feature(change="fake", follows="skill + drive"),
        "drive": Feature(change="none", hidden=True),
    }
    size = 1000

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        skill, drive, noise = random.standard_normal((3, count))
        return np.column_stack([skill, skill + drive + noise, drive])

    def law(self, values: PerFeature) -> PerPerson:
        return values[..., 0] + values[..., 2] > 0


class CreditScores(Generated):
    """After Liu et al.: scores that a repaid loan raises and a default lowers. A minority starts lower."""

    features: ClassVar = {"score": Feature(change="none", min=300, max=850, if_good=25, if_bad=-50)}
    size = 2000
    groups = ("A", "B")

    def _dealt_groups(self, random: np.random.Generator, count: int) -> Column | None:
        return (random.spawn(1)[0].permutation(count) % 8 == 7).astype(int)

    def sample(self, random: np.random.Generator, count: int, group: Column | None) -> Matrix:
        return np.clip(random.normal(700 - 170 * (group == 1), 70), 300, 850).round()[:, None]

    def law(self, values: PerFeature) -> PerPerson:
        return logistic((values[..., 0] - 580) / 40)


@dataclass(frozen=True)
class Preset:
    title: str
    watch: str  # a line on what to look for
    population: type[Generated]
    settings: Mapping[str, Any]


PRESETS = {
    "transparency": Preset(
        "Transparency and detection (Barsotti et al.)",
        "A clear threshold invites faking. Raise detection, and fakers turn into improvers.",
        OneFeature,
        {},
    ),
    "bias-harms": Preset(
        "Bias harms the lender (Ebrahimi et al.)",
        "Good applicants misjudge the weights and miss the line. Without perceivers, utility is higher.",
        NearClouds,
        _EXAMPLE_1,
    ),
    "bias-helps": Preset(
        "Bias helps the lender (Ebrahimi et al.)",
        "Bad applicants misjudge the weights and miss the line. Without perceivers, utility is lower.",
        FarClouds,
        _EXAMPLE_1,
    ),
    "bias-regions": Preset(
        "The six regions of bias (Ebrahimi et al.)",
        "People aim at the wrong line: some undershoot, some overshoot, and some never try.",
        ExamScores,
        {
            **_EBRAHIMI,
            "weights": list(ExamScores.WEIGHTS),
            "threshold": ExamScores.THRESHOLD,
            "budget": 100.0,
        },
    ),
    "lending": Preset(
        "Loan applicants in two groups",
        "Group B starts poorer. See who gets in, who pays for it, and what detection changes.",
        LoanApplicants,
        _LENDING,
    ),
    "reason-codes": Preset(
        "Reason codes",
        "The rejected hear only their two worst features. Fewer get in than under weights.",
        LoanApplicants,
        {**_LENDING, "explanation": "reasons", "reasons": 2},
    ),
    "limited-places": Preset(
        "Limited places (after Fonseca et al.)",
        "When a crowd reaches the cutoff that it was told, the cutoff rises and effort is wasted. "
        "When few try, they get in. Step, and watch it come in waves.",
        LoanApplicants,
        {**_LENDING, "capacity": 100, "margin": 0.05, "accepted_leave": True, "rounds": 5},
    ),
    "peers": Preset(
        "Learning the rule from peers (after Ghalme et al.)",
        "Nobody is told the rule. People guess it from twenty neighbours, and many miss the line.",
        LoanApplicants,
        {**_LENDING, "explanation": "peers", "network": "small-world", "network_degree": 20},
    ),
    "causes": Preset(
        "Causes and signs (after Miller et al.)",
        "Real skill lifts the test too, so improving pays. Make faking cheaper, and fewer qualify.",
        SkillAndTest,
        {"improve_cost": 1.0, "fake_cost": 1.0, "cost_power": 2, "detection": 0.0, "feedback_noise": 0.0},
    ),
    "consequences": Preset(
        "What loans do to scores (after Liu et al.)",
        "Loans raise both groups' scores. Under demographic parity B gets more loans, and its scores fall.",
        CreditScores,
        {"standardize": True, "group": "group", "fp_loss": 4.0, "cutoff": 0.8, "rounds": 5},
    ),
}
