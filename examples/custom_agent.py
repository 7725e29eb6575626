"""A behaviour of your own: people with scruples, who will improve but never fake.

Run it with `python examples/custom_agent.py`.
"""

import pandas as pd

import gameable


class Scrupulous(gameable.FirstMover):
    """Called once per person, in plain Python."""

    def plan(self, belief: gameable.Belief) -> gameable.Move:
        gap = belief.shortfall(self.real)
        if gap <= 0:
            return gameable.Move()
        step = gap * belief.weights / (belief.weights @ belief.weights)
        worth_it = self.costs.improve_cost * (step @ step) ** 0.5 < self.costs.benefit
        return gameable.Move(improve=step) if worth_it else gameable.Move()


def main() -> None:
    outcomes = {}
    for share in (0.0, 0.5, 1.0):
        result = gameable.run(seed=1, n_people=400, threshold_shift=0.05, agent_classes={Scrupulous: share})
        outcomes[f"{share:.0%} scrupulous"] = result.metrics.iloc[-1]
    table = pd.DataFrame(outcomes).loc[["fakers", "improvers", "tp", "fp", "institution_utility"]]
    print(table.astype(int))


if __name__ == "__main__":
    main()
