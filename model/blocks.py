"""Many runs as one model: replicates side by side, and sweep cells on leading axes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from gameable.core.arrays import Array
from gameable.core.metrics import Metrics
from gameable.model.setup import Setup, prepare
from gameable.model.simulation import StrategicModel


def shares_block(setup: Setup) -> bool:
    """Whether several seeds of this scenario can run in one block."""
    p = setup.parameters
    return p.surely_linear and not p.anticipates and p.network is None and setup.cast.built_in


def shares_cells(setup: Setup) -> bool:
    """Whether a block can also take arrays of the parameters that are declared with `broadcasts`."""
    return shares_block(setup) and not setup.parameters.retrains


def run_block(setup: Setup, seeds: Sequence[int], cells: Mapping[str, Array] | None = None) -> list[Metrics]:
    """Each round's metrics, which broadcast to (cells..., seeds). `cells` are shaped (cells..., 1, 1).

    Every number equals, to the last bit, that of a `StrategicModel` with the same seed and parameters.
    """
    if cells:
        setup = replace(setup, parameters=setup.parameters.model_copy(update=cells))
    # A user's agent may look at anything in its model, such as the DataCollector.
    model = _Block(setup, tuple(seeds)) if setup.cast.built_in else StrategicModel(setup, rng=seeds[0])
    try:
        rounds = []
        while model.running:
            model.step()
            rounds.append(model.measures.overall)
        return rounds
    finally:
        # Models are full of cycles, so their arrays would otherwise wait for the garbage collector.
        model.crowd.__dict__.clear()
        model.__dict__.pop("_measures", None)


@cache
def count_metrics() -> frozenset[str]:
    """The metrics that are whole numbers, as the smallest of runs shows."""
    (metrics,) = run_block(prepare(settings={"n_people": 1, "weights": [1], "threshold": 0}), [0])
    return frozenset(name for name, values in metrics.items() if values.dtype.kind == "i")


class _Block(StrategicModel):
    def __init__(self, setup: Setup, seeds: tuple[int, ...]) -> None:
        self.seed = seeds[0]
        self._populate(setup, seeds)
        self.datacollector = _NoCollector()  # type: ignore[assignment]

    def _remember(self) -> None:
        """A block keeps no history."""


class _NoCollector:
    def collect(self, model: StrategicModel) -> None:
        """A block's metrics are read as arrays."""
