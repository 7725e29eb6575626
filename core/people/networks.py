"""Who looks at whom: generated networks and users' own graphs, as sparse adjacency matrices."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from gameable.core.errors import InputError
from gameable.core.parameters import Parameters
from gameable.core.people.population import People
from gameable.core.streams import Streams, generator

if TYPE_CHECKING:
    import networkx


_SHORTCUT_SHARE = 0.1  # of a small world's ties, rewired from the ring to anywhere

Tie = tuple[int, int]

_ATTEMPTS = 20  # by each method: a small kind or a dense network may have no room for a tie


def build_network(
    kind: str, kinds: np.ndarray, degree: int, homophily: float, random: np.random.Generator
) -> csr_array:
    """A symmetric 0/1 matrix of people·degree // 2 ties, or of all ties if there are not that many.

    `kinds` has a code per person. `homophily` is the share of the ties between unlike people that are
    rewired to like ones.
    """
    people = len(kinds)
    if degree == 0:
        return csr_array((people, people))
    if degree >= people - 1:
        return csr_array(1 - np.eye(people))
    ties = _trim_or_fill(_generate(kind, people, degree, random), people, people * degree // 2, random)
    # Generators put hubs first and neighbours side by side, and tables often come sorted by label.
    ties = random.permutation(people)[ties]
    if homophily > 0:
        ties = rewire_to_like(ties, np.asarray(kinds), homophily, random)
    lookers, seen = np.concatenate([ties, ties[:, ::-1]]).T
    return csr_array((np.ones(len(lookers)), (lookers, seen)), shape=(people, people))


def _generate(kind: str, people: int, degree: int, random: np.random.Generator) -> np.ndarray:
    """Ties as rows of two people. Two of the families have only even degrees, so they round up."""
    import networkx

    seed, half = int(random.integers(2**63)), (degree + 1) // 2
    if kind == "random":
        graph = networkx.gnm_random_graph(people, people * degree // 2, seed=seed)
    elif kind == "small-world":
        graph = networkx.watts_strogatz_graph(people, 2 * half, _SHORTCUT_SHARE, seed=seed)
    else:
        graph = networkx.barabasi_albert_graph(people, half, seed=seed)
    return np.fromiter(graph.edges, dtype=np.dtype((np.int64, 2)))


def _trim_or_fill(ties: np.ndarray, people: int, wanted: int, random: np.random.Generator) -> np.ndarray:
    """Exactly `wanted` ties, by dropping or adding some at random."""
    while (missing := wanted - len(ties)) > 0:
        free_share = 1 - 2 * len(ties) / (people * (people - 1))
        drawn = random.integers(people, size=(int(2 * missing / free_share) + 1, 2))
        drawn = drawn[drawn[:, 0] != drawn[:, 1]]
        fresh = np.setdiff1d(np.sort(drawn) @ (people, 1), np.sort(ties) @ (people, 1))
        ties = np.concatenate([ties, np.column_stack(np.divmod(random.permutation(fresh)[:missing], people))])
    return ties if len(ties) == wanted else ties[random.permutation(len(ties))[:wanted]]


def adjacency_of(graph: "networkx.Graph", people: int, labels: Sequence[Hashable] | None = None) -> csr_array:
    """A user's graph as a matrix whose row i weighs the people whom person i looks at.

    Nodes 0 … people − 1 are people by number. Failing that, nodes equal to `labels` match by label, and
    any others are taken in the graph's order. In a directed graph a person looks at their successors.
    """
    if len(graph) != people:
        raise InputError(
            f"The network has {len(graph):,} nodes, but there are {people:,} people. "
            "Give it one node per person, including those with no ties."
        )
    person_at = {node: person for person, node in enumerate(_nodes_by_person(graph, labels))}
    lookers, seen, weights = [], [], []
    for source, target, weight in graph.edges(data="weight", default=1.0):
        if not (isinstance(weight, Real | np.bool_) and 0 <= float(weight) < np.inf):
            raise InputError(
                f"The network's tie from {source!r} to {target!r} has weight {weight!r}. "
                "Give a finite number, 0 or more."
            )
        if source != target and weight:
            lookers.append(person_at[source])
            seen.append(person_at[target])
            weights.append(float(weight))
    matrix = csr_array((weights, (lookers, seen)), shape=(people, people), dtype=float)
    return matrix if graph.is_directed() else matrix + matrix.T


def _nodes_by_person(graph: "networkx.Graph", labels: Sequence[Hashable] | None) -> Sequence[Hashable]:
    nodes = set(graph)
    orders: list[Sequence[Hashable]] = [range(len(nodes)), *([] if labels is None else [labels])]
    for order in orders:
        if len(order) == len(nodes) and nodes == set(order):
            return order
    # NetworkX's readers give nodes as text, in the order in which the file first names them.
    by_text = {str(node): node for node in nodes}
    for order in orders:
        if len(order) == len(nodes) == len(by_text) and by_text.keys() == set(map(str, order)):
            return [by_text[str(each)] for each in order]
    return list(graph)


def rewire_to_like(
    ties: np.ndarray, kinds: np.ndarray, share: float, random: np.random.Generator
) -> np.ndarray:
    """As many ties, with `share` of those between unlike people now between like ones, if there is room.

    Ties are rows of two people. They trade ends, which keeps everyone's degree; only the few that find
    no partner move one end instead.
    """

    def unlike(rows: np.ndarray) -> np.ndarray:
        return kinds[rows[:, 0]] != kinds[rows[:, 1]]

    def shuffled(rows: np.ndarray) -> np.ndarray:
        return random.permuted(random.permutation(rows), axis=1)

    present = {_tie(one, other) for one, other in ties.tolist()}
    pending = shuffled(ties[unlike(ties)])[: round(share * unlike(ties).sum())]
    spare = shuffled(ties[~unlike(ties)])
    for attempt in range(3 * _ATTEMPTS):
        if not len(pending):
            break
        if attempt < _ATTEMPTS:
            pending = _trade_ends(shuffled(pending), kinds, present)
        elif attempt < 2 * _ATTEMPTS:
            # What is left belongs mostly to hubs, who cannot trade with themselves: lend them partners.
            lent, spare = spare[: len(pending)], spare[len(pending) :]
            pending = _trade_ends(shuffled(np.concatenate([pending, lent])), kinds, present)
        else:
            pending = _move_one_end(shuffled(pending), kinds, present, random)
        pending = pending[unlike(pending)]
    return np.fromiter(present, dtype=np.dtype((np.int64, 2)))


def _tie(one: int, other: int) -> Tie:
    return (one, other) if one < other else (other, one)


def _trade_ends(ties: np.ndarray, kinds: np.ndarray, present: set[Tie]) -> np.ndarray:
    """Turn a–b and c–d into a–c and b–d, where a and c are alike. Returns the ties as they now are."""
    ties = ties[np.argsort(kinds[ties[:, 0]], kind="stable")]
    first_kind, rows = kinds[ties[:, 0]].tolist(), ties.tolist()
    for row in range(0, len(rows) - 1, 2):
        (a, b), (c, d) = rows[row : row + 2]
        traded = _tie(a, c), _tie(b, d)
        if first_kind[row] == first_kind[row + 1] and a != c and b != d and present.isdisjoint(traded):
            present.difference_update((_tie(a, b), _tie(c, d)))
            present.update(traded)
            rows[row : row + 2] = traded
    return np.array(rows)


def _move_one_end(
    ties: np.ndarray, kinds: np.ndarray, present: set[Tie], random: np.random.Generator
) -> np.ndarray:
    """Turn a–b into a–c, where c is anyone like a. Returns the ties as they now are."""
    by_kind = np.argsort(kinds, kind="stable")
    start, stop = (np.searchsorted(kinds[by_kind], kinds[ties[:, 0]], side) for side in ("left", "right"))
    rows = ties.tolist()
    for row, c in enumerate(by_kind[random.integers(start, stop)].tolist()):
        a, b = rows[row]
        if a != c and _tie(a, c) not in present:
            present.remove(_tie(a, b))
            present.add(_tie(a, c))
            rows[row] = a, c
    return np.array(rows)


def network_of(people: People, parameters: Parameters, streams: Streams) -> csr_array | None:
    """A sparse matrix of who looks at whom, or None where everyone sees everyone."""
    p, source = parameters, people.source
    if p.network is None:
        return None
    key = "network", source, p.key("arrival", "network")
    if not isinstance(p.network, str):
        labels = None if source.table is None else list(source.table.index)
        return streams.cache.get(key, lambda: adjacency_of(p.network, people.count, labels))
    (seed,) = streams.seeds
    kinds = people.qualified.astype(int) if people.arrivals.group is None else people.arrivals.group
    return streams.cache.get(
        (*key, seed),
        lambda: build_network(p.network, kinds[0], p.network_degree, p.homophily, generator(seed, "network")),
    )
