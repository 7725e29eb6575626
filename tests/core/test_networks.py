"""Generated networks have their family's shape, and users' graphs reach the right people."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from gameable.core.errors import InputError
from gameable.core.parameters import NETWORKS
from gameable.core.people.networks import adjacency_of, build_network
from gameable.model.scenario import prepare

pytestmark = pytest.mark.filterwarnings("error")

SORTED_KINDS = (np.arange(1000) >= 300).astype(int)


def build(kind, kinds=SORTED_KINDS, degree=10, homophily=0.0, seed=0):
    return build_network(kind, kinds, degree, homophily, np.random.default_rng(seed))


def unlike_ties(matrix, kinds):
    lookers, seen = matrix.nonzero()
    return (kinds[lookers] != kinds[seen]).sum() // 2


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("homophily", [0.0, 1.0])
@pytest.mark.parametrize("people", [1, 2, 3, 4, 7, 12])
def test_every_degree_gives_a_simple_graph_with_the_ties_asked_for(kind, homophily, people):
    for degree in range(people + 2):
        matrix = build(kind, np.arange(people) % 3, degree, homophily).toarray()
        assert matrix.shape == (people, people)
        assert np.isin(matrix, [0, 1]).all()
        assert (matrix == matrix.T).all()
        assert not matrix.diagonal().any()
        assert matrix.sum() / 2 == people * min(degree, people - 1) // 2


@pytest.mark.parametrize("degree", [9, 10])
def test_each_family_has_its_shape(degree):
    graphs = {kind: nx.from_scipy_sparse_array(build(kind, degree=degree)) for kind in NETWORKS}
    degrees = {kind: np.array([count for _, count in graph.degree]) for kind, graph in graphs.items()}
    assert degrees["random"].var() == pytest.approx(degree, rel=0.2)
    assert nx.average_clustering(graphs["random"]) < 0.03
    assert nx.average_clustering(graphs["small-world"]) > 0.4
    assert nx.eccentricity(graphs["small-world"], 0) < 12
    assert degrees["scale-free"].max() > 8 * degree


@pytest.mark.parametrize("kind", NETWORKS)
def test_a_sorted_table_is_mixed_like_any_other(kind):
    matrix = build(kind)
    assert unlike_ties(matrix, SORTED_KINDS) / 5000 == pytest.approx(2 * 0.3 * 0.7, abs=0.04)
    assert matrix.sum(axis=1)[:300].mean() == pytest.approx(10, abs=1.5)


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_seed_decides_the_network(kind):
    first, again, other = (build(kind, homophily=0.5, seed=seed) for seed in (1, 1, 2))
    assert (first != again).nnz == 0
    assert (first != other).nnz > 0


@pytest.mark.parametrize("kind", NETWORKS)
@pytest.mark.parametrize("homophily", [0.3, 1.0])
@pytest.mark.parametrize("kinds", [SORTED_KINDS, np.arange(1000) % 5], ids=["two", "five"])
def test_homophily_rewires_its_share_and_keeps_degrees(kind, homophily, kinds):
    before, after = build(kind, kinds), build(kind, kinds, homophily=homophily)
    assert unlike_ties(after, kinds) == pytest.approx((1 - homophily) * unlike_ties(before, kinds), abs=0.5)
    assert after.nnz == before.nnz
    assert np.abs(after.sum(axis=1) - before.sum(axis=1)).sum() < 0.01 * before.nnz


@pytest.mark.parametrize("kinds", [np.zeros(50, dtype=int), np.arange(50)], ids=["all alike", "none alike"])
def test_homophily_changes_nothing_where_it_cannot(kinds):
    assert (build("random", kinds, homophily=1.0) != build("random", kinds)).nnz == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"network": "smallworld"}, "Did you mean 'small-world'"),
        ({"network": "random", "network_degree": -1}, "network_degree"),
        ({"network": "random", "homophily": np.nan}, "homophily"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        prepare(None, settings)


@pytest.mark.parametrize(
    ("edges", "labels", "middle"),
    [
        ([(2, 0), (0, 1)], None, 0),
        ([("2", "0"), ("0", "1")], None, 0),
        ([("10", "30"), ("30", "20")], pd.Index([10, 20, 30]), 2),
        ([(2, 0), (0, 1)], [2, 1, 0], 0),
        ([("a", "b"), ("b", "c")], pd.Index(["c", "a", "b"]), 2),
        ([(10, 30), (30, 20)], pd.Index([10, 20, 30]), 2),
        ([("a", "b"), ("b", "c")], ["x", "y", "z"], 1),
        ([((0, 1), (5, 5)), ((5, 5), "c")], None, 1),
    ],
)
def test_nodes_match_people_by_number_then_label_then_order(edges, labels, middle):
    degrees = adjacency_of(nx.Graph(edges), 3, labels).sum(axis=1)
    assert degrees.tolist() == [2 if person == middle else 1 for person in range(3)]


def test_people_look_at_their_successors_by_weight_and_never_at_themselves():
    graph = nx.DiGraph([(0, 1, {"weight": 2.5}), (0, 2), (1, 1), (2, 1, {"weight": 0})])
    matrix = adjacency_of(graph, 3)
    assert matrix.toarray().tolist() == [[0, 2.5, 1], [0, 0, 0], [0, 0, 0]]
    assert matrix.nnz == 2


def test_parallel_ties_add_up():
    assert adjacency_of(nx.MultiGraph([(0, 1), (1, 0)]), 2).toarray().tolist() == [[0, 2], [2, 0]]


def test_a_graph_may_have_no_ties():
    assert adjacency_of(nx.empty_graph(2), 2).toarray().tolist() == [[0, 0], [0, 0]]


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "heavy", None])
def test_unusable_weights_are_refused(weight):
    with pytest.raises(InputError, match="tie from 0 to 1 has weight"):
        adjacency_of(nx.Graph([(0, 1, {"weight": weight})]), 2)


def test_the_wrong_number_of_nodes_is_refused():
    with pytest.raises(InputError, match="3 nodes, but there are 4 people"):
        adjacency_of(nx.path_graph(3), 4)
