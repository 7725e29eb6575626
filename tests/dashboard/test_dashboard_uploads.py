"""From an uploaded table, through the visitor's corrections, to a run."""

import io
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import gameable
from gameable.batch.compare.draws import Draws
from gameable.core.errors import InputError
from gameable.dashboard import limits
from gameable.dashboard.audit_tab import AuditView, Subject, report_file
from gameable.dashboard.concerns import draft_checks
from gameable.dashboard.controls import opening_scenario
from gameable.dashboard.files import uploaded_model, uploaded_table
from gameable.dashboard.later_tab import Finding, LaterTable, calibrated
from gameable.dashboard.session import Session
from gameable.dashboard.uploads import Upload
from gameable.views.dashboard.scene import View, scene

INCOME, ACCOUNT, CITY, OWNS, RENTS = range(5)


def loans():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {"income": random.normal(50, 10, 200).round(1), "account": random.integers(1, 5, 200)}
    )
    table["city"] = random.choice(["P", "Q", "R"], 200)
    table["home_owns"] = random.integers(0, 2, 200)
    table["home_rents"] = 1 - table["home_owns"]
    score = table["income"] / 10 + table["account"] + table["home_owns"] + (table["city"] == "P")
    return table.assign(repaid=(score + random.normal(size=200) > 9).astype(int))


def draft_of(table, name="loans.csv"):
    content = table.to_csv(index=False).encode()
    return Upload.of(name, uploaded_table(name, content))


def simulated(draft, session=None):
    session = session or Session(opening_scenario())
    with session.answering():
        session.adopt(draft.scenario(session.scenario.seed))
    assert session.state.value.problem == ""
    return session.state.value.run


def test_a_column_made_movable_shows_its_limits_and_keeps_to_them():
    draft = draft_of(loans()).chosen("change", INCOME, "none")
    assert "so it is fixed" in draft.form()["inputs"][ACCOUNT]["reason"]
    draft = draft.chosen("change", ACCOUNT, "fake")
    row = draft.form()["inputs"][ACCOUNT]
    assert row["limits"] == {"min": "1", "max": "4", "direction": "any"}
    assert row["reason"] == "Set by you. The guess was “Fixed”."
    for highest, edited in ((4, draft), (5, draft.chosen("max", ACCOUNT, "5"))):
        assert simulated(edited).people["reported_account"].max() == highest
    assert simulated(draft.chosen("direction", ACCOUNT, "down")).metrics["movers"].item() == 0
    with pytest.raises(InputError, match="lowest value of account, 7, is above its highest, 4"):
        draft.chosen("min", ACCOUNT, "7")
    with pytest.raises(InputError, match="highest value of account must be a number"):
        draft.chosen("max", ACCOUNT, "many")


@pytest.mark.parametrize("column", [ACCOUNT, CITY, OWNS])
def test_whatever_is_on_offer_for_a_column_can_be_simulated(column):
    draft = draft_of(loans())
    for change, _ in draft.form()["inputs"][column]["options"]:
        assert simulated(draft.chosen("change", column, change)).metrics["movers"].item() > 0


def test_a_category_and_a_whole_one_hot_set_can_be_faked():
    draft = draft_of(loans()).chosen("change", INCOME, "none").chosen("change", OWNS, "fake")
    assert draft.form()["inputs"][RENTS]["change"] == "fake"
    people = simulated(draft.chosen("change", CITY, "fake")).people
    for name in ("city", "home_owns"):
        assert (people[f"reported_{name}"] != people[f"real_{name}"]).any()
    assert (people["reported_home_owns"] + people["reported_home_rents"] == 1).all()


def test_settings_seed_and_rounds_outlast_a_correction_and_a_visit_to_a_preset():
    session, draft = Session(opening_scenario()), draft_of(loans())

    def ask(action, name, value):
        session.answer(
            {"number": session.state.value.answered + 1, "action": action, "name": name, "value": value}
        )

    simulated(draft, session)
    settings = {"detection": 0.8, "fp_loss": 5, "seed": 9, "rounds": 3}
    for name, value in settings.items():
        ask("set", name, value)
    ask("open", "scenario", "bias-regions")
    ask("set", "seed", 1)
    ask("open", "scenario", "upload")
    expected = gameable.run(data=loans(), label="repaid", feedback_noise=0, **settings)
    pd.testing.assert_frame_equal(session.state.value.run.metrics, expected.metrics)
    expected = gameable.run(data=loans().drop(columns="city"), label="repaid", feedback_noise=0, **settings)
    corrected = simulated(draft.chosen("change", CITY, "out"), session)
    pd.testing.assert_frame_equal(corrected.metrics, expected.metrics)


