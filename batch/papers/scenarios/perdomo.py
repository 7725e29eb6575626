"""Perdomo et al. 2020: retraining finds a stable rule only if the data are not too sensitive to the rule.

The score is θ·z and the loss θ²/2 − y·θ·z with y = ±1, so a refit gives θ = mean(y·z). The unqualified half
gain their score and pay f²/(4ε) for a fake f, so they fake 2εθ, and the data move by ε for a unit of θ.
Then θ′ = θ₁ − εθ: each refit multiplies the distance to the stable weight θ₁/(1 + ε) by ε.
"""

from typing import Any

import numpy as np
import pandas as pd

import gameable


class Refitting(gameable.Institution):
    def learn(self, training: Any) -> gameable.Rule:
        reports = training.people.reported[0, :, 0]
        return gameable.LinearRule.of([np.where(training.qualified, reports, -reports).mean()], 0)


class ScoreSeeker(gameable.FirstMover):
    vectorized = True

    def may_act(self, belief: gameable.Belief) -> Any:
        return np.logical_not(self.qualified)

    def plan(self, belief: gameable.Belief) -> gameable.Move:
        return gameable.Move(fake=belief.weights / (2 * self.costs.fake_cost))


def measure(seed: int = 0, people: int = 2000, rounds: int = 20) -> pd.DataFrame:
    y = np.resize([1, -1], people)
    table = pd.DataFrame({"x": np.random.default_rng(seed).normal(y), "y": y})
    first, courses = (table.x * table.y).mean(), []
    for sensitivity in (0.5, 0.8, 1.0, 1.2):
        rules = gameable.run(
            data=table,
            label="y",
            favorable=1,
            features={"x": "fake"},
            standardize=False,
            agent_classes=[Refitting, ScoreSeeker],
            fake_cost=1 / (4 * sensitivity),
            cost_power=2,
            detection=0,
            rounds=rounds,
            retrain_every=1,
            seed=seed,
        ).rules
        stable = first / (1 + sensitivity)
        course = {
            "sensitivity": sensitivity,
            "round": rules["round"],
            "weight": rules.weight_x,
            "distance": (rules.weight_x - stable).abs(),
            "distance_expected": abs(first - stable) * sensitivity ** (rules["round"] - 1),
        }
        courses.append(pd.DataFrame(course))
    return pd.concat(courses, ignore_index=True)


if __name__ == "__main__":
    print(measure().to_string(index=False))
