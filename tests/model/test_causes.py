"""Features that follow others, against closed forms, a general solver and brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable import InputError

pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")

EXACT = {"label": "good", "favorable": True, "standardize": False, "detection": 0, "seed": 0}
SQUARES = EXACT | {"improve_cost": 1, "fake_cost": 2, "cost_power": 2}


def table(count=40, seed=0):
    frame = pd.DataFrame(np.random.default_rng(seed).uniform(1, 3, (count, 3)), columns=list("abc"))
    return frame.assign(good=frame.sum(axis=1) > 6)


def change(people, name, stage="real"):
    return people[f"{stage}_{name}"] - people[f"start_{name}"]


def test_a_chain_keeps_each_residual_and_a_fake_moves_no_follower():
    features = {
        "a": "both",
        "b": {"change": "fake", "follows": "2 * a"},
        "c": {"change": "none", "follows": "b ** 2"},
    }
    people = gameable.run(data=table(), features=features, weights=[1, 1, 0.1], threshold=6, **SQUARES).people

    assert (people.reported_a > people.real_a).any()
    np.testing.assert_allclose(change(people, "b"), 2 * change(people, "a"), atol=1e-12)
    np.testing.assert_allclose(change(people, "c"), people.real_b**2 - people.start_b**2, atol=1e-12)
    assert people.reported_c.equals(people.real_c)


@pytest.mark.parametrize(
    ("formula", "link", "most"),
    [
        ("1.5 * a", lambda a: 1.5 * a, None),
        ("-2 * a", lambda a: -2 * a, None),
        ("3 * log(a)", lambda a: 3 * np.log(a), None),
        ("1.5 * a", lambda a: 1.5 * a, 3.0),
    ],
)
def test_the_move_costs_what_a_general_solver_finds(formula, link, most):
    features = {"a": "both", "b": {"follows": formula, "max": most}, "c": "fake"}
    weights, top = np.array([0.3, 1, 0.4]), most or np.inf
    result = gameable.run(
        data=table(12), features=features, weights=list(weights), threshold=5.2, benefit=50, **SQUARES
    )

    for person in result.people[~result.people.accepted_before].itertuples():
        start = np.array([person.start_a, person.start_b, person.start_c])

        def report(move, start=start):
            follower = min(start[1] + move[1] + link(start[0] + move[0]) - link(start[0]), top)
            return np.array([start[0] + move[0], follower, start[2]]) + move[2:]

        limits = [lambda move: report(move) @ weights - 5.2, lambda move: min(top - report(move)[1], 1)]
        best = minimize(
            lambda move: move @ (move * [1, 1, 2, 2, 2]),
            np.zeros(5),
            method="SLSQP",
            constraints=[{"type": "ineq", "fun": each} for each in limits],
            tol=1e-10,
        )
        assert person.accepted
        assert person.reported_b <= top
        assert person.cost <= best.fun * 1.002
        assert most or person.cost == pytest.approx(best.fun, rel=2e-3)


def card():
    rows = [(name, "[-inf, 2)", 0) for name in "bc"] + [
        ("b", "[2, 3)", 10),
        ("b", "[3, inf)", 20),
        ("c", "[2, inf)", 10),
    ]
    return pd.DataFrame(rows, columns=["feature", "bin", "points"])


def points(b, c):
    return 10 * (b >= 2) + 10 * (b >= 3) + 10 * (c >= 2)


def tree():
    grid = pd.DataFrame(np.mgrid[0.005:5:0.05, 0.005:5:0.05].reshape(2, -1).T + 0.02, columns=["b", "c"])
    return DecisionTreeClassifier(random_state=0).fit(grid, points(grid.b, grid.c) >= 20)


@pytest.mark.parametrize("rule", ["card", "tree"])
def test_under_a_card_or_a_tree_a_hidden_cause_is_used_as_brute_force_would(rule):
    features = {
        "a": {"hidden": True},
        "b": {"change": "fake", "follows": "0.8 * a"},
        "c": {"change": "none", "follows": "0.5 * a"},
    }
    given = (
        {"learner": card(), "threshold": 20}
        if rule == "card"
        else {"learner": tree(), "explanation": "counterfactual"}
    )
    people = gameable.run(data=table(), features=features, benefit=20, **given, **SQUARES).people
    declined = people[~people.accepted_before]

    effort, b = np.linspace(0, 4, 8001)[:, None], declined.start_b.to_numpy()
    c = declined.start_c.to_numpy() + 0.5 * effort
    fake = np.maximum(np.where(c >= 2, 2, 3) - b - 0.8 * effort, 0)
    least = (effort**2 + 2 * fake**2).min(axis=0)
    assert declined.accepted.all()
    assert (change(declined, "a") > 0).all()
    assert (declined.cost >= least - 5e-3).all()
    # A counterfactual shows one point, and a cheaper mix may lie towards another.
    assert np.isclose(declined.cost, least, atol=5e-3).mean() >= (1 if rule == "card" else 0.7)


@pytest.mark.parametrize("explanation", ["weights", "reasons", "counterfactual"])
@pytest.mark.parametrize("learner", [LogisticRegression(), "boosting"])
def test_people_get_in_by_a_hidden_cause_alone(learner, explanation):
    features = {"a": {"hidden": True}, "b": {"change": "none", "follows": "a"}, "c": "none"}
    frame = table(120).assign(good=lambda each: each.b > 2)
    result = gameable.run(
        data=frame, features=features, learner=learner, explanation=explanation, benefit=20, **EXACT
    )
    declined = result.people[~result.people.accepted_before]

    assert declined.accepted.mean() > 0.9
    assert result.metrics.gamed[0] == 0


def test_the_order_of_groups_with_their_own_thresholds_does_not_matter():
    frame = table(30)
    model = GaussianNB().fit(frame[["b", "c"]], frame.b + frame.c > 4.5)
    features = {"a": {"hidden": True}, "b": {"change": "fake", "follows": "0.8 * a"}, "c": "none"}
    settings = {
        "features": features,
        "learner": model,
        "explanation": "counterfactual",
        "benefit": 20,
        **EXACT,
    }
    first, second = (
        gameable.run(
            data=frame.assign(g=names * 15),
            group="g",
            groups={names[0]: {"threshold_shift": 0.5}},
            **settings,
        ).people.cost
        for names in (["x", "y"], ["y", "x"])
    )
    assert first.any()
    np.testing.assert_allclose(first, second)


def test_a_consequence_passes_on_and_a_blank_passes_nothing():
    frame = table()
    frame.loc[:4, "a"] = np.nan
    features = {
        "a": {"change": "none", "if_good": 1, "if_bad": -1},
        "b": {"change": "none", "follows": "3 * a"},
    }
    people = gameable.run(data=frame, features=features, weights=[0, 1], threshold=1.5, **EXACT).people

    np.testing.assert_allclose(
        change(people, "b", "after"), 3 * change(people, "a", "after").fillna(0), atol=1e-12
    )


def test_a_knockout_reads_the_follower_as_it_will_be():
    features = {"a": "improve", "b": {"change": "none", "follows": "a"}}
    people = gameable.run(
        data=table(),
        features=features,
        weights=[1, 0],
        threshold=2.5,
        knockouts=["b > 3"],
        benefit=20,
        **EXACT,
    ).people

    short = people[people.start_a < 2.5]
    assert (short.action != "stayed").equals(short.start_b + 2.5 - short.start_a <= 3)


@pytest.mark.parametrize(
    ("features", "words"),
    [
        ({"a": {"follows": "b"}, "b": {"follows": "c"}, "c": {"follows": "a"}}, "circular"),
        ({"a": {"follows": "a"}}, "circular"),
        ({"a": {"follows": "bb"}}, "no column"),
        ({"a": {"follows": "b"}}, "could never change"),
        ({"a": {"follows": "b", "formula": "b"}, "b": {}}, "follows"),
    ],
)
def test_what_cannot_be_meant_is_refused(features, words):
    with pytest.raises(InputError, match=words):
        gameable.run(data=table(), features=features, **EXACT)


def test_a_cause_is_named_in_its_own_letter_case():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["Hours", "Pay"])
    features = {"Hours": "improve", "Pay": {"change": "none", "follows": "2 * Hours"}}
    people = gameable.run(
        data=table.assign(y=table.Pay > 0), label="y", favorable=True, features=features
    ).people

    assert (people.real_Hours != people.start_Hours).any()
    np.testing.assert_allclose(
        people.real_Pay - people.start_Pay, 2 * (people.real_Hours - people.start_Hours)
    )


@pytest.mark.parametrize(
    ("formula", "parent"),
    [("2 * a", lambda a, rise: a + rise / 2), ("3 * log(a)", lambda a, rise: a * np.exp(rise / 3))],
)
def test_a_knockout_on_a_follower_is_cleared_through_its_cause(formula, parent):
    features = {"a": "improve", "b": {"change": "none", "follows": formula}, "c": "none"}
    rule = {"weights": [0, 1, 0], "threshold": 2, "knockouts": ["b < 2.5"]}
    people = gameable.run(data=table(), features=features, benefit=50, **rule, **SQUARES).people

    assert people.accepted.all()
    np.testing.assert_allclose(people.real_a, parent(people.start_a, (2.5 - people.start_b).clip(0)), 1e-6)


def test_nobody_clears_a_knockout_by_an_improvement_that_gets_them_declined():
    features = {"a": "improve", "b": {"change": "none", "follows": "-2 * a"}, "c": "fake"}
    rule = {"weights": [0, 1, 1], "threshold": 3, "knockouts": ["a < 2.5"]}
    people = gameable.run(data=table(), features=features, benefit=50, **rule, **SQUARES).people

    assert people.accepted.all()
