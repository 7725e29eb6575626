"""The network of a run."""

from typing import Any

from gameable.core.memo import as_key
from gameable.core.parameters import Parameters
from gameable.core.population import People
from gameable.core.streams import Streams, generator


def neighbours_of(people: People, parameters: Parameters, streams: Streams) -> Any:
    """A sparse matrix of who looks at whom, or None where everyone sees everyone."""
    p, source = parameters, people.source
    if p.network is None or not p.has_role("imitator"):
        return None
    from gameable.core.networks import adjacency_of, build_network

    if not isinstance(p.network, str):
        labels = None if source.table is None else list(source.table.index)
        return streams.memo.get(
            ("ties", as_key(p.network), source), lambda: adjacency_of(p.network, people.count, labels)
        )
    (seed,) = streams.seeds
    kinds = people.qualified.astype(int) if people.arrivals.group is None else people.arrivals.group
    return streams.memo.get(
        ("ties", p.network, p.network_degree, p.homophily, p.population_seed, source, people.count, seed),
        lambda: build_network(p.network, kinds[0], p.network_degree, p.homophily, generator(seed, "network")),
    )
