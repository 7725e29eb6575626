"""What anticipation gains, and what it costs beside a plain run.

Give the path of the UCI table "Default of Credit Card Clients" to add held-out results on it, and after that
how many seeds to use (3 unless told).
"""

import sys
import time
import warnings
from typing import Any

import numpy as np
from scipy import stats

import gameable

SECTION_8: dict[str, Any] = {"budget_on": "distance", "budget": 5, "prelec_gamma": 0.5}
# Whom each firm expects, where that utility is found, and the best known.
FIRMS = {"none": ({"budget": 0}, 15587), "rational": ({"perceiver_share": 0}, 15587), "actual": ({}, 15544)}
INSTITUTIONS = [
    (learner, anticipate) for learner in ("logistic", "optimal") for anticipate in ("none", "actual")
]


def timed(scenario: str | None, metric: str, **parameters: Any) -> tuple[float, float]:
    """A metric of one run, and the run's CPU seconds."""
    start = time.process_time()
    value = gameable.run(scenario, **parameters).metrics[metric].item()
    return value, time.process_time() - start


def three_firms() -> None:
    gameable.run("bias-helps", n_people=50, learner="optimal")  # loads the libraries
    _, plain = timed("bias-helps", "institution_utility", **SECTION_8)
    print(f"bias-helps, 40,000 people; a plain run takes {plain:.2f} s")
    for anticipate, (expected, known) in FIRMS.items():
        firm = {**SECTION_8, "learner": "optimal", "anticipate": anticipate}
        against_biased, seconds = timed("bias-helps", "institution_utility", **firm)
        setup = {**firm, **expected}
        expects = timed("bias-helps", "institution_utility", **setup)[0] if expected else against_biased
        print(
            f"  anticipate={anticipate:8}  expects {expects:.0f} ({expects / known - 1:+.3%} on {known}), "
            f"gets {against_biased:.0f} from biased people; {seconds:.1f} s, {seconds / plain:.0f}x plain"
        )


def held_out(title: str, scenario: str | None, seeds: int, **parameters: Any) -> None:
    print(f"{title}: utility on the 30% held out, over {seeds} seeds; gain on the first row, 95% interval")
    naive = None
    for learner, anticipate in INSTITUTIONS:
        settings = {
            "learner": learner,
            "anticipate": anticipate,
            "holdout": 0.3,
            "detection": 0,
            "feedback_noise": 0.01,
            **parameters,
        }
        runs = [timed(scenario, "holdout_utility", seed=seed, **settings) for seed in range(1, seeds + 1)]
        utility, seconds = np.transpose(runs)
        line = (
            f"  learner={learner:8} anticipate={anticipate:6} {utility.mean():7.1f} {seconds.mean():5.1f} s"
        )
        if naive is None:
            naive = utility
        else:
            gain, (low, high) = utility - naive, stats.ttest_rel(utility, naive).confidence_interval()
            line += f"  {gain.mean():+.1f} ({low:+.1f} to {high:+.1f}), {gain.mean() / naive.mean():+.1%}"
            line += f", ahead on {(gain > 0).sum()}"
        print(line, flush=True)


def main() -> None:
    warnings.simplefilter("ignore", gameable.IdleParameterWarning)
    three_firms()
    seeds = int(sys.argv[2]) if len(sys.argv) > 2 else 3
    if len(sys.argv) > 1:
        held_out("Taiwan", None, seeds, data=sys.argv[1], label="default payment next month", favorable=0)
    else:
        held_out("lending, 3,000 people", "lending", seeds, n_people=3000)


if __name__ == "__main__":
    main()