def test_a_column_that_cannot_be_the_outcome_says_why_and_no_other_takes_its_place():
    table = loans()[["income"]].assign(SEX=[1, 2] * 100, default=1)
    form = draft_of(table).form()
    assert form["label"] == {"options": ["SEX"], "chosen": None}
    assert form["near_misses"] == ["default cannot be the outcome: it has only one value."]
    assert "default (has only one value)" in form["unfit"]
    with pytest.raises(InputError, match="default cannot be the outcome: it has only one value"):
        draft_of(table.drop(columns="SEX"))


def agrees(draft, table, **settings):
    expected = gameable.run(data=table, **{"label": "repaid", "feedback_noise": 0, **settings})
    pd.testing.assert_frame_equal(simulated(draft).metrics, expected.metrics)
    return expected


def test_undecided_loans_stay_once_both_sides_are_named():
    table = loans()[["income", "repaid"]].replace({"repaid": {0: "Charged Off", 1: "Paid"}})
    table.loc[:19, "repaid"] = [None, "Current"] * 10
    draft = draft_of(table)
    assert draft.form()["label"]["options"] == ["repaid (3 values)"]
    draft = draft.chosen("label", 0).chosen("side", 2, "favorable")
    assert "Choose the outcome" in draft_checks(draft)["obstacle"]
    draft = draft.chosen("side", 0, "unfavorable")
    assert "counts as unknown" in draft_checks(draft)["notes"][0]
    agrees(draft, table, favorable="Paid", unfavorable="Charged Off")


@pytest.mark.parametrize("digits", [0, 2])
def test_a_column_that_cannot_be_read_is_mended_by_a_word_or_left_out(digits):
    table = loans().assign(rate=np.linspace(1, 19, 200).round(digits))
    table.loc[:2, "rate"] = np.nan
    draft = draft_of(table.astype({"rate": object}).fillna({"rate": "Exempt"}))
    found = draft_checks(draft)["found"][-1]
    assert found["title"] == "Cannot be simulated"
    assert "'Exempt'" in found["text"]
    assert "Words for no value" in found["text"]
    agrees(draft.chosen("missing_values", None, "Exempt"), table)
    for _, request in found["actions"]:
        draft = draft.chosen(**request)
    agrees(draft, table.drop(columns="rate"))


def test_a_formula_is_found_and_only_untouched_columns_stay_guesses():
    table = loans().assign(debt=np.random.default_rng(1).uniform(5, 40, 200).round(1))
    table["debt_ratio"] = (table["debt"] / table["income"]).round(5)
    draft, ratio = draft_of(table), 6
    assert draft.form()["inputs"][ratio]["change"] == "formula"
    inferred = agrees(draft, table).model.setup
    assert (draft.setup.guesses, draft.setup.doubtful) == (inferred.guesses, inferred.doubtful)
    touched = draft.chosen("max", INCOME, "90").chosen("confirm", CITY)
    assert set(inferred.guesses) - set(touched.setup.guesses) == {"income", "city"}
    assert touched.chosen("confirm_all", None).setup.guesses == {}
    assert "city" in touched.chosen("label", 0).chosen("favorable", 0).setup.guesses
    freed = draft.chosen("change", ratio, "fake")
    assert freed.setup.parameters.features["debt_ratio"].max == table["debt_ratio"].max()
    assert "it can move alone" in draft_checks(freed)["found"][0]["text"]


def test_confirming_every_guess_does_not_settle_a_leak():
    draft = draft_of(loans().assign(recovered=lambda table: 100 * (1 - table["repaid"])))
    draft = draft.chosen("confirm_all", None)
    assert [each.columns for each in draft.setup.leaks] == [("recovered",)]
    [(_, leave_out), (_, confirm)] = draft_checks(draft)["found"][0]["actions"]
    assert draft.chosen(**confirm).setup.leaks == ()
    assert "recovered" in draft.chosen(**confirm).setup.parameters.features
    agrees(draft.chosen(**leave_out), loans())


