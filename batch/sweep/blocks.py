"""Playing many runs at once as arrays, and which scenarios allow it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

from gameable.core.arrays import PerPerson
from gameable.core.rounds.metrics import Metrics, measure
from gameable.model.play import play_rounds
from gameable.model.scenario import Setup, prepare
from gameable.model.subclasses import SubclassSetup


def built_in(setup: Setup) -> bool:
    """Whether the model and its agents are the stock ones, which need no history or collector to play."""
    return setup.mix.built_in and not isinstance(setup, SubclassSetup)


def shares_block(setup: Setup) -> bool:
    """Whether several seeds of this scenario can run in one block."""
    stacks = setup.parameters.stacks and setup.source.schema.space.plain
    return built_in(setup) and stacks and not setup.dataset.training


def run_block(
    setup: Setup, seeds: Sequence[int], cells: Mapping[str, PerPerson] | None = None
) -> list[Metrics]:
    """Each round's metrics, which broadcast to (cells..., seeds). `cells` are shaped (cells..., 1, 1)."""
    if cells:
        setup = replace(setup, parameters=setup.parameters.model_copy(update=cells))
    return [measure(record).overall for record in play_rounds(setup, seeds)]


def whole_metrics(setup: Setup) -> frozenset[str]:
    """The metrics that are whole numbers in every run of this scenario."""
    if setup.parameters.sample_weight is not None:
        return frozenset()
    return _counts().difference(setup.reporters if isinstance(setup, SubclassSetup) else ())


@cache
def _counts() -> frozenset[str]:
    (metrics,) = run_block(prepare(settings={"n_people": 1, "weights": [1], "threshold": 0}), [0])
    return frozenset(name for name, values in metrics.items() if values.dtype.kind == "i")
