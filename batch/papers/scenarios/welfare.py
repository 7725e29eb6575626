"""The welfare claim of Ebrahimi et al. 2025: what bias is worth to people, as the firm adapts to it or not.

Each row compares the same people with and without bias. The unaware firm keeps the threshold that suits
rational people, and the aware one sets it for the people that it has. Welfare is benefit less effort, and
every change is a mean for one person.
"""

from itertools import product
from typing import Any

import pandas as pd

import gameable


def measure(
    seed: int = 0, populations: int = 10, gammas: tuple[float, ...] = (0.3, 0.5), **settings: Any
) -> pd.DataFrame:
    def people(population: int, **behaviour: Any) -> pd.DataFrame:
        return gameable.run("bias-helps", population_seed=population % 2**32, **behaviour, **settings).people

    rows = []
    for population in range(seed, seed + populations):
        rational = people(population, perceiver_share=0, anticipate="rational")
        for gamma, (firm, expects) in product(gammas, [("unaware", "rational"), ("aware", "actual")]):
            biased = people(population, prelec_gamma=gamma, anticipate=expects)
            change = pd.DataFrame(
                {
                    "welfare": biased.payoff - rational.payoff,
                    "accepted": biased.accepted.astype(int) - rational.accepted,
                    "effort": biased.cost - rational.cost,
                    "better_off": biased.payoff > rational.payoff + 1e-6,
                }
            )
            for who, among in (("everyone", change), ("qualified", change[rational.qualified])):
                rows.append(
                    {"population": population, "gamma": gamma, "firm": firm, "who": who, **among.mean()}
                )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    print(measure().to_string(index=False))
