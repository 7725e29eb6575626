"""`gameable.bias_effect`."""

from pathlib import Path
from typing import Any

from gameable.batch.bias import BiasEffect, analyse_bias
from gameable.model.setup import prepare


def bias_effect(
    scenario: str | Path | None = None, *, seed: int | None = None, **parameters: Any
) -> BiasEffect:
    """The firm's utility with rational people, with biased ones, and when it expects their bias.

    The result has the tables `utilities`, `regions` and `accepted_sets`, and a `summary` in words.
    """
    setup = prepare(scenario, parameters)
    setup.warn_of_idle()
    return analyse_bias(setup, setup.chosen_seed(seed))
