"""The ready-made scenarios. To add one, list it in `PRESETS`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gameable.model import populations


@dataclass(frozen=True)
class Preset:
    title: str
    watch: str  # a line on what to look for
    population: type[populations.Generated]
    settings: Mapping[str, Any]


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

DEFAULT_PRESET = "transparency"
PRESETS = {
    "transparency": Preset(
        "Transparency and detection (Barsotti et al.)",
        "A clear threshold invites faking. Raise detection, and fakers turn into improvers.",
        populations.OneFeature,
        {},
    ),
    "bias-harms": Preset(
        "Bias harms the lender (Ebrahimi et al.)",
        "Good applicants misjudge the weights and miss the line. Without perceivers, utility is higher.",
        populations.NearClouds,
        _EXAMPLE_1,
    ),
    "bias-helps": Preset(
        "Bias helps the lender (Ebrahimi et al.)",
        "Bad applicants misjudge the weights and miss the line. Without perceivers, utility is lower.",
        populations.FarClouds,
        _EXAMPLE_1,
    ),
    "bias-regions": Preset(
        "The six regions of bias (Ebrahimi et al.)",
        "People aim at the wrong line: some undershoot, some overshoot, and some never try.",
        populations.ExamScores,
        {
            **_EBRAHIMI,
            "weights": list(populations.ExamScores.WEIGHTS),
            "threshold": populations.ExamScores.THRESHOLD,
            "budget": 100.0,
        },
    ),
    "lending": Preset(
        "Loan applicants in two groups",
        "Group B starts poorer. See who gets in, who pays for it, and what detection changes.",
        populations.LoanApplicants,
        {"standardize": True, "group": "group"},
    ),
}
