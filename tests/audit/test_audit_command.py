"""`gameable audit`, from a raw file to its folder."""

import csv
import hashlib
from pathlib import Path

import pandas as pd
import pytest
import skops.io
from audit_cases import Page, applicants, brief_audits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gameable
from gameable.batch.audit import evidence as audit
from gameable.cli import main
from gameable.model.scenario import open_subject, prepare

SCRIPT, FORMULA, MATH = "<script>alert(1)</script>", "=1+1", "$x_{$"
GERMAN = Path(__file__).resolve().parents[3] / "shared" / "data" / "SouthGermanCredit.asc"


def command(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["audit", *map(str, arguments)])
    return ending.value.code


def contents(folder, pattern="*"):
    return {each.name: each.read_bytes() for each in folder.glob(pattern)}


@pytest.fixture(scope="module", autouse=True)
def _brief():
    with brief_audits():
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The audit of a table with odd names, missing cells, a wild value and a tiny group."""
    home, table = tmp_path_factory.mktemp("audit"), applicants()
    table.loc[::9, "income"], table.loc[5, "debt"] = None, 1e9
    table["region"] = table.region.map({"north": SCRIPT, "south": FORMULA}).mask(table.index < 2, MATH)
    table = table.rename(columns={"income": SCRIPT, "debt": FORMULA, "region": MATH})
    table.assign(id=range(len(table))).to_csv(home / "loans.txt", sep=";", decimal=",", index=False)
    labels = "--label", "repaid", "--favorable", 1, "--group", MATH
    assert command(home / "loans.txt", *labels, "--seed", 3, "--out", home / "out") == 0
    return home / "out"


def test_the_page_stands_alone_and_names_stay_text(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    page = Page(html)
    assert not page.tags & {"script", "img", "iframe", "object"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert not any(each in html for each in ("url(", "@import", str(folder.parent)))
    assert not any(each in page.text for each in ("--", ".csv", ".toml", ".parquet"))
    assert "loans.txt · 1,600 applicants" in page.text
    assert hashlib.sha256((folder.parent / "loans.txt").read_bytes()).hexdigest() in page.text
    assert {SCRIPT, FORMULA} <= set(page.tables["reach-table"])
    assert set(list(page.tables["groups-table"])[1:]) == {SCRIPT, FORMULA}


def test_the_page_lists_what_was_assumed(folder):
    text = Page((folder / "report.html").read_text(encoding="utf-8")).text
    for words in ("178 blanks", "1 wild value", "Not an input", "comma as the decimal mark"):
        assert words in text
    for words in (
        "fitted here to these rows",
        "taken to improve repayment",
        "The seed is 3.",
        "scikit-learn",
    ):
        assert words in text


def test_no_csv_cell_is_a_formula(folder):
    for path in folder.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            assert not any(cell.startswith("=") for row in csv.reader(file) for cell in row), path.name
    assert f"'{FORMULA}" in set(pd.read_csv(folder / "audit_features.csv").feature)


def test_the_tables_agree_with_the_run(folder):
    metrics = pd.read_csv(folder / "metrics.csv").iloc[0]
    outcomes = pd.read_csv(folder / "audit_outcomes.csv", index_col="measure")
    assert outcomes.loc["fp", ["before", "after"]].tolist() == [metrics.fp_before, metrics.fp]
    assert pd.read_csv(folder / "audit_groups.csv").gamed.sum() == metrics.gamed > 0


def test_the_saved_scenario_gives_the_same_numbers(folder, tmp_path, capsys):
    assert command(folder / "scenario.toml", "--out", tmp_path) == 0
    assert contents(tmp_path, "*.csv") == contents(folder, "*.csv")
    assert "Provisional: " in capsys.readouterr().out
    assert "loans.txt" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_failed_audit_leaves_the_earlier_one(folder, monkeypatch):
    before = contents(folder)
    monkeypatch.setattr("gameable.batch.audit.audit.render_report", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gameable.audit("bias-regions", out=folder)
    assert contents(folder) == before


def test_a_users_own_report_is_safe_and_refused_before_the_work(tmp_path, monkeypatch, capsys):
    (tmp_path / "report.html").write_text("mine")
    monkeypatch.setattr(audit, "run_audit", None)
    assert command("lending", "--out", tmp_path) == 2
    assert "was not written by gameable" in capsys.readouterr().err
    assert contents(tmp_path) == {"report.html": b"mine"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["loans.csv"], "Say which column holds the outcome"),
        (["absent.csv", "--label", "repaid"], "absent.csv"),
        (["lendng"], "Did you mean 'lending'"),
        (["loans.csv", "--label", "repaid", "--set", "label=debt"], "disagree"),
        (["loans.csv", "--set", "data=loans.csv"], "given twice"),
        (["loans.csv", "--trust-pickle"], "Add --model"),
    ],
)
def test_bad_input_is_worded(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    applicants(50).to_csv("loans.csv")
    assert command(*arguments, "--out", "out") == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_tables_and_scenarios_are_told_apart_by_their_content(tmp_path):
    applicants(50).to_csv(tmp_path / "loans")
    (tmp_path / "study.txt").write_text('data = "loans"\nlabel = "repaid"\nfavorable = 1\nn_people = 20')
    for name, settings, people in (("loans", {"label": "repaid", "favorable": 1}, 50), ("study.txt", {}, 20)):
        assert prepare(open_subject(tmp_path / name, settings), settings).parameters.n_people == people


def test_a_users_forest_is_used_as_it_is(tmp_path):
    table = applicants(100)
    inputs, forest = table[["income", "debt"]], RandomForestClassifier(5, max_depth=4, random_state=0)
    model = make_pipeline(StandardScaler(), forest).fit(inputs, table.repaid)
    skops.io.dump(model, tmp_path / "model.skops")
    table.to_excel(tmp_path / "loans.xlsx", index=False)
    given = "--label", "repaid", "--favorable", 1, "--model", tmp_path / "model.skops"
    assert command(tmp_path / "loans.xlsx", *given, "--out", tmp_path / "out") == 0
    page = Page((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert page.row("options-table", "No change")[0] == [model.predict(inputs).sum()]
    assert "your RandomForestClassifier (model.skops)" in page.text
    assert "told local weights" in page.text


def test_an_assumed_order_of_columns_and_missing_codes_are_told():
    table = applicants(100)
    table.loc[:2, "debt"] = -9
    model = LogisticRegression().fit(table[["income", "debt"]].to_numpy(), table.repaid)
    features = {"income": {"change": "none"}, "debt": {"missing_codes": [-9]}}
    report = gameable.audit(table, label="repaid", favorable=1, learner=model, features=features)
    text = Page(report.html).text
    assert "in this order: 'income', 'debt'" in text
    assert "-9 means no value, 3 blanks" in text


@pytest.mark.skipif(not GERMAN.exists(), reason="the South German Credit data are not here")
def test_german_credit(tmp_path):
    assert command(GERMAN, "--label", "kredit", "--favorable", 1, "--out", tmp_path) == 0
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "The rule reads “famges”, “alter” and “gastarb”" in page.text
    assert set(page.tables["reach-table"]) == {"Field", "laufzeit", "hoehe"}
