"""Knock-out rules decline under every kind of rule, and people clear them as brute force would."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import gameable
from gameable import InputError

pytestmark = pytest.mark.filterwarnings("ignore::gameable.IdleParameterWarning")

OUTCOME = {"label": "repaid", "favorable": True}
FEATURES = {"income": {"change": "fake", "unit": 20}, "debt": {"change": "fake", "unit": 20, "min": 0}}
LINEAR = {"weights": {"income": 1, "debt": -0.5}, "threshold": 35}
CARD = pd.DataFrame(
    [
        ("income", "(-inf, 45)", 0),
        ("income", "[45, inf)", 20),
        ("debt", "(-inf, 40)", 5),
        ("debt", "[40, inf)", 0),
    ],
    columns=["feature", "bin", "points"],
)


def applicants(count=300):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"income": random.normal(50, 10, count), "debt": random.uniform(5, 45, count)})
    table["job"] = random.choice(["fixed", "free", "none"], count, p=[0.5, 0.3, 0.2])
    return table.assign(repaid=table.income - table.debt / 2 + 5 * random.logistic(size=count) > 35)


TABLE = applicants()
INPUTS = TABLE[["income", "debt"]]
RULES = {
    "weights": LINEAR,
    "logistic": {},
    "fitted": {"learner": LogisticRegression().fit(INPUTS, TABLE.repaid)},
    "card": {"learner": CARD, "threshold": 20},
    "curved": {"learner": GaussianNB().fit(INPUTS, TABLE.repaid)},
    "boosting": {"learner": "boosting"},
    "lottery": LINEAR | {"lottery": 0.05},
    "places": LINEAR | {"capacity": 60},
    "reasons": LINEAR | {"explanation": "reasons", "reasons": 1},
    "counterfactual": LINEAR | {"explanation": "counterfactual"},
    "told nothing": LINEAR | {"explanation": "none"},
    "anticipated": {"anticipate": "rational"},
}


def run(knockouts, table=TABLE, features=FEATURES, **settings):
    return gameable.run(data=table, features=features, knockouts=knockouts, **OUTCOME, **settings)


@pytest.mark.parametrize("rule", RULES)
def test_nobody_is_accepted_while_a_knockout_holds_and_some_lie_their_way_past_it(rule):
    people = run(["debt > 30", "job == 'none'"], **RULES[rule]).people
    employed = (TABLE.job != "none").to_numpy()

    assert not people.accepted_before[(TABLE.debt > 30).to_numpy() | ~employed].any()
    assert not people.accepted[(people.reported_debt > 30 + 1e-9) | ~employed].any()
    assert people.accepted[people.real_debt > 30].any()
    assert (people.action[~employed] == "stayed").all(), "No move can help them."


def test_the_first_decisions_are_the_score_and_the_knockouts():
    people = run(["debt / income >= 0.6", "job != 'fixed'"], **LINEAR).people

    expected = TABLE.eval("income - debt / 2 >= 35 and debt / income < 0.6 and job == 'fixed'")
    assert people.accepted_before.tolist() == expected.tolist()


def test_the_way_past_a_knockout_is_the_cheapest():
    people = run("debt > 25", **LINEAR, detection=0).people
    debts = np.linspace(0, 25, 5001)
    # For each debt that passes, the least income that reaches the threshold.
    incomes = np.maximum(35 + debts / 2, TABLE.income.to_numpy()[:, None])
    lengths = np.hypot(incomes - TABLE[["income"]].to_numpy(), debts - TABLE[["debt"]].to_numpy()) / 20
    least = 1.5 * lengths.min(axis=1)
    clear = ~people.accepted_before & (np.abs(least - 1) > 0.01)

    assert people.accepted[clear].tolist() == (least < 1)[clear].tolist()
    movers = clear & people.accepted
    np.testing.assert_allclose(1 - people.payoff[movers], least[movers], atol=1e-3)


def test_a_false_category_or_a_filled_blank_clears_a_knockout():
    table = TABLE.assign(years=np.where(TABLE.index % 5 == 0, np.nan, 1.0 + TABLE.index % 7))
    features = FEATURES | {"job": {"change": "fake"}, "years": {"change": "none", "blank": "fill"}}
    people = run(["job == 'none'", "years is blank"], table, features, detection=0).people

    for barred in (table.job == "none", table.years.isna()):
        assert not people.accepted_before[barred].any()
        assert people.accepted[barred].any()
    assert not people.accepted[(people.reported_job == "none") | people.reported_years.isna()].any()


def test_limited_places_are_filled_from_those_who_pass_the_knockouts():
    people = run("job == 'none'", **LINEAR, capacity=60, benefit=0).people

    best = TABLE[TABLE.job != "none"].eval("income - debt / 2").nlargest(60).index
    assert set(people.index[people.accepted]) == set(best)


def test_a_folder_with_knockouts_replays(tmp_path):
    result = run(["debt > 30", "job == 'none'"], **LINEAR)
    result.save(tmp_path / "run")

    pd.testing.assert_frame_equal(gameable.run(tmp_path / "run").metrics, result.metrics)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("debt", "cannot be read"),
        ("dept > 30", "debt"),
        ("job == 'nome'", "never has"),
        ("job > 3", "holds text"),
        ("debt == 'high'", "compares text"),
        ("__import__('os').getpid() > 0", "knock-out"),
        ("debt > " + "1 + " * 200 + "1", "limit of 500"),
    ],
    ids=lambda text: text[:20],
)
def test_a_slip_in_a_knockout_is_refused_with_its_cause(condition, cause):
    with pytest.raises(InputError, match=cause):
        run([condition], **LINEAR)


@pytest.mark.parametrize("condition", ["tags is blank", "tags == '[1]'"])
def test_a_knockout_on_a_column_of_lists_is_refused(condition):
    with pytest.raises(InputError, match="lists or records"):
        run([condition], TABLE.assign(tags=[[1]] * len(TABLE)), **LINEAR)


def test_a_formula_is_blank_only_where_it_has_no_value():
    table = TABLE.assign(heads=np.resize([2, 1, 0, np.nan], len(TABLE)))
    accepted = run(["income / heads is blank"], table, **LINEAR).people.accepted_before
    assert accepted.equals((table.income - table.debt / 2 >= 35) & (table.heads > 0))
