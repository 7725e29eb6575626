"""What an audit withholds, assumes and may advise, and the lender's own terms: fields, checks and money."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from audit_cases import Page, applicants, brief_audits
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import gameable
from gameable.batch.audit.audited import audited_run
from gameable.batch.audit.one_field import one_field_table
from gameable.model.scenario import prepare

TERMS = {"label": "repaid", "favorable": 1}


@pytest.fixture(scope="module", autouse=True)
def _brief():
    with brief_audits():
        yield


def with_jobs(rows):
    table, random = applicants(rows), np.random.default_rng(1)
    steady = random.random(rows) < 0.3 + 0.3 * table.repaid
    table["job"] = np.where(steady, "fixed", "casual")
    table.loc[table.index[table.repaid == 1][:3], "job"] = "judge"  # too rare to be a usual value
    return table.drop(columns="region")


def test_a_leak_withholds_the_verdict_until_it_is_listed(tmp_path):
    table = applicants(400)
    table["written_off"] = (1 - table.repaid) * table.income
    for report in (gameable.audit(table, **TERMS, out=tmp_path), gameable.audit(tmp_path)):
        assert report.findings[0].startswith("No verdict: “written_off” may give the outcome away.")
        assert report.recommended is None
        assert not any(each in Page(report.html).text for each in ("can get in", "Recommended", "Validated"))
    listed = gameable.audit(table, **TERMS, features=["income", "written_off"])
    assert "No verdict" not in listed.html
    assert "rovisional" not in listed.html
    assert "may give the outcome away" in repr(listed)


def test_feedback_is_exact_and_honest_unless_the_user_says(tmp_path):
    table = applicants(300)[["debt", "repaid"]]
    plain = gameable.audit(table, **TERMS)
    assert plain.findings[0].startswith("Provisional: ")
    assert plain.result.parameters.feedback_noise == plain.tables["search"].feedback_noise.max() == 0
    gameable.audit(table, **TERMS, feedback_noise=0.01, allow_misleading=True, out=tmp_path)
    stored = gameable.audit(tmp_path)
    assert stored.result.parameters.feedback_noise == 0.01 < stored.tables["search"].feedback_noise.max()
    exact = plain.evidence.response("gamed").value
    assert stored.tables["costs"].gamed.iloc[-1] == exact > 1.5 * stored.evidence.response("gamed").value
    assert stored.tables["map"].feedback_noise.min() == 0


def test_one_field_equals_asking_the_model():
    table = with_jobs(500)
    table.loc[::7, "income"] = None
    inputs, numbers = table.drop(columns="repaid"), make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["job"]), (numbers, ["income", "debt"]))
    model = make_pipeline(columns, LogisticRegression()).fit(inputs, table.repaid)
    setup = prepare(None, {"data": table, "learner": model, **TERMS})
    found = one_field_table(audited_run(setup, 0).first).set_index("feature")
    rejected = inputs[model.predict(inputs) == 0]
    usual = {name: table[name].quantile([0.01, 0.99], "nearest") for name in ("income", "debt")}
    for name, values in (usual | {"job": ["fixed", "casual"]}).items():
        admitted = np.any([model.predict(rejected.assign(**{name: each})) for each in values], axis=0)
        assert found.admitted[name] == admitted.sum() > 0
        assert found.blank[name] == (admitted & rejected[name].isna()).sum()
    assert found.value["job"] == "fixed"


def test_money_switches_formulas_and_priced_checks():
    table = with_jobs(200).assign(amount=np.linspace(500, 1500, 200))
    table["burden"] = table.amount / table.income
    features = {
        "job": {"categorical": True, "change": "fake", "check_cost": 1},
        "income": {"change": "fake", "check_cost": 1e6},
        "amount": "none",
        "burden": {"formula": "amount / income"},
    }
    money = {"amount": "amount", "currency": "EUR", "tp_gain": 0.2, "fp_loss": 0.6}
    report = gameable.audit(table, **TERMS, features=features, **money)
    people, page = report.result.people, Page(report.html)
    lies = (people.reported_job != people.real_job).sum()
    assert report.tables["features"].set_index("feature").fakers["job"] == lies > 0
    assert report.tables["features"].faking_share.sum() == pytest.approx(1)
    margin = 1000 * (table.amount * people.accepted_before * np.where(table.repaid, 0.2, -0.6)).mean()
    assert page.row("options-table", "No change")[-1] == [round(margin)]
    checks = report.tables["checks"].set_index("feature")
    assert (checks.rate["income"], checks.gain["income"]) == (0, 0)
    assert checks.gross_gain["job"] > checks.gain["job"] > 0


def test_places_are_scaled_with_a_sample(monkeypatch):
    monkeypatch.setattr("gameable.batch.audit.trials._MOST_PEOPLE", 200)
    report = gameable.audit(applicants(400), **TERMS, capacity=100, explanation="reasons")
    row = report.tables["disclosure"].iloc[0]
    assert (report.evidence.trial_people, row.explanation) == (200, "none")
    assert row.institution_utility == pytest.approx(100 * (1 - 2 * row.bad_rate))
    assert "The number of places sets the cutoff" in Page(report.html).text


def test_a_second_table_is_the_one_judged():
    later = applicants(200, seed=1)
    report = gameable.audit(applicants(300), **TERMS, test_data=later)
    assert report.evidence.people == len(later)
    assert "fitted here to one table, and is judged on another" in Page(report.html).text


def test_a_points_table_is_advised_in_points(tmp_path):
    table, edges = applicants(400), [-np.inf, 0.2, 0.3, 0.4, 0.5, np.inf]
    bins = [f"[{low}, {high})" for low, high in pairwise(edges)]
    lines = [f'debt,"{each}",{50 - 10 * place}' for place, each in enumerate(bins)]
    (tmp_path / "card.csv").write_text("\n".join(["feature,bin,points", *lines]))
    report = gameable.audit(table, **TERMS, learner=tmp_path / "card.csv", threshold=20, fp_loss=3)
    assert report.tables["one_field"].admitted[0] == (table.debt >= 0.5).sum()
    assert "your points table (card.csv) at a cutoff of 20 points" in Page(report.html).text
    points = 50 - 10 * pd.cut(table.debt, edges, right=False, labels=False)
    shifted = gameable.run(
        data=table, **TERMS, learner=tmp_path / "card.csv", threshold=20, **report.recommended.changes
    )
    scale, least = report.recommended.cutoff
    assert f"the cutoff to {int(least)} {scale}," in str(report)
    assert (shifted.people.accepted_before == (points >= least)).all()
