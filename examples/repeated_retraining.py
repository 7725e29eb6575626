"""Repeated retraining, in the style of Perdomo, Zrnic, Mendler-Dünner and Hardt (2020).

The lender's logistic model has weights θ for the risk of default. Everyone reports some features, S, shifted
by -εθ, and the lender refits on the reports in every round. As all shift alike, an exact fit keeps its
weights and moves its intercept by ε‖θ_S‖², so it settles after one retraining.

Run it with `python examples/repeated_retraining.py`.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import gameable

EPSILON = 0.5
RISKS = {"credit_used": 1.2, "open_lines": 0.6, "late_payments": 0.9, "age": -0.4}
STRATEGIC = ["credit_used", "open_lines"]


class Shifter(gameable.FirstMover):
    vectorized = True  # these methods work on everyone at once

    def may_act(self, belief: gameable.Belief) -> np.ndarray:
        return np.array(True)

    def plan(self, belief: gameable.Belief) -> gameable.Move:
        theta = -belief.weights  # a rule's weights score the good outcome
        return gameable.Move(fake=-EPSILON * theta * np.isin(self.feature_names, STRATEGIC))


def borrowers(count: int = 5000) -> pd.DataFrame:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((count, len(RISKS))), columns=list(RISKS))
    return table.assign(defaulted=table @ pd.Series(RISKS) - 1 + random.logistic(size=count) > 0)


def retrain(rounds: int = 5) -> pd.DataFrame:
    """The lender's rule in each round. Its `threshold` is the intercept of the risk of default."""
    result = gameable.run(
        data=borrowers(),
        label="defaulted",
        favorable=False,
        features={name: {"change": "fake" if name in STRATEGIC else "none"} for name in RISKS},
        standardize=False,
        learner=LogisticRegression(solver="newton-cholesky", tol=1e-12),
        agent_classes=Shifter,
        rounds=rounds,
        retrain_every=1,
    )
    return result.rules.set_index("round").filter(regex="^(threshold|weight_)")


def main() -> None:
    rules = retrain()
    predicted = EPSILON * sum(rules[f"weight_{name}"].iloc[0] ** 2 for name in STRATEGIC)
    print(rules.round(6).to_string())
    print(f"\nThe intercept moved by {rules.threshold.diff().iloc[1]:.6f}; theory says {predicted:.6f}.")


if __name__ == "__main__":
    main()
