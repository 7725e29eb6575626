"""Groups, networks, turnover and retraining."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import Institution

MIX = {"imitator_share": 0.4, "perceiver_share": 0.2}
COUNTS = ["tp", "fp", "tn", "fn", "tp_before", "delta_fp", "movers", "fakers", "gamed", "welfare"]


@pytest.fixture(scope="module")
def table():
    people = gameable.run("lending", n_people=300).people
    return people.filter(regex="^start_|^group$|^qualified_before$")


def on(table, **settings):
    features = ["start_income", "start_debt_ratio"]
    return gameable.run(data=table, label="qualified_before", favorable=True, features=features, **settings)


@pytest.mark.parametrize("network", [nx.complete_graph(80), "random"])
def test_a_complete_graph_equals_the_global_pool(network):
    settings = {"n_people": 80, "rounds": 2, **MIX}
    degree = {"network_degree": 79} if network == "random" else {}
    everyone, tied = (
        gameable.run("lending", **settings),
        gameable.run("lending", network=network, **degree, **settings),
    )

    pd.testing.assert_frame_equal(tied.metrics, everyone.metrics)
    pd.testing.assert_frame_equal(tied.people, everyone.people)


@pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")
def test_imitators_copy_their_neighbours_only():
    graph = nx.gnm_random_graph(100, 150, seed=1)
    own = gameable.run(imitator_share=0.5, imitation=0).people
    people = gameable.run(imitator_share=0.5, imitation=1, network=graph).people
    planned, moved = own.reported_x - own.start_x, people.reported_x - people.start_x
    in_pool = (own.role == "first_mover") & ~own.accepted_before

    for person in own.index[(own.role == "imitator") & ~own.accepted_before]:
        peers = [other for other in graph[person] if in_pool[other]]
        assert moved[person] == pytest.approx(planned[peers or [person]].mean())


def test_groups_without_overrides_equal_no_groups(table):
    settings = {"rounds": 2, "retrain_every": 1, **MIX}
    plain = on(table, **settings).metrics
    for groups in (None, {"A": {}, "B": {}}, {"B": {"improve_cost": 3.0}}):
        grouped = on(table, group="group", groups=groups, **settings).metrics
        pd.testing.assert_frame_equal(grouped[plain.columns], plain, check_exact=True)

    split = gameable.run(groups={"left": {}, "right": {}}, imitator_share=0.4)
    pd.testing.assert_frame_equal(split.metrics[plain.columns], gameable.run(imitator_share=0.4).metrics)
    assert split.groups.people.tolist() == [50, 50]


def test_groups_sum_to_the_totals_and_gaps_follow_from_the_people(table):
    gappy = table.assign(group=table.group.mask(table.index % 7 == 0))
    overrides = {"b": {"imitator_share": 0.8, "feedback_noise": 0.2}}
    result = on(gappy, group="group", groups=overrides, rounds=3, turnover=0.2, **MIX)
    people, last = result.people, result.metrics.iloc[-1]

    assert result.groups.group.unique().tolist() == ["A", "B", "(missing)"]
    pd.testing.assert_frame_equal(
        result.groups.groupby("round")[COUNTS].sum(), result.metrics.set_index("round")[COUNTS]
    )
    assert (people.role[people.group == "B"] == "imitator").mean() == pytest.approx(0.8, abs=0.005)
    assert people.group.tolist() == gappy.group.fillna("(missing)").iloc[people.row].tolist()
    for gap, among in (
        ("acceptance_gap", people),
        ("tpr_gap", people[people.qualified]),
        ("fpr_gap", people[~people.qualified]),
    ):
        assert last[gap] == pytest.approx(np.ptp(among.groupby("group").accepted.mean()))


def test_turnover_replaces_its_share_with_people_who_have_not_moved():
    model = gameable.StrategicModel(n_people=4000, turnover=0.25, rounds=2, rng=1)
    model.step()
    first = model.people
    model.step()
    new = model.people.start_x != first.start_x

    assert new.mean() == pytest.approx(0.25, abs=0.025)
    assert model.people.accepted_before[~new].equals(first.accepted[~new])
    assert model.people.qualified_before[new].equals(model.people.start_x[new] >= 0.5)


def trainings(**settings):
    seen = []

    class Watched(Institution):
        def learn(self, training):
            seen.append((self.model.round, training.people.reported[0, :, 0], training.qualified))
            return super().learn(training)

    return gameable.run(agent_classes=Watched, label_noise=0.1, **settings), seen


def test_retraining_keeps_its_schedule_and_sees_reports():
    result, seen = trainings(rounds=5, retrain_every=2)
    after_two = gameable.run(label_noise=0.1, rounds=2).people

    assert (
        [number for number, *_ in seen] == result.rules["round"][result.rules.trained].tolist() == [1, 3, 5]
    )
    assert seen[1][1] == pytest.approx(after_two.reported_x.to_numpy())
    assert seen[1][2].tolist() == after_two.qualified.tolist()


def test_selective_labels_hide_the_rejected():
    _, seen = trainings(rounds=2, retrain_every=1, selective_labels=True)
    first = gameable.run(label_noise=0.1).people

    assert seen[1][1] == pytest.approx(first.reported_x[first.accepted].to_numpy())


def test_held_out_people_are_never_trained_on_and_have_their_own_utility():
    result, seen = trainings(holdout=0.3)
    held_out = result.people[~result.people.start_x.isin(seen[0][1])]

    assert len(held_out) == 30
    assert result.metrics.holdout_utility[0] == (held_out.accepted * (2 * held_out.qualified - 1)).sum()


def test_a_population_of_one_class_is_accepted_or_rejected_whole():
    rows = pd.concat(
        gameable.run(n_people=2, seed=seed, rounds=2, retrain_every=1).metrics[:1] for seed in range(20)
    )

    assert (rows.tp_before == 2).any()
    assert (rows.tn_before == 2).any()
    assert (rows[["tp", "fp", "tn", "fn"]].sum(axis=1) == 2).all()
