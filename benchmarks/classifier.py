"""What `StrategicClassifier` gains on held-out applicants, and what fitting it costs beside a plain run.

Give the paths of the UCI tables "Default of Credit Card Clients" and "South German Credit", and then how
many splits to use (10 unless told). Both rules are fitted to 70% of a table and judged by `gameable.run` on
the other 30%, with inferred features and `detection=0`, so that faking pays.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.model_selection import train_test_split

import gameable

SCENARIO: dict[str, Any] = {"detection": 0}
HELD_OUT = 0.3


def seconds(work: Callable[[], Any]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def fitted(table: pd.DataFrame, label: str, good: int, **options: Any) -> Any:
    model = gameable.StrategicClassifier(favorable=good, **{"scenario": SCENARIO, **options})
    return model.fit(table.drop(columns=label), table[label])


def utilities(table: pd.DataFrame, label: str, good: int, seed: int) -> list[float]:
    """Per 1,000 held-out applicants: of logistic regression with a tuned threshold, and of the classifier."""
    train, test = train_test_split(table, test_size=HELD_OUT, random_state=seed, stratify=table[label])
    run = partial(
        gameable.run, data=train, test_data=test, label=label, favorable=good, seed=seed, **SCENARIO
    )
    runs = run(anticipate="actual"), run(learner=fitted(train, label, good, random_state=seed))
    return [1000 * each.metrics.institution_utility.item() / len(test) for each in runs]


def held_out(title: str, table: pd.DataFrame, label: str, good: int, seeds: range) -> None:
    tuned, strategic = np.transpose([utilities(table, label, good, seed) for seed in seeds])
    gain = strategic - tuned
    half = stats.t.ppf(0.975, len(gain) - 1) * stats.sem(gain)
    # Splits share their people. Nadeau and Bengio's correction allows for that.
    wider = half * np.sqrt(1 + len(gain) * HELD_OUT / (1 - HELD_OUT))
    print(
        f"{title}, utility per 1,000 held out: tuned logistic {tuned.mean():.1f}, classifier "
        f"{strategic.mean():.1f}; gain {gain.mean():+.1f} ± {half:.1f} (paired, 95%; ± {wider:.1f} corrected "
        f"for overlap), ahead on {(gain > 0).sum()} and behind on {(gain < 0).sum()} of {len(gain)}",
        flush=True,
    )


def cost(table: pd.DataFrame, label: str, good: int) -> None:
    inputs = table.columns.drop(["ID", label])
    free = {name: {"change": "fake" if "AMT" in name else "none"} for name in inputs}
    scenarios = {
        "inferred features": SCENARIO,
        "amounts faked": {"fake_cost": 2, "features": free},
        "amounts faked, no noise": {"fake_cost": 2, "features": free, "feedback_noise": 0},
    }
    fitted(table.head(200), label, good, effort=0.1)  # loads the libraries
    for title, scenario in scenarios.items():
        run = partial(gameable.run, data=table, label=label, favorable=good, **scenario)
        plain = float(np.median([seconds(run) for _ in range(3)]))
        fit = seconds(partial(fitted, table, label, good, scenario=scenario))
        print(f"30,000 × 23, {title}: a run {plain:.2f} s, a fit {fit:.1f} s = {fit / plain:.0f} runs")
    quick = seconds(partial(fitted, table.head(3000), label, good, effort=0.25))
    print(f"3,000 × 23, inferred features, effort=0.25: {quick:.1f} s", flush=True)


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    seeds = range(1, 1 + (int(sys.argv[3]) if len(sys.argv) > 3 else 10))
    taiwan = pd.read_csv(sys.argv[1]), "default payment next month", 0
    cost(*taiwan)
    held_out("German", pd.read_csv(sys.argv[2], sep=" "), "kredit", 1, seeds)
    held_out("Taiwan", *taiwan, seeds)


if __name__ == "__main__":
    main()
