"""`gameable.run`."""

from pathlib import Path
from typing import Any

from gameable.model.results import Result, simulate
from gameable.model.setup import prepare


def run(scenario: str | Path | None = None, *, seed: int | None = None, **parameters: Any) -> Result:
    """Play one scenario: a preset's name, a scenario file, or nothing, with any parameters on top."""
    setup = prepare(scenario, parameters)
    setup.warn_of_idle()
    return simulate(setup, setup.chosen_seed(seed))
