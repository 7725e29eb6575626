"""A hidden column reaches the outcome law, and nothing that the lender makes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import gameable
from gameable import InputError, Institution, LinearRule

FEATURES = {"x": "both", "secret": {"hidden": True}, "y": "fake", "kind": {"hidden": True}}
LABEL = {"label": "good", "favorable": True, "seed": 0}


def table(seed=0, count=120):
    x, y, secret = np.random.default_rng(seed).standard_normal((3, count))
    good = x + y / 2 + 2 * secret > 0
    frame = pd.DataFrame({"x": x, "secret": secret, "y": y, "kind": np.where(good, "u", "v"), "good": good})
    return frame.assign(secret=frame.secret.mask(secret < -1.2), side=np.resize([1, 2], count))


def unmoved(real):
    return np.full(len(real), 0.5)


RULES = [
    "logistic",
    "svm",
    "simplex-logistic",
    "optimal",
    "boosting",
    LogisticRegression(),
    DecisionTreeClassifier(max_depth=3),
]


@pytest.mark.parametrize("number", range(len(RULES)))
def test_no_learner_or_explanation_reads_one(number):
    """Whatever the hidden columns hold, the lender decides and says the same, and people do the same."""
    explanation = ["peers", "reasons", "weights", "weights", "counterfactual", "reasons", "weights"][number]
    frame = table(number)
    shuffled = frame.assign(secret=7 * frame.secret.to_numpy()[::-1] + 3, kind=frame.kind.to_numpy()[::-1])
    settings = {
        "features": FEATURES,
        "learner": RULES[number],
        "explanation": explanation,
        "outcome": unmoved,
    }
    one, other = (
        gameable.run(data=each, rounds=2, retrain_every=1, **settings, **LABEL) for each in (frame, shuffled)
    )

    told = [each.model.history.latest.message.account for each in (one, other)]
    np.testing.assert_array_equal(told[0].weights, told[1].weights)
    assert not told[0].weights[..., 1].any()
    pd.testing.assert_frame_equal(one.rules, other.rules)
    seen = [name for name in one.people if not name.endswith(("secret", "kind"))]
    pd.testing.assert_frame_equal(one.people[seen], other.people[seen])
    assert one.people.reported_secret.equals(one.people.start_secret)
    assert len(one.model.institution.predict(frame[["x", "y"]])) == len(frame)


def test_a_fit_is_that_without_the_column():
    hidden = gameable.run(data=table(), features=FEATURES, **LABEL).rules
    absent = gameable.run(data=table(), features={"x": "both", "y": "fake"}, **LABEL).rules

    pd.testing.assert_frame_equal(hidden[absent.columns], absent)


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(max_depth=3)])
def test_a_saved_classifier_does_not_read_one(estimator):
    frame = table()
    inputs = frame[list(FEATURES)]
    fitted = gameable.StrategicClassifier(estimator, {"features": FEATURES}, effort=0.1).fit(
        inputs, frame.good
    )
    loaded = pickle.loads(pickle.dumps(fitted))

    np.testing.assert_array_equal(
        loaded.decision_function(inputs.assign(secret=9.0, kind="u")), fitted.decision_function(inputs)
    )


def test_one_can_be_added_to_a_fitted_models_inputs_and_is_no_exposure(tmp_path):
    frame = table()
    model = LogisticRegression().fit(frame[["x", "y"]], frame.good)
    plain = {"data": frame, "learner": model, **LABEL}
    causal = plain | {"features.secret.hidden": True, "features.x.follows": "secret"}

    one, other = gameable.exposure(**plain), gameable.exposure(**causal)
    pd.testing.assert_frame_equal(one.fields, other.fields)
    pd.testing.assert_series_equal(one.people["size"], other.people["size"])
    result = gameable.run(**causal)
    assert (result.people.real_secret > result.people.start_secret).any()
    assert result.people.reported_secret.equals(result.people.real_secret)


def test_the_outcome_law_gets_hidden_columns_and_the_group():
    def law(real):
        return (real.side == 2) & real.kind.isin(["u", "v"]) & ~(real.secret > 99)

    features = FEATURES | {"y": {"change": "none", "if_good": 0}}
    people = gameable.run(
        data=table(), features=features, group="side", outcome=law, rounds=2, **LABEL
    ).people
    made_up = gameable.run("lending", n_people=50, outcome=lambda real: real.group == "A", seed=0).people

    assert people.qualified.equals(people.group == 2)
    assert made_up.qualified.equals(made_up.group == "A")


@pytest.mark.parametrize(
    "law", [lambda real: real.sum(axis=1) > 0, lambda real: real.to_numpy() @ [1, 1] > 0]
)
def test_a_law_that_goes_by_position_is_not_upset_by_the_group(law):
    settings = {"data": table(), "features": {"x": "improve", "y": "improve"}, "outcome": law, **LABEL}

    assert gameable.run(group="side", **settings).people.qualified.equals(
        gameable.run(**settings).people.qualified
    )


class Prying(Institution):
    def learn(self, training):
        return LinearRule.of([1, 1, 1], 0)


@pytest.mark.parametrize(
    "settings",
    [
        {"weights": {"x": 1, "secret": 1}, "threshold": 0},
        {"weights": [1, 1, 1], "threshold": 0},
        {"learner": DecisionTreeClassifier().fit(table()[["x", "secret"]], table().good)},
        {
            "learner": pd.DataFrame(
                {"feature": "secret", "bin": ["[-inf, 0)", "[0, inf)"], "points": [0, 9]}
            ),
            "threshold": 5,
        },
        {"knockouts": ["secret > 1"]},
        {"agent_classes": Prying},
        {"features.secret.change": "fake"},
    ],
)
def test_whatever_would_read_one_is_refused(settings):
    with pytest.raises(InputError, match="hidden"):
        gameable.run(data=table(), features=FEATURES, **settings, **LABEL)
