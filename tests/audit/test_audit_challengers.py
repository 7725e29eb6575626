"""Challengers, held against runs of the saved model and against models whose rank is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from audit_cases import applicants, brief_audits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gameable
from gameable import InputError, StrategicClassifier
from gameable.data.models.files import load_model

FEATURES = {"income": {"change": "fake"}, "debt": {"change": "none"}}
SCENARIO = {"features": FEATURES, "fake_cost": 0.7, "feedback_noise": 0, "detection": 0}
REPAID = {"label": "repaid", "favorable": 1, **SCENARIO}


@pytest.fixture(autouse=True)
def brief():
    with brief_audits():
        yield


def fitted(table, *columns):
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(table[list(columns)], table.repaid)


@pytest.mark.parametrize(
    ("name", "good", "cutoff"), [("strategic", 1, 0.7), ("strategic", 0, 0.5), ("refit", 0, 0.7)]
)
def test_a_winner_is_saved_as_a_drop_in_replacement(tmp_path, name, good, cutoff):
    old, new = applicants(800), applicants(900, 1)
    poor = fitted(old.assign(repaid=old.income * old.debt**0.3 > 25_000), "income", "debt")
    old, new = (each.assign(repaid=(each.repaid == good) * 1) for each in (old, new))
    settings = {
        **REPAID,
        "favorable": good,
        "cutoff": cutoff,
        "threshold_shift": 0.02 * (cutoff == 0.5),
        "fp_loss": 2,
        "fake_cost": 10,
    }
    audit = gameable.audit(
        old,
        test_data=new,
        learner=poor,
        favorable_class=True,
        challengers=name,
        out=tmp_path,
        **settings,
    )
    table = audit.tables["challengers"].set_index("model")
    assert table.wins.to_dict() == {"audited": False, name: True}
    assert table.approval_rate_before[name] == table.approval_rate_before["audited"]
    run = gameable.run(data=old, test_data=new, learner=tmp_path / "challenger.skops", **settings)
    assert run.people.accepted_before.mean() == table.approval_rate_before[name]
    assert run.metrics.institution_utility.item() == pytest.approx(table.institution_utility[name], abs=4)
    assert (table.gamed[name] == 0) == (name == "refit")
    if cutoff != 0.5:
        own = load_model(tmp_path / "challenger.skops").predict(new[list(FEATURES)]) == good
        assert (own == run.people.accepted_before).all()


def test_a_challenger_that_loses_today_is_not_saved(tmp_path):
    audit = gameable.audit(applicants(), challengers="refit", fp_loss=3, out=tmp_path, **REPAID)
    row = audit.tables["challengers"].iloc[1]
    assert row.gain_today < 0 < row.gain_low
    assert "No challenger wins" in str(audit)
    assert not list(tmp_path.glob("challenger*"))


@pytest.mark.parametrize("kind", ["recoded", "card"])
def test_a_better_model_of_the_users_wins_and_is_saved_with_its_setting(kind, tmp_path):
    table = applicants(2000)
    if kind == "card":
        edges = {"income": np.linspace(0, 25e4, 51), "debt": np.linspace(0, 1, 21)}
        worth = {"income": lambda income: 25 * np.log(income), "debt": lambda debt: -60 * debt}
        bins = [(name, each) for name in edges for each in pd.IntervalIndex.from_breaks(edges[name])]
        rival = pd.DataFrame(
            [(name, each, worth[name](each.mid)) for name, each in bins], columns=["feature", "bin", "points"]
        )
    else:  # its class 0 is the good one, and the audited model's is 1
        rival = fitted(table.assign(repaid=1 - table.repaid), "income", "debt")
    settings = {**REPAID, "fake_cost": 20, "learner": fitted(table, "income"), "favorable_class": 1}
    given = {"<b>both": rival, "same": settings["learner"]}
    audit = gameable.audit(table, challengers=given, out=tmp_path, **settings)
    rows = audit.tables["challengers"].set_index("model")
    assert rows.gain_low["<b>both"] > 0
    assert abs(rows.gain["same"]) < 15
    assert "A challenger wins" in str(audit)
    assert "The audited model may have seen those" in str(audit)
    assert "<b>both" not in audit.html
    (file,) = tmp_path.glob("challenger.*")
    assert f"{file.name}; set {rows.setting['<b>both']}." in str(audit)
    advised = dict(each.split("=") for each in rows.setting["<b>both"].split(" and "))
    run = gameable.run(data=table, **REPAID | {"fake_cost": 20}, learner=file, **advised).metrics.iloc[-1]
    assert (run.tp_before + run.fp_before) / len(table) == pytest.approx(
        rows.approval_rate_before["audited"], abs=0.05
    )
    assert run.institution_utility > audit.result.metrics.institution_utility.item()


def test_a_challenger_that_cannot_serve_is_refused(tmp_path):
    table = applicants(300).assign(age=np.arange(300) % 50)
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(fitted(table, "debt")))
    for given, cause in (
        (tmp_path / "model.pkl", "can run any code"),
        (3, "must be a classifier"),
        (fitted(table, "age"), "reads 'age'"),
    ):
        with pytest.raises(InputError, match=cause):
            gameable.audit(table, challengers=[given], **REPAID)


def test_without_a_table_there_is_a_note_and_no_file(tmp_path):
    audit = gameable.audit("lending", n_people=600, challengers="refit", out=tmp_path)
    assert audit.tables["challengers"].empty
    assert "a preset has none" in str(audit)
    assert not (tmp_path / "challenger.skops").exists()


def test_an_unfitted_strategic_classifier_takes_the_tables_good_label():
    table = applicants(400)
    table = pd.concat([table[["income", "debt"]], (1 - table.repaid).rename("default")], axis=1)
    learner = StrategicClassifier(scenario=SCENARIO, effort=0.05)
    run = gameable.run(data=table, label="default", favorable=0, learner=learner, **SCENARIO)
    assert run.model.institution.learned.deciding_estimator.favorable_ == 0
    assert learner.favorable is None


@pytest.mark.parametrize("column", ["income", "region"])
def test_a_column_may_be_called_self(tmp_path, column):
    def audited(name):
        features = {**FEATURES, "region": {"change": "none", "categorical": True}}
        features = {name if each == column else each: own for each, own in features.items()}
        table = applicants(300).rename(columns={column: name})
        return gameable.audit(
            table,
            out=tmp_path / name if name == "self" else None,
            challengers="strategic",
            **REPAID | {"features": features},
        )

    odd, plain = (audited(name).tables["challengers"] for name in ("self", "other"))
    assert "strategic" in set(odd.model)
    pd.testing.assert_frame_equal(odd.select_dtypes("number"), plain.select_dtypes("number"))
