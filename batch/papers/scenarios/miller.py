"""Miller, Milli and Hardt 2020: whether a rule brings improvement or gaming is a question of causes.

x1, ε and η are standard normal. The outcome is good if x1 + ε > 0, and x2 = x1 + ε + η is a sign of it.
People improve x1 and fake x2, at a cost of the squares. The rule is (1 − w)·x1 + w·x2 ≥ 0. Improving x1
gains a = 1 of score if x2 follows it, and a = 1 − w if not. A gap g then costs g² / (a² + w²).
"""

import numpy as np
import pandas as pd
from scipy.stats import norm

import gameable


def expected(weight: float, follows: bool) -> tuple[float, float]:
    """The shares who move, and who become qualified."""
    gain = 1 if follows else 1 - weight
    reach, variance, covariance = np.hypot(gain, weight), 1 + 2 * weight**2, 1 + weight
    spread = np.sqrt(2 - covariance**2 / variance)  # of x1 + ε, given the score

    def qualifying(score: float) -> float:
        before = score * covariance / variance
        return float(norm.cdf((before - score * gain / reach**2) / spread) - norm.cdf(before / spread))

    scores = norm(scale=np.sqrt(variance))
    return scores.cdf(reach) - 0.5, scores.expect(qualifying, lb=-reach, ub=0)


def measure(seed: int = 0, people: int = 100_000) -> pd.DataFrame:
    x1, epsilon, eta = np.random.default_rng(seed).standard_normal((3, people))
    table = pd.DataFrame({"x1": x1, "x2": x1 + epsilon + eta, "epsilon": epsilon, "good": x1 + epsilon > 0})
    rows = []
    for follows in (True, False):
        for weight in (0, 0.25, 0.5, 0.75, 1):
            metrics = gameable.run(
                data=table,
                label="good",
                favorable=True,
                features={
                    "x1": "improve",
                    "x2": {"change": "fake", "follows": "x1" if follows else None},
                    "epsilon": {"change": "none", "hidden": True},
                },
                outcome=lambda real: real.x1 + real.epsilon > 0,
                standardize=False,
                weights={"x1": 1 - weight, "x2": weight},
                threshold=0,
                improve_cost=1,
                fake_cost=1,
                cost_power=2,
                detection=0,
                seed=seed,
            ).metrics.iloc[0]
            qualifying = metrics.tp + metrics.fn - metrics.tp_before - metrics.fn_before
            rows.append(
                (follows, weight, metrics.movers / people, qualifying / people, *expected(weight, follows))
            )
    columns = ["follows", "weight", "movers", "qualifying", "movers_expected", "qualifying_expected"]
    return pd.DataFrame(rows, columns=columns)


if __name__ == "__main__":
    print(measure().to_string(index=False))
