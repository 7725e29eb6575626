"""How people enter a block of runs: at the start, and by turnover."""

from gameable.core.arrays import Array, of_run
from gameable.core.parameters import Parameters
from gameable.core.population import Arrivals, People, Source
from gameable.core.streams import Streams, generator


def draw_seed(source: Source, parameters: Parameters, seed: int) -> int:
    """The seed that a run's first people are drawn with. Runs that share it have the same people."""
    if source.table is not None and parameters.n_people == source.size:
        return 0
    return seed if parameters.population_seed is None else parameters.population_seed


def first_people(source: Source, parameters: Parameters, streams: Streams) -> People:
    seeds = tuple(draw_seed(source, parameters, seed) for seed in streams.seeds)
    seeds = seeds[:1] if len(set(seeds)) == 1 else seeds
    arrivals = streams.memo.get(
        ("people", source, streams.people, seeds),
        lambda: Arrivals.stacked([source.draw(seed, streams.people) for seed in seeds]),
    )
    return People.arriving(source, arrivals, _luck(source, streams, 0))


def after_turnover(people: People, turnover: float, streams: Streams, round_number: int) -> People:
    """Each leaver's place, with its role, group and ties, goes to a newcomer."""
    source, groups = people.source, people.arrivals.group
    newcomers = [
        source.newcomers(
            generator(seed, "newcomers", round_number),
            people.count,
            None if groups is None else of_run(groups, run)[0],
        )
        for run, seed in enumerate(streams.seeds)
    ]
    arriving = People.arriving(source, Arrivals.stacked(newcomers), _luck(source, streams, round_number))
    return people.replaced(streams.uniform("turnover", round_number) < turnover, arriving)


def _luck(source: Source, streams: Streams, round_number: int) -> Array | None:
    return None if source.fresh_luck else streams.uniform("luck", round_number)
