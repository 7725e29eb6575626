"""People who differ, disclosure, money, doubt and places, each against a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression

import gameable
from gameable import InputError

EXACT = {"standardize": False, "detection": 0, "feedback_noise": 0}


def on_line(x, good, threshold, feature=None, **settings):
    rule = {"weights": [1], "threshold": threshold, "features": {"x": feature or "fake"}}
    table = pd.DataFrame({"x": x, "y": good})
    return gameable.run(data=table, label="y", favorable=True, **{**EXACT, **rule, **settings})


def evenly(count):
    return (np.arange(count) + 0.5) / count


def cloud(count=600, features="abcd"):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(count, len(features))), columns=list(features))
    return table.assign(y=table.sum(axis=1) > 0)


def moved(people, names, stage="reported", since="start"):
    return np.column_stack([people[f"{stage}_{name}"] - people[f"{since}_{name}"] for name in names])


@pytest.mark.parametrize("distance", [0.3, 0.7, 1.5])
def test_who_moves_when_people_differ(distance):
    x = np.append(np.full(40_000, 1 - distance), 2.0)
    differing = {"cost_spread": 0.8, "responsive_share": 0.7, "honest_share": 0.2}
    result = on_line(x, x > 1, 1, fake_cost=1.5, **differing)

    expected = 0.7 * 0.8 * norm.cdf(np.log(1 / (1.5 * distance)) / 0.8)
    assert result.metrics.movers.item() / 40_000 == pytest.approx(expected, abs=0.008)


def test_traits_stay_with_a_person_and_leave_with_them():
    x = np.append(np.full(5000, 0.9), 2.0)
    staying, leaving = (
        on_line(x, x > 1, 1, responsive_share=0.5, rounds=2, turnover=each).metrics for each in (0, 1)
    )

    assert staying.movers[1] == 0
    assert leaving.movers[1] == pytest.approx(2500, abs=150)


def test_the_honest_improve_instead_even_when_they_imitate():
    x = evenly(1000)
    result = on_line(x, x > 0.5, 0.5, "both", honest_share=1, improve_cost=4)
    copying = on_line(x, x > 0.5, 0.5, "both", honest_share=0.5, imitator_share=0.9, imitation=1)
    honest = copying.model.crowd.people.traits["honesty"][0] < 0.5

    assert result.metrics[["fakers", "improvers"]].iloc[0].tolist() == [0, 250]
    assert (copying.people.reported_x == copying.people.real_x)[honest].all()
    assert copying.metrics.fakers.item() > 100


def test_a_fake_unit_of_its_own_prices_and_exposes_a_fake():
    x = evenly(1000)
    easy = on_line(x, x > 0.9, 0.9, {"fake_unit": 4.0}, improve_cost=100, fake_cost=4, penalty=3, detection=1)

    # The loss of faking d is (4 + 1 + 3)·d/4, which is below 1 up to d = 0.5.
    assert easy.metrics[["fakers", "improvers"]].iloc[0].tolist() == [500, 0]


def test_reasons_name_what_costs_most_and_people_move_on_those_alone():
    table, weights = cloud(), np.array([1.0, 2.0, -1.0, 0.5])
    features = {"a": "fake", "b": "fake", "c": "fake", "d": "none"}
    rule = {"weights": list(weights), "threshold": 0.5, "features": features, "benefit": 1e3, **EXACT}
    people = gameable.run(
        data=table, label="y", favorable=True, explanation="reasons", reasons=2, **rule
    ).people

    values = table[list("abcd")].to_numpy()
    contributions = weights * (values - values.mean(axis=0))
    named = (
        (contributions.argsort(axis=1).argsort(axis=1) < 2) & (contributions < 0) & [True, True, True, False]
    )
    gap, used = np.maximum(0.5 - values @ weights, 0), weights * named
    expected = gap[:, None] * used / np.maximum((used**2).sum(axis=1, keepdims=True), 1e-300)
    np.testing.assert_allclose(moved(people, "abcd"), expected, atol=1e-9)
    assert 0 < ((gap > 0) & ~named.any(axis=1)).sum() < 50  # told only of what is fixed


@pytest.mark.parametrize("learner", ["logistic", "boosting", LogisticRegression()], ids=str)
@pytest.mark.parametrize("explanation", ["weights", "counterfactual", "reasons", "peers", "none"])
def test_nobody_moves_what_is_undisclosed(learner, explanation):
    features = {"a": {"disclose": False}, "b": {}, "c": {}}
    settings = {"features": features, "learner": learner, "explanation": explanation, "reasons": 4}
    people = gameable.run(data=cloud(200, "abc"), label="y", favorable=True, **settings).people

    assert moved(people, "abc").any(axis=0).tolist() == [False, *[explanation != "none"] * 2]


def test_only_weights_can_be_misjudged():
    def accepted(**settings):
        return gameable.run("lending", feedback_noise=0, **settings).people.accepted

    with pytest.warns(gameable.IdleParameterWarning, match="shown weights"):
        assert accepted(explanation="counterfactual", perceiver_share=1).equals(accepted())
    assert not accepted(perceiver_share=1).equals(accepted())


def test_the_price_of_opacity():
    x = norm.ppf(evenly(6000))
    told, learning = (
        on_line(x, x >= 0, 2, benefit=2, fake_cost=1, **each).metrics.accuracy.item()
        for each in ({}, {"explanation": "peers", "peers": 600})
    )

    assert told == 1
    assert 1 - learning == pytest.approx((norm.cdf(2) - 0.5) / 2, abs=0.02)


def test_with_one_feature_the_belief_is_midway_between_the_nearest_neighbours():
    import networkx as nx

    x = np.array([0.1, 0.3, 0.45, 0.7, 0.9, 0.2])
    graph = nx.Graph([(0, 1), (0, 2), (0, 3), (0, 4), (5, 1)])
    people = on_line(x, x > 0.5, 0.5, explanation="peers", network=graph).people

    assert people.reported_x.tolist() == pytest.approx([(0.45 + 0.7) / 2, 0.3, 0.45, 0.7, 0.9, 0.2])


def test_peers_find_the_widest_margin():
    from sklearn.svm import SVC

    from gameable.core.beliefs.peers import _fitted

    points = np.random.default_rng(1).normal(size=(30, 20, 3))
    good = points @ [1.0, -2.0, 0.5] > 0
    weights, _ = _fitted(points, good, ~good)

    best = np.array(
        [SVC(kernel="linear", C=1e6).fit(*each).coef_[0] for each in zip(points, good, strict=True)]
    )
    assert np.median((weights * best).sum(axis=1) / np.linalg.norm(best, axis=1)) > 0.9999


def test_the_longest_fake_under_checks_and_what_they_cost():
    x = evenly(10_000)
    checked = {"change": "fake", "check_rate": 0.2, "catch_rate": 0.5, "check_cost": 3}
    result = on_line(x, x > 0.9, 0.9, checked, fake_cost=1, penalty=4)
    people, metrics = result.people, result.metrics.iloc[0]

    assert (people.reported_x - people.start_x).max() == pytest.approx(0.5, abs=1e-4)
    assert metrics.caught == pytest.approx(500, abs=70)
    assert not people.accepted[people.caught].any()
    assert people.cost[people.caught].to_numpy() == pytest.approx(0.9 - people.start_x[people.caught] + 4)
    assert metrics.checks_cost == pytest.approx(0.2 * 3 * 6000)
    assert metrics.institution_utility == pytest.approx(metrics.tp - metrics.fp - metrics.checks_cost)
    assert metrics.bad_rate == metrics.fp / (metrics.tp + metrics.fp)


@pytest.mark.parametrize("amount", ["a", "size"])
def test_gains_go_by_the_reported_amount(amount):
    table = cloud().assign(a=lambda t: t.a + 10, size=np.arange(600.0))
    settings = {"features": ["a", "b"], "amount": amount, "tp_gain": 0.1, "fp_loss": 0.6}
    result = gameable.run(data=table, label="y", favorable=True, **settings)
    people = result.people

    lent = people.reported_a if amount == "a" else table["size"]
    expected = (lent * people.accepted * np.where(people.qualified, 0.1, -0.6)).sum()
    assert result.metrics.institution_utility.item() == pytest.approx(expected)


def test_anticipation_minds_the_amounts():
    x = evenly(2000)
    table = pd.DataFrame({"x": x, "y": np.resize([True, True, False], 2000)})
    table["size"] = np.where(~table.y & (x < 0.6), 100.0, 1.0)
    settings = {
        "features": {"x": "fake"},
        "weights": [1],
        "threshold": 0,
        "fake_cost": 10,
        "amount": "size",
        **EXACT,
    }
    rule = gameable.run(data=table, label="y", favorable=True, anticipate="rational", **settings).rules

    assert rule.threshold.item() == pytest.approx(0.6 + 0.1, abs=0.02)


def test_the_cautious_aim_past_the_line():
    x = evenly(1000)
    people = on_line(x, x > 0.9, 0.9, fake_cost=1.5, caution=0.01).people
    past = 0.01 * np.sqrt(2 * np.log(1 / (1.5 * 0.01 * np.sqrt(2 * np.pi))))
    movers = people[people.action != "stayed"]

    assert past == pytest.approx(0.0256, abs=5e-5)
    assert movers.reported_x.to_numpy() == pytest.approx(0.9 + past, abs=1e-5)
    assert movers.start_x.min() == pytest.approx(0.9 + past - norm.cdf(past / 0.01) / 1.5, abs=1e-3)


@pytest.mark.parametrize("settings", [{}, {"cost_power": 2}, {"detection": 0.5}, {"budget": 0.2}], ids=str)
def test_the_cautious_choose_as_brute_force_does(settings):
    x = evenly(200)
    result = on_line(
        x, x > 0.8, 0.8, {"change": "fake", "max": 0.9}, fake_cost=1.5, penalty=1, caution=0.1, **settings
    )
    fake = (result.people.reported_x - x).to_numpy()[x < 0.8]

    def utility(start, fake):
        risk = fake**2 if "detection" in settings else 0
        value = (
            norm.cdf((start + fake - 0.8) / 0.1) * (1 - risk)
            - 1.5 * fake ** settings.get("cost_power", 1)
            - risk
        )
        return np.where(
            (start + fake <= 0.9 + 1e-9) & (fake <= settings.get("budget", 1) + 1e-9), value, -np.inf
        )

    best = utility(x[x < 0.8, None], np.linspace(0, 1, 2001)).max(axis=1)
    assert utility(x[x < 0.8], fake) == pytest.approx(best, abs=0.005)
    assert fake.any()


def test_a_lottery_beats_every_threshold():
    x, feature = evenly(20_000), {"change": "fake", "min": 0, "max": 1}
    plain = [
        on_line(x, x > 0.5, t, feature, fake_cost=1).metrics.accuracy.item() for t in (0.3, 0.5, 0.9, 1, 1.1)
    ]
    drawn = on_line(x, x > 0.5, 0.5, feature, fake_cost=1, lottery=0.4).metrics.iloc[0]

    assert max(plain) == pytest.approx(0.5, abs=1e-3)
    assert (drawn.movers, drawn.gamed) == (0, 0)
    assert drawn.accuracy == pytest.approx(0.721, abs=0.01)


def test_recourse_is_unreliable_when_places_are_limited():
    x = evenly(10_000)
    result = on_line(x, x > 0.9, 0, capacity=1000, benefit=0.3, fake_cost=1, margin=0.05)
    metrics, people = result.metrics.iloc[0], result.people

    assert metrics.tp_before + metrics.fp_before == metrics.tp + metrics.fp == 1000
    assert metrics.movers == pytest.approx(2500, abs=2)
    assert metrics.recourse_reliability == pytest.approx(0.2, abs=0.002)
    assert people.start_x[people.gamed].mean() == pytest.approx(0.775, abs=0.01)  # the tie is drawn fairly
    assert result.rules.threshold.item() == pytest.approx(0.95, abs=1e-3)


@pytest.mark.parametrize("learner", ["logistic", "boosting"])
def test_the_places_of_the_caught_are_filled_and_winners_leave(learner):
    features = {"a": {"check_rate": 0.1}, "b": {"check_rate": 0.1}}
    settings = {
        "capacity": 60,
        "accepted_leave": True,
        "rounds": 3,
        "penalty": 0,
        "detection": 0,
        "margin": 0.1,
    }
    result = gameable.run(
        data=cloud(300, "ab"),
        label="y",
        favorable=True,
        features=features,
        learner=learner,
        track_people=True,
        **settings,
    )
    first, second = (result.people_by_round.query(f"round == {each}").reset_index() for each in (1, 2))

    assert (result.metrics.tp + result.metrics.fp == 60).all()
    assert result.metrics.caught.sum() > 0
    assert (first.row == second.row)[~first.accepted].all()
    assert (first.row != second.row)[first.accepted].mean() > 0.9


def test_a_given_outcome_law():
    x = evenly(1000)
    table = on_line(
        x, x > 0.5, 0.5, "improve", improve_cost=5, outcome=lambda real: real.x >= 0.45
    ).metrics.iloc[0]
    never = on_line(x, x > 0.5, 0.5, "improve", improve_cost=5, outcome=lambda real: real.x * 0).metrics.iloc[
        0
    ]
    preset = gameable.run("lending", outcome=lambda real: real.income > 50_000).people

    assert (table.delta_tp, table.delta_fp) == (150, 50)  # those who had the chance and failed stay failed
    assert (never.delta_tp, never.delta_fp) == (0, 200)
    assert preset.qualified.equals(preset.real_income > 50_000)


def test_a_cost_of_ones_own_governs_the_move_the_payoff_the_budget_and_the_burden():
    def cost(real, improve, fake):
        return (fake**2 * [1.0, 4.0]).sum(axis=1)

    table = cloud(300, "ab")
    rule = {"weights": [1, 1], "threshold": 1, "features": dict.fromkeys("ab", "fake"), **EXACT}
    result = gameable.run(
        data=table, label="y", favorable=True, cost=cost, budget=0.5, budget_on="cost", **rule
    )

    gap = np.maximum(1 - table.a - table.b, 0).to_numpy()
    least = 0.8 * gap**2  # by Lagrange, with the gap shared 4 to 1
    np.testing.assert_allclose(
        moved(result.people, "ab"), (gap * (least <= 0.5))[:, None] * [0.8, 0.2], atol=1e-5
    )
    np.testing.assert_allclose(result.people.cost, least * (least <= 0.5), atol=1e-8)
    assert result.metrics.social_burden.item() == pytest.approx(least[table.y].mean())


@pytest.mark.parametrize("learner", ["logistic", LogisticRegression()], ids=str)
def test_a_separate_table_is_judged_by_the_rule_of_the_first(learner, tmp_path):
    table = cloud(500, "ab").assign(y=lambda t: t.y ^ (t.index % 5 == 0))
    if learner == "logistic":
        table["town"] = np.where(table.y ^ (table.index % 3 == 0), "Aue", "Ely")
    settings = {
        "data": table[:300],
        "label": "y",
        "favorable": True,
        "learner": learner,
        "anticipate": "rational",
    }
    fitted, judged = (
        gameable.run(**settings),
        gameable.run(test_data=table[300:], out=tmp_path / "out", **settings),
    )

    assert judged.rules.equals(fitted.rules)
    assert judged.people.accepted_before.tolist() == fitted.model.institution.predict(table[300:]).tolist()
    assert gameable.run(tmp_path / "out").metrics.equals(judged.metrics)


def test_a_rule_of_ones_own_needs_no_private_import():
    class Fixed(gameable.Institution):
        def learn(self, training):
            return gameable.LinearRule.in_own_units([1, 0, 0, 0, 0], 60_000, training.people)

    people = gameable.run("lending", agent_classes=Fixed).people
    assert people.accepted_before.equals(people.start_income >= 60_000)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"capacity": 601}, "only 600 people"),
        ({"outcome": lambda real: real.a}, "probability from 0 to 1"),
        ({"outcome": lambda real: real.nothing}, "fails as the `outcome` law"),
        ({"outcome": 0.5}, "a function of the table"),
        ({"cost": lambda real, improve, fake: -1}, "0 or more for each row"),
        ({"amount": "a"}, "negative amount"),
        ({"amount": "loan"}, "loan"),
        ({"test_data": cloud(50, "ab")}, "lacks columns .* 'c', 'd'"),
        ({"track_people": True, "rounds": 5000}, "limit is 2,000,000"),
    ],
)
def test_what_makes_no_sense_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        gameable.run(data=cloud(), label="y", favorable=True, **settings)


def test_the_burden_follows_the_decisions_that_were_really_made():
    class Higher(gameable.Institution):
        def classify(self, people, features):
            return self.rule.shifted(0.4).accepts(people, features)

    class BestTenth(gameable.Institution):
        def classify(self, people, features):
            return features[..., 0].argsort(kind="stable").argsort() >= 900

    x = evenly(1000)
    for each in (Higher, BestTenth):
        metrics = on_line(x, x > 0.5, 0.5, fake_cost=3, agent_classes=each).metrics
        assert metrics.social_burden.item() == pytest.approx(3 * 0.4**2 / 2 / 0.5, abs=0.003)


def test_the_honest_are_never_gamed_in_by_chance():
    class Coin(gameable.Institution):
        def classify(self, people, features):
            return self.model.rng.random(features.shape[:2]) < features[..., 0]

    x = evenly(1000)
    people = on_line(x, x > 0.5, 0.5, benefit=0.1, agent_classes=Coin).people
    assert people.gamed.any()
    assert not people.gamed[people.action == "stayed"].any()
