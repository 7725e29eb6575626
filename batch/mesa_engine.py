"""Runs through Mesa's own `batch_run`."""

import multiprocessing
from collections.abc import Sequence

import mesa
import numpy as np

from gameable.core.metrics import Metrics
from gameable.model.measures import metric_names
from gameable.model.setup import Setup
from gameable.model.simulation import StrategicModel


def batch_rounds(setup: Setup, seeds: Sequence[int]) -> list[Metrics]:
    """Each round's metrics, shaped (seeds,)."""
    if setup.parameters.track_people:
        setup = setup.varied({"track_people": False})  # or there would be a row for each person
    rounds, start_method = setup.parameters.rounds, multiprocessing.get_start_method(allow_none=True)
    try:
        # One process, because batch_run's own pool cannot take a notebook's classes and hangs if a worker dies.
        rows = mesa.batch_run(
            StrategicModel,
            {"setup": [setup], "seed": list(seeds)},
            number_processes=1,
            data_collection_period=1,
            max_steps=rounds,
            display_progress=False,
        )
    finally:
        multiprocessing.set_start_method(start_method, force=True)  # batch_run changes it for everyone
    names = metric_names(setup)
    return [
        {name: np.array([row[name] for row in rows[each::rounds]]) for name in names}
        for each in range(rounds)
    ]
