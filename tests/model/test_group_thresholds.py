"""Thresholds by group, against brute force, fairlearn, and runs of each group alone."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import gameable

pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")

RATES = {"demographic_parity": "acceptance_rate", "equal_opportunity": "tpr"}
KINDS = ("free", *RATES)
STILL = {"features": {"x": "none"}, "weights": [1], "threshold": 0, "standardize": False}
CARD = pd.DataFrame(
    [
        (name, f"[{low}, {high})", points)
        for name in ("x", "z")
        for points, (low, high) in enumerate(zip([-np.inf, -1, 0, 0.5, 1], [-1, 0, 0.5, 1, np.inf]))  # noqa: B905
    ],
    columns=["feature", "bin", "points"],
)


def applicants(seed, sizes=(120, 80)):
    random, side = np.random.default_rng(seed), np.repeat(list("ABC")[: len(sizes)], sizes)
    x, z = random.normal(size=(2, len(side))) - 0.7 * (side == "B")
    good = 2 * x + z + random.logistic(size=len(side)) > 0
    good[np.cumsum(sizes) - 1], good[np.cumsum(sizes) - 2] = True, False
    return pd.DataFrame({"x": x, "z": z, "side": side, "good": good})


def scenario(table, **settings):
    return {
        "data": table,
        "label": "good",
        "favorable": True,
        "group": "side",
        "features": ["x", "z"],
    } | settings


def run(table, **settings):
    return gameable.run(**scenario(table, **settings))


def brute_force(table, kind, *, reach=0.0, fp_loss=1.0):
    """The most utility over all thresholds, where each rate is the nearest to that of the coarsest group."""
    options = []
    for _, own in table.groupby("side"):
        weight, allowed = own.get("weight", np.ones(len(own))), own.get("allowed", True)
        counted = weight * own.good if kind == "equal_opportunity" else weight
        choices = [(own.x + reach >= t) & allowed for t in [*(own.x + reach), np.inf]]
        gain = weight * np.where(own.good, 1, -fp_loss)
        options.append([(round(counted @ each / counted.sum(), 10), gain @ each) for each in choices])
    if kind == "free":
        return sum(max(utility for _, utility in each) for each in options)
    rates = [sorted({rate for rate, _ in each}) for each in options]
    allowed = {
        tuple(min(own, key=lambda each: (round(abs(each - rate), 8), -each)) for own in rates)
        for rate in np.minimum(min(rates, key=len), min(map(max, rates)))
    }
    return max(
        sum(utility for _, utility in chosen)
        for chosen in product(*options)
        if tuple(rate for rate, _ in chosen) in allowed
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_thresholds_equal_brute_force(kind, seed):
    table = applicants(seed, (17, 12, 10)[: 2 + seed % 2])
    table = table.assign(x=table.x.round(1 + seed), allowed=table.z > -1.2)
    table["weight"] = np.random.default_rng(seed).integers(1, 5, len(table))
    plain = table.drop(columns=["weight", "allowed"])
    settings = STILL | {"group_thresholds": kind, "fp_loss": 1.5}
    fakers = {"features": {"x": "fake"}, "fake_cost": 2, "detection": 0, "anticipate": "rational"}
    for found, expected in [
        (run(plain, **settings), brute_force(plain, kind, fp_loss=1.5)),
        (run(plain, **settings | fakers), brute_force(plain, kind, fp_loss=1.5, reach=0.5)),
        (
            run(table, **settings, sample_weight="weight", knockouts="z <= -1.2"),
            brute_force(table, kind, fp_loss=1.5),
        ),
    ]:
        assert found.metrics.institution_utility.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "constraint"), [("demographic_parity",) * 2, ("equal_opportunity", "true_positive_rate_parity")]
)
def test_thresholds_agree_with_fairlearn_where_it_needs_no_lottery(kind, constraint):
    postprocessing = pytest.importorskip("fairlearn.postprocessing")
    # A score's share of good outcomes rises with it, and equal rates fall between scores in both groups.
    goods = {"A": [3, 7, 12, 16, 19], "B": [1, 3, 6, 9, 14]}
    counts = {side: [(good, 20 - good) for good in each] for side, each in goods.items()}
    if kind == "equal_opportunity":
        counts = {"A": [(6, bad) for bad in (20, 8, 3, 2, 1)], "B": [(4, bad) for bad in (30, 14, 9, 3, 1)]}
    rows = [
        (score, side, outcome)
        for side, each in counts.items()
        for score, (good, bad) in enumerate(each)
        for outcome in [True] * good + [False] * bad
    ]
    table = pd.DataFrame(rows, columns=["x", "side", "good"])
    model = LogisticRegression().fit(table[["x"]], table.good)
    theirs = postprocessing.ThresholdOptimizer(
        estimator=model, constraints=constraint, objective="accuracy_score", prefit=True
    ).fit(table[["x"]], table.good.astype(int), sensitive_features=table.side)
    verdicts = [theirs.predict(table[["x"]], sensitive_features=table.side, random_state=n) for n in (0, 1)]
    ours = run(table, features={"x": "none"}, learner=model, group_thresholds=kind).people.accepted

    assert 0 < ours.mean() < 1
    assert ours.tolist() == verdicts[0].tolist() == verdicts[1].tolist()


def rules_of_each_kind(table):
    inputs = table[["x", "z"]], table.good
    return {
        "weights": {"weights": [2, 1], "threshold": 0},
        "linear model": {"learner": LogisticRegression().fit(*inputs)},
        "card": {"learner": CARD, "threshold": 4},
        "tree": {"learner": DecisionTreeClassifier(max_depth=4, random_state=0).fit(*inputs)},
        "any model": {"learner": GaussianNB().fit(*inputs)},
    }


@pytest.mark.parametrize(
    ("rule", "explanation"),
    [
        *product(["weights", "card"], ["weights", "reasons"]),
        *product(["linear model", "any model"], ["weights", "counterfactual"]),
        ("tree", "counterfactual"),
    ],
)
def test_a_group_with_its_own_shift_fares_as_if_everyone_had_it(rule, explanation):
    table = applicants(1, (50, 40))
    settings = rules_of_each_kind(table)[rule] | {"explanation": explanation, "reasons": 1, "rounds": 2}
    mixed = run(table, **settings, threshold_shift=-0.1, groups={"B": {"threshold_shift": 0.3}})
    lenient, strict = (run(table, **settings, threshold_shift=shift) for shift in (-0.1, 0.3))

    assert not lenient.people[table.side == "B"].equals(strict.people[table.side == "B"])
    for side, alone in (("A", lenient), ("B", strict)):
        pd.testing.assert_frame_equal(*(each.people[table.side == side] for each in (mixed, alone)))
        pd.testing.assert_frame_equal(*(each.groups[each.groups.group == side] for each in (mixed, alone)))
        if "threshold" in alone.rules:
            assert mixed.rules[f"threshold_{side}"].to_numpy() == pytest.approx(alone.rules.threshold)
        else:
            assert (mixed.rules[f"shift_{side}"] == alone.parameters.threshold_shift).all()
    predict = mixed.model.institution.predict
    assert predict(mixed.people).tolist() == mixed.people.accepted.tolist()
    assert (
        predict(table).tolist()
        == np.where(
            table.side == "A", *(each.model.institution.predict(table) for each in (lenient, strict))
        ).tolist()
    )


@pytest.mark.parametrize("rule", ["weights", "linear model", "card", "tree", "any model"])
def test_exposure_measures_each_lie_against_the_groups_own_threshold(rule):
    table = applicants(2, (30, 30))
    settings = scenario(table, **rules_of_each_kind(table)[rule], features={"x": "fake", "z": "fake"})
    mixed, strict = (
        gameable.exposure(**settings, **shift).people.set_index("person")
        for shift in ({"groups": {"B": {"threshold_shift": 0.3}}}, {"threshold_shift": 0.3})
    )

    assert len(mixed) < len(strict)
    assert mixed.loc[30:, "size"].to_numpy() == pytest.approx(strict.loc[30:, "size"], rel=0.02)


@pytest.mark.parametrize("rule", ["linear model", "card", "tree", "any model"])
def test_any_rule_gets_the_thresholds_of_its_own_scores(rule):
    table = applicants(3, (14, 11))
    settings = rules_of_each_kind(applicants(0))[rule]
    if rule == "card":
        score = sum(np.searchsorted([-1, 0, 0.5, 1], table[name], "right") for name in "xz")
    else:
        score = settings["learner"].predict_proba(table[["x", "z"]])[:, 1]
    for kind in KINDS:
        found = run(table, **settings, group_thresholds=kind, responsive_share=0).metrics

        assert found.institution_utility.item() == brute_force(table.assign(x=score), kind)


@pytest.mark.parametrize("kind", KINDS)
def test_rehearsed_thresholds_are_as_good_as_the_best_of_a_fine_grid(kind):
    table = applicants(4, (700, 500))
    people = {"features": {"x": "fake", "z": "improve"}, "weights": [2, 1], "threshold": 0}
    people |= {"groups": {"B": {"improve_cost": 6}}, "outcome": lambda real: 2 * real.x + real.z > 0}
    found = run(table, **people, anticipate="actual", group_thresholds=kind)
    grid = pd.concat(run(table, **people, threshold_shift=each).groups for each in np.linspace(-0.3, 0.9, 40))
    first, second = (grid[grid.group == side] for side in "AB")
    utility = np.add.outer(first.institution_utility.to_numpy(), second.institution_utility.to_numpy())
    if kind in RATES:
        gaps = np.subtract.outer(first[RATES[kind]].to_numpy(), second[RATES[kind]].to_numpy())
        utility = utility[np.abs(gaps) < 0.005]
        assert np.ptp(found.groups[RATES[kind]]) < 0.005
    assert found.metrics.institution_utility.item() >= 0.98 * utility.max() > 0


def test_thresholds_are_chosen_on_the_training_table_and_again_at_each_fit():
    table, other = applicants(5), applicants(6)
    settings = {"group_thresholds": "demographic_parity", "rounds": 3, "retrain_every": 1}
    alone, judged = run(table, **settings), run(table, test_data=other, **settings)

    assert judged.rules.iloc[0].tolist() == pytest.approx(alone.rules.iloc[0].tolist())
    for each in (alone, judged):
        last = each.groups[each.groups["round"] == 3]
        assert np.ptp((last.tp_before + last.fp_before) / last.people) <= 0.5 / 120
    with pytest.raises(gameable.InputError, match="no threshold for group 'C'"):
        run(table, test_data=applicants(6, (20, 20, 20)), **settings)


def test_unknown_outcomes_count_by_their_chance():
    table = applicants(7, (15, 15)).assign(good=None, chance=np.tile(np.linspace(0, 1, 15), 2))
    table["x"] = table.chance + (table.side == "B")
    found = run(
        table,
        **STILL | {"label": "(none)", "favorable": None},
        outcome="chance",
        fp_loss=3,
        group_thresholds="free",
    )

    assert found.people.accepted.tolist() == (table.chance > 0.75).tolist()


def test_a_running_model_takes_new_thresholds():
    table = applicants(8)
    model = gameable.StrategicModel(**scenario(table, **STILL, rounds=4))
    for changes in (
        {},
        {"groups.B.threshold_shift": 1},
        {"groups.B.threshold_shift": 2},
        {"group_thresholds": "free"},
    ):
        model.update(**changes)
        model.step()
    free = run(table, **STILL, group_thresholds="free").rules.iloc[0]

    assert model.history.rules.threshold_A[1:].tolist() == pytest.approx([0, 0, free.threshold_A])
    assert model.history.rules.threshold_B[1:].tolist() == pytest.approx([1, 2, free.threshold_B + 2])


def test_sweeps_optimize_and_saved_scenarios(tmp_path):
    settings = {"groups": {"A": {}, "B": {"improve_cost": 6}}, "n_people": 200, "label_noise": 0.1}
    vary = {
        "group_thresholds": ["same", *KINDS],
        "groups.B.threshold_shift": [0, 0.1],
        "threshold_shift": [0, 0.1],
    }
    fast, slow = (
        gameable.sweep(vary=vary, replicates=2, engine=engine, workers=1, **settings).runs
        for engine in ("fast", "mesa")
    )
    pd.testing.assert_frame_equal(fast, slow, check_exact=True)

    table = scenario(applicants(9), responsive_share=0)
    levers = {"group_thresholds": ["demographic_parity", "free"]}
    search = gameable.optimize(vary=levers, replicates=2, workers=1, **table)
    assert search.policies.group_thresholds[search.best] == "free"

    first = gameable.run(
        **table, group_thresholds="Equal-Opportunity", groups={"B": {"threshold_shift": 0.1}}, out=tmp_path
    )
    pd.testing.assert_frame_equal(gameable.run(tmp_path).people, first.people)


def test_what_cannot_be_done_is_refused():
    table = applicants(0)
    one_outcome = table.assign(good=table.good | (table.side == "B"))
    for settings, message in [
        (scenario(table, group=None), "needs two or more groups"),
        ({}, "needs two or more groups"),
        (scenario(one_outcome), "Group 'B' has nobody with the bad outcome"),
        (scenario(table, capacity=5), "both settle the threshold"),
    ]:
        with pytest.raises(gameable.InputError, match=message):
            gameable.run(**settings, group_thresholds="free")
    predict = run(table, group_thresholds="free").model.institution.predict
    for rows, message in [(table[["x", "z"]], "needs 'side'"), (table.assign(side="Z"), "'Z'")]:
        with pytest.raises(gameable.InputError, match=message):
            predict(rows)
