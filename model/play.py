"""Playing a scenario for its records alone, without the tables that a run keeps."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

from gameable.core.people.population import Arrivals
from gameable.core.rounds.record import Round
from gameable.core.rules.rule import Rule
from gameable.model.model import StrategicModel
from gameable.model.scenario import Setup


def play(setup: Setup, seed: int, *, rule: Rule | None = None, arrivals: Arrivals | None = None) -> Round:
    """The first of `play_rounds`."""
    with closing(play_rounds(setup, seed, rule=rule, arrivals=arrivals)) as rounds:
        return next(rounds)


def play_rounds(
    setup: Setup, seeds: int | Sequence[int], *, rule: Rule | None = None, arrivals: Arrivals | None = None
) -> Generator[Round, None, None]:
    """Each round of a scenario, equal to the last bit to that of a `StrategicModel` with the same seed.

    Several `seeds` are played together, as a block. A `rule` is published as it is, with no fit,
    anticipation or shift. `arrivals` take the place of the scenario's people.
    """
    if arrivals is not None:
        setup = replace(setup, parameters=setup.parameters.with_people(arrivals.start.shape[1]))
    if rule is not None:
        setup = setup.with_rule(rule)
    block = tuple(seeds) if isinstance(seeds, Sequence) else (seeds,)
    model = StrategicModel.unrecorded(setup, block, rule, arrivals)
    try:
        while model.running:
            model.step()
            yield model.crowd.record
    finally:
        model.release()
