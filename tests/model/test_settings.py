"""Bad settings get a clear error, and none is silently ignored."""

import networkx as nx
import pandas as pd
import pytest

import gameable
from gameable import IdleParameterWarning, InputError
from gameable.model.scenario import prepare

TABLE = pd.DataFrame(
    {"Income": [1.0, 2, 3, 4, 5, 6.5], "town": list("aabbcc"), "repaid": [0, 0, 1, 0, 1, 1], "same": 1}
)
ON_TABLE = {"data": TABLE, "label": "repaid", "favorable": 1}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"detecton": 0.5}, "Did you mean 'detection'"),
        ({"detection": -1}, "detection must be at least 0"),
        ({"imitation": 1.5}, "imitation must be at most 1"),
        ({"feedback_noise": float("nan")}, "feedback_noise must be a finite number"),
        ({"n_people": 10**9}, "n_people must be at most 10,000,000"),
        ({"rounds": 1.5}, "rounds must be a valid integer"),
        ({"imitator_share": 0.7, "perceiver_share": 0.7}, "add up to more than 1"),
        ({"preset": "lendng"}, "Did you mean 'lending'"),
        ({"learner": "forrest"}, "Did you mean 'forest'"),
        ({"seed": -1}, "seed must be a whole number"),
        ({"weights": [1]}, "both weights and threshold"),
        ({"weights": [1, 2], "threshold": 0}, "weights has 2 numbers, but there are 1"),
        ({"features": {"y": {}}}, "'y' is not in the table"),
        ({"features": {"x": {"chnage": "fake"}}}, "Did you mean 'change'"),
        ({"features.x.min": 2, "features.x.max": 1}, "min .2. is above max"),
        ({"detection.x": 1}, "Cannot set 'detection.x'"),
        ({"group": "sex"}, "has no column 'sex'"),
        ({"groups": {"B": {"benefit": 2}}}, "Name two or more"),
        ({"preset": "lending", "groups": {"C": {}}}, "'C' does not occur"),
        ({"preset": "lending", "groups": {"B": {"detection": 1}}}, "cannot differ by group"),
        ({"network": nx.path_graph(3), "imitator_share": 0.5}, "3 nodes, but there are 100 people"),
        ({"network": "random", "n_people": 10**7}, "the limit is"),
        ({"data": TABLE}, "Say which column holds the outcome"),
        ({**ON_TABLE, "label": "repayd"}, "Did you mean 'repaid'"),
        ({**ON_TABLE, "label": "same"}, "'same'.*one"),
        ({**ON_TABLE, "features": ["incom"]}, "Did you mean 'Income'"),
        ({**ON_TABLE, "features": ["repaid"]}, "cannot also be an input"),
        ({**ON_TABLE, "features": ["town"]}, "No input is a number"),
        ({**ON_TABLE, "features": {"Income": {}, "town": "improve"}}, "'town' is a category"),
        ({**ON_TABLE, "n_people": 7}, "only 6 rows"),
        ({**ON_TABLE, "groups": {"a": {}}}, "needs `group`"),
        ({**ON_TABLE, "preset": "lending"}, "either it or `data`"),
    ],
)
def test_bad_settings_name_their_cause(settings, words):
    with pytest.raises(InputError, match=words):
        gameable.run(**settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"imitation": 0.9}, "imitation has no effect.*imitators"),
        ({"prelec_gamma": 0.9}, "perceivers"),
        ({"turnover": 0.2}, "several `rounds`"),
        ({"retrain_every": 1}, "within the `rounds`"),
        ({"reasons": 2}, "`explanation` is `reasons`"),
        ({"preset": "lending", "label_noise": 0.1}, "transparency"),
        ({"preset": "lending", "groups.B.imitation": 0.1}, "groups.B.imitation"),
        ({"agent_classes": gameable.Imitator}, "raise imitator_share"),
        ({"agent_classes": gameable.FirstMover, "preset": "bias-regions"}, "lower imitator_share or"),
        ({"perceiver_share": 0.5}, "several numeric features"),
        ({"features.x.change": "improve", "detection": 0.9}, "detection has.*can be faked"),
        ({"preset": "bias-regions", "improve_cost": 1}, "can be improved"),
        ({"preset": "bias-regions", "cost_ratio": 1}, "left unset"),
        ({"imitator_share": 1, "imitation": 0.9}, "nobody to imitate"),
        ({"imitator_share": 0.5, "imitation": 0}, "`imitation` is above 0"),
        ({"features.x.change": "none", "margin": 0.1}, "no feature can change"),
    ],
)
def test_a_setting_without_effect_is_pointed_out(settings, words):
    with pytest.warns(IdleParameterWarning, match=words) as warned:
        result = gameable.run(**settings)

    assert result.notes == (str(warned[0].message),)


def test_names_are_matched_as_people_type_them_and_dotted_names_amend():
    settings = {"label": " REPAID", "favorable": "1", "group": "Town", "groups.A.benefit": "2"}
    parameters = prepare(None, {"data": TABLE, "features.income.direction": "Up", **settings}).parameters

    assert (parameters.label, parameters.favorable, parameters.group) == ("repaid", 1, "town")
    assert parameters.groups == {"a": {"benefit": 2.0}}
    assert parameters.features["Income"].model_dump(include={"direction", "max"}) == {
        "direction": "up",
        "max": 6.5,
    }


def test_a_presets_own_settings_give_way():
    assert prepare("bias-harms", {"imitator_share": 0.25}).parameters.perceiver_share == 0.75
    assert prepare("bias-regions", {"learner": "svm"}).parameters.weights is None
    assert prepare("bias-harms", {"budget": "none"}).parameters.budget is None


def test_a_varied_setup_equals_a_fresh_one():
    base = prepare("lending", {"n_people": 200})
    for changes in (
        {"cutoff": 0.7},
        {"standardize": False},
        {"n_people": 50},
        {"features.income.change": "none"},
    ):
        for setup in (base, base.varied(changes)):
            model = gameable.StrategicModel(setup, rng=1)
            model.run_model()
        fresh = gameable.run("lending", seed=1, **{"n_people": 200, **changes})
        pd.testing.assert_frame_equal(model.people, fresh.people)


def test_the_users_table_and_later_runs_are_safe_from_edits_to_a_result():
    table = TABLE.copy()
    setup = prepare(None, {**ON_TABLE, "data": table})
    first, second = (gameable.StrategicModel(setup, rng=1) for _ in range(2))
    first.step()
    first.people.loc[:, "start_Income"] = 0.0
    second.step()

    assert table.equals(TABLE)
    assert second.people.start_Income.tolist() == TABLE.Income.tolist()
