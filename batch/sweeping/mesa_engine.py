"""Runs through Mesa's own `batch_run`."""

import gc
import multiprocessing
from collections.abc import Sequence

import mesa
import numpy as np

from gameable.core.metrics import Metrics
from gameable.model.measures import metric_names
from gameable.model.setup import Setup
from gameable.model.simulation import StrategicModel

_MOST_GARBAGE = 1_000_000  # people × features of finished models
_garbage = 0


def _collect_when_due(values: int) -> None:
    """Models are full of cycles, and Python's collector does not know how large their arrays are."""
    global _garbage
    _garbage += values
    if _garbage >= _MOST_GARBAGE:
        _garbage = 0
        gc.collect()


def batch_rounds(setup: Setup, seeds: Sequence[int]) -> list[Metrics]:
    """Each round's metrics, shaped (seeds,)."""
    if setup.parameters.track_people:
        setup = setup.varied({"track_people": False})  # or there would be a row for each person
    rounds, start_method = setup.parameters.rounds, multiprocessing.get_start_method(allow_none=True)
    try:
        # One process: batch_run's own pool cannot take a notebook's classes, and hangs if a worker dies.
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
    _collect_when_due(len(seeds) * int(setup.parameters.n_people or 0) * len(setup.source.schema.names))
    names = metric_names(setup)
    return [
        {name: np.array([row[name] for row in rows[each::rounds]]) for name in names}
        for each in range(rounds)
    ]