def test_blanks_and_checks_reach_the_run_and_end_when_a_column_cannot_be_faked():
    table = loans()[["income", "account", "repaid"]]
    table.loc[:39, "income"] = np.nan
    draft = draft_of(table).chosen("blank", INCOME, "fill")
    checks = {"check_rate": 0.2, "catch_rate": 0.5, "check_cost": 3}
    for key, value in checks.items():
        draft = draft.chosen(key, INCOME, str(value))
    dotted = {f"features.income.{key}": value for key, value in {**checks, "blank": "fill"}.items()}
    assert agrees(draft, table, **dotted).metrics["checks_cost"].item() > 0
    honest = draft.chosen("blank", INCOME, "fixed").chosen("change", INCOME, "improve")
    assert honest.setup.parameters.features["income"].check_rate == 0
    with pytest.raises(InputError, match="share checked for income must be from 0 to 1"):
        draft.chosen("check_rate", INCOME, "20")


def test_an_uploaded_model_decides_as_it_does_alone_and_its_categories_stay_categories():
    table = loans().assign(account=lambda table: table["account"] * 7 + table.index % 7)
    inputs = table[["income", "account"]]
    encoder = make_column_transformer((OneHotEncoder(), ["account"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression(max_iter=500)).fit(inputs, table["repaid"])
    session = Session(opening_scenario())
    simulated(draft_of(table), session)
    session.answer({"number": 1, "action": "set", "name": "learner", "value": "svm"})
    draft = draft_of(table).with_model("m.skops", uploaded_model("../m.skops", skops.io.dumps(model)))
    rows = draft.form()["inputs"]
    assert [key for key, _ in rows[ACCOUNT]["options"]] == ["none", "fake"]
    assert [each["name"] for each in rows] == ["income", "account"]
    run = simulated(draft, session)
    assert run.setup.parameters.learner is draft.settings["learner"]
    assert (run.record.first.accepted[0] == model.predict(inputs)).all()
    assert "your model as it is" in scene(run, View().settled(run.record))["stages"][0]["caption"]
    agrees(draft.chosen("no_model", None), table)


class Opens:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_model_file_runs_no_code_and_opens_no_name(tmp_path, monkeypatch):
    sound, made = tmp_path / "model.skops", tmp_path / "made"
    skops.io.dump(LogisticRegression().fit([[0], [1]], [0, 1]), sound)
    for content, words in (
        (pickle.dumps(Opens(made)), "is a pickle"),
        (skops.io.dumps(FunctionTransformer(loans)), "could run code"),
        (str(sound).encode(), "is not a skops model file"),
    ):
        with pytest.raises(InputError, match=words) as refusal:
            uploaded_model(str(sound), content)
        assert str(refusal.value).startswith(f"{sound} ")
        assert "trust" not in str(refusal.value)
    assert not made.exists()
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("schema.json", "{}")
        archive.writestr("1.npy", bytes(2000))
    with pytest.raises(InputError, match="unpacks to more"):
        uploaded_model("model.skops", packed.getvalue())


def test_the_downloaded_report_is_the_one_on_show_or_else_covers_the_calibration():
    draft = draft_of(loans()[["income", "repaid"]])
    scenario, draws = draft.scenario(0), Draws.read(pd.DataFrame({"responsive_share": [0.0]}))
    calibration = Finding(scenario, LaterTable("later.csv", draft.table), {}, draws)
    before, after = (Subject(scenario, 1, each) for each in (None, calibration))
    shown = AuditView(before, {"report": "as on show"})
    assert report_file(before, shown, print).content == b"as on show"
    assert b"Nobody responds" in report_file(after, shown, lambda done, total: None).content
    assert Subject(scenario.changed({"detection": 1}), 1, calibration).calibration is None


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [("CALIBRATION_ROWS", 300_000, "Use at most 300 simulations"), ("CALIBRATION_MINUTES", 0, "would take")],
)
def test_a_calibration_past_a_limit_is_refused(limit, value, words, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    draft, reports = draft_of(pd.concat([loans()[["income", "repaid"]]] * 5)), []
    later = LaterTable("later.csv", draft.table)
    with pytest.raises(InputError, match=words):
        calibrated(draft.scenario(0), later, {"simulations": 400}, lambda done, _: reports.append(done))
    assert max(reports, default=0) <= 2
