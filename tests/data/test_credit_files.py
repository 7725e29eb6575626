"""What real credit files hold: codes for no value, wild values, one-hot sets and no column names."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable.data.tables.missing_codes import missing_codes

RANDOM = np.random.default_rng(0)
INPUTS = pd.DataFrame({"months": RANDOM.integers(0, 40, 300), "debt": RANDOM.random(300)})
REPAID = (INPUTS.months / 10 - 6 * INPUTS.debt + 1 + RANDOM.logistic(size=300) > 0).astype(int)
CODED = INPUTS.assign(months=INPUTS.months.mask(INPUTS.index % 5 == 0, -9))


def run(inputs, **settings):
    return gameable.run(data=inputs.assign(repaid=REPAID), label="repaid", favorable=1, **settings)


@pytest.mark.parametrize(
    ("extra", "codes"),
    [
        ([-9, -7], (-9, -7)),
        ([96, 98], (96, 98)),
        ([99999], (99999,)),
        ([96], ()),
        ([-2, -1], ()),
        ([60, 99], ()),
    ],
)
def test_codes_for_no_value_are_told_from_values(extra, codes):
    assert missing_codes(np.array([*range(12), *extra] * 5, dtype=float)) == codes


@pytest.mark.parametrize("model", [LogisticRegression(), DecisionTreeClassifier(max_depth=4)])
def test_a_code_is_neither_left_nor_reached_and_the_model_sees_it(model):
    people = run(CODED, learner=model.fit(CODED, REPAID), imitator_share=0.3).people
    reported = pd.DataFrame({name: people[f"reported_{name}"] for name in CODED})
    assert (reported.months != CODED.months).any()
    assert reported.months[reported.months < 0].equals(CODED.months[CODED.months < 0])
    assert (people.accepted == model.predict(reported)).all()


def test_a_scorecard_scores_a_code_as_written():
    people = run(CODED, weights={"months": 0.1, "debt": -6}, threshold=-2).people
    assert (people.accepted_before == (0.1 * CODED.months - 6 * CODED.debt >= -2)).all()


def test_a_replay_still_says_what_was_inferred(tmp_path):
    first = run(CODED, out=tmp_path / "first")
    again = gameable.run(tmp_path / "first")
    assert again.assumptions == first.assumptions
    assert again.metrics.equals(first.metrics)
    assert len(run(CODED, features=["months", "debt"]).assumptions) == 1


def test_wild_values_do_not_flatten_the_logistic_rule():
    wild = INPUTS.assign(debt=INPUTS.debt.mask(INPUTS.index < 8, 50_000))
    clean, spoilt = (run(each).metrics.accuracy_before.item() for each in (INPUTS, wild))
    assert spoilt > clean - 0.04


@pytest.mark.parametrize("options", [{"prefix": "job", "drop_first": True}, {}])
def test_a_listed_one_hot_set_stays_valid(options):
    flags = pd.get_dummies(pd.cut(INPUTS.debt, 3, labels=list("abc")).astype(str), dtype=int, **options)
    inputs = INPUTS.join(flags)
    result = run(inputs, features=list(inputs))
    assert all(result.people[f"reported_{name}"].equals(flags[name]) for name in flags)
    assert "one-hot" in result.notes[0]
    with pytest.raises(gameable.InputError, match="one-hot"):
        run(inputs, features=dict.fromkeys(inputs, "both"))


def test_a_file_without_column_names_keeps_its_first_row(tmp_path):
    INPUTS.assign(repaid=REPAID).to_csv(path := tmp_path / "loans.data", sep=" ", header=False, index=False)
    assert gameable.run(data=path, label="column_3", favorable=1).metrics.equals(run(INPUTS).metrics)
    with pytest.raises(gameable.InputError, match="no column names"):
        gameable.run(data=path, label="repaid")


def test_what_cannot_be_checked_or_honoured_is_said():
    model = LogisticRegression().fit(INPUTS.to_numpy(), REPAID)
    result = run(INPUTS.assign(town=["north", "North"] * 150), learner=model)
    assert any("in this order: 'months', 'debt'." in each for each in result.assumptions)
    assert "'north' and 'North'" in run(INPUTS.assign(town=["north", "North"] * 150)).notes[0]


def test_a_scorecard_needs_no_second_outcome():
    person = pd.DataFrame({"score": [9.9], "repaid": [1]})
    settings = {"data": person, "label": "repaid", "favorable": 1, "features": ["score"]}
    assert gameable.run(**settings, weights=[1], threshold=10, feedback_noise=0).metrics.delta_tp.item() == 1
    with pytest.raises(gameable.InputError, match="holds only"):
        gameable.run(**settings)
