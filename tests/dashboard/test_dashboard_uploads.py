"""From an uploaded table, through the visitor's corrections, to an answer. No work is lost on the way."""

import io
import json
import pickle
import re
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
from gameable.batch.calibration.draws import Draws
from gameable.core.errors import InputError
from gameable.dashboard import exposure_tab, limits, monitor_tab
from gameable.dashboard.audit_tab import audit_facts, behaviour
from gameable.dashboard.cards import cards
from gameable.dashboard.data_tab import choose, take_model, take_table
from gameable.dashboard.download_tab import scenario_file
from gameable.dashboard.files import uploaded_model
from gameable.dashboard.jobs import Job, Result
from gameable.dashboard.page import pin_caption
from gameable.dashboard.scenario import opening_scenario, what_changed
from gameable.dashboard.session import Session
from gameable.dashboard.wording import explained
from gameable.views.dashboard.scene import View, scene

POINTS = b'feature,bin,points\nincome,"(-inf, 50)",0\nincome,"[50, inf)",30\n'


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


def leaking():
    noise = np.random.default_rng(1).uniform(50, 99, 200).round(2)
    return loans().assign(recovered=lambda table: noise * (1 - table["repaid"]))


def csv(table):
    return table.to_csv(index=False).encode()


def fitted(table, *columns, named=True):
    inputs = table[list(columns)]
    return skops.io.dumps(LogisticRegression().fit(inputs if named else inputs.to_numpy(), table["repaid"]))


class Analyst:
    """Works Your data by the names that the page shows."""

    def __init__(self, table=None):
        self.session = Session(opening_scenario())
        self.session.go("Your data")
        if table is not None:
            self.upload(csv(table))

    @property
    def scenario(self):
        return self.session.scenario

    @property
    def cards(self):
        return cards(self.scenario)

    def upload(self, content, name="loans.csv"):
        take_table(self.session, name, content)
        return self

    def model(self, content, name="model.skops"):
        take_model(self.session, name, content)
        return self

    def row(self, column):
        return next(each for each in self.cards["inputs"] if each["name"] == column)

    def edit(self, column, **keys):
        for key, value in keys.items():
            choose(self.session, key, list(self.scenario.columns).index(column), value)
        return self

    def type(self, **boxes):
        for name, text in boxes.items():
            choose(self.session, name, None, text)
        return self

    def pick(self, **menus):
        for name, option in menus.items():
            choose(self.session, name, self.cards[name]["options"].index(option))
        return self

    def press(self, button):
        actions = dict(each for finding in self.cards["checks"]["found"] for each in finding["actions"])
        choose(self.session, **actions[button])
        return self

    def simulate(self):
        with self.session.answering():
            self.session.go("Simulate")
        state = self.session.state.value
        assert (state.problem, state.scenario.obstacle, state.run_is_current) == ("", "", True)
        self.session.go("Your data")
        return state.run

    def agrees(self, table, **settings):
        expected = gameable.run(data=table, **{"label": "repaid", **settings})
        pd.testing.assert_frame_equal(self.simulate().metrics, expected.metrics)
        return expected


def test_a_column_made_movable_shows_its_limits_and_keeps_to_them():
    analyst = Analyst(loans()).edit("income", change="none")
    assert "so it is fixed" in analyst.row("account")["reason"]
    row = analyst.edit("account", change="fake").row("account")
    assert row["limits"] == {"min": "1", "max": "4", "direction": "any"}
    assert row["reason"] == "Set by you. The guess was “Fixed”."
    assert analyst.simulate().people["reported_account"].max() == 4
    assert analyst.edit("account", max="5").simulate().people["reported_account"].max() == 5
    assert analyst.edit("account", direction="down").simulate().metrics["movers"].item() == 0
    assert "account, 7, is above its highest, 5" in analyst.edit("account", min="7").scenario.obstacle


@pytest.mark.parametrize("column", ["account", "city", "home_owns"])
def test_whatever_is_on_offer_for_a_column_can_be_simulated(column):
    analyst = Analyst(loans())
    for change, _ in analyst.row(column)["options"]:
        assert analyst.edit(column, change=change).simulate().metrics["movers"].item() > 0


def test_a_category_and_a_whole_one_hot_set_can_be_faked():
    analyst = Analyst(loans()).edit("income", change="none").edit("home_owns", change="fake")
    assert analyst.row("home_rents")["change"] == "fake"
    people = analyst.edit("city", change="fake").simulate().people
    for name in ("city", "home_owns"):
        assert (people[f"reported_{name}"] != people[f"real_{name}"]).any()
    assert (people["reported_home_owns"] + people["reported_home_rents"] == 1).all()


def test_the_sidebar_and_your_data_edit_one_scenario_that_outlasts_a_visit_to_a_preset():
    table = loans().rename(columns={"repaid": "late"})
    analyst = Analyst(table)
    assert "Choose the outcome" in analyst.scenario.obstacle  # the good outcome is never guessed
    for name, value in {"detection": 0.8, "fp_loss": 0.2, "seed": 9, "rounds": 3}.items():
        analyst.session.set(name, value)
    assert analyst.cards["typed"]["fp_loss"] == "0.2"
    analyst.pick(label="late", favorable="1").type(fp_loss="60%")
    for number, request in enumerate([("open", "bias-regions"), ("open", "upload")], 1):
        analyst.session.answer({"number": number, "action": request[0], "value": request[1]})
    settings = {"label": "late", "favorable": 1, "fp_loss": 0.6, "seed": 9, "rounds": 3}
    analyst.edit("city", change="out").agrees(table.drop(columns="city"), detection=0.8, **settings)
    analyst.session.answer({"number": 3, "action": "restore"})
    analyst.agrees(table.drop(columns="city"), **settings)


def test_text_that_cannot_be_used_bars_every_result_until_it_is_mended():
    analyst = (
        Analyst(loans()).type(fp_loss="lots", tp_gain="2").edit("income", check_rate="20", check_cost="3")
    )
    assert [each["typed"] for each in analyst.cards["refused"].values()] == ["lots", "20"]
    with pytest.raises(InputError, match="“Loss per bad loan” must be a number"):
        analyst.scenario.to_run()
    analyst.session.set("fp_loss", 3)
    assert analyst.scenario.obstacle == "The share checked for income must be from 0 to 1."
    checks = {"features.income.check_rate": 0.2, "features.income.check_cost": 3}
    analyst.edit("income", check_rate="20%").agrees(loans(), tp_gain=2, fp_loss=3, **checks)


def worked_on():
    analyst = Analyst(loans()).pick(group="city", amount="income").type(cutoff="0.8", currency="EUR")
    analyst.edit("income", max="90", check_rate="0.1")
    choose(analyst.session, "confirm_all")
    return analyst


def test_a_new_table_keeps_the_choices_that_it_can_says_which_it_cannot_and_can_be_undone():
    analyst = worked_on().model(fitted(loans(), "income", "account"))
    facts = analyst.scenario.facts()
    assert what_changed(facts, analyst.upload(csv(loans())).scenario.facts()) == ""
    analyst.upload(csv(loans().drop(columns="city").head(150)), "newer.csv")
    with analyst.session.answering():
        p = analyst.scenario.parameters
    assert analyst.session.state.value.undo.sentence.endswith("Your choices stay, except “Group column”.")
    assert (p.n_people, p.group, p.cutoff, p.amount, p.guessed) == (150, None, 0.8, "income", [])
    assert (p.features["income"].max, p.features["income"].check_rate) == (90, 0.1)
    assert list(p.learner.feature_names_in_) == ["income", "account"]
    analyst.session.undo()
    assert what_changed(facts, analyst.scenario.facts()) == ""


def test_a_wrong_file_replaces_nothing():
    analyst = worked_on()
    before, other = analyst.scenario, loans().rename(columns={"account": "savings"})
    for upload, content, words in (
        (analyst.upload, POINTS, "is a points table"),
        (analyst.upload, b"a,b\n1,0\n2,1\n", "has none of the columns of loans.csv"),
        (analyst.model, fitted(other, "income", "savings"), "inputs of loans.csv: 'savings'"),
    ):
        with pytest.raises(InputError, match=words):
            upload(content)
    assert analyst.scenario is before


def test_the_cutoff_and_confirmations_outlast_any_model():
    analyst = worked_on()
    facts = analyst.scenario.facts()
    assert analyst.model(fitted(loans(), "income")).scenario.parameters.cutoff == 0.8
    assert "points table's cutoff" in analyst.model(POINTS, "points.csv").scenario.obstacle
    assert analyst.type(threshold="30").simulate().setup.guesses == {}
    choose(analyst.session, "no_model")
    assert what_changed(facts, analyst.scenario.facts()) == ""


def test_only_a_word_of_its_own_settles_a_leak():
    def is_open(analyst):
        return [each.columns for each in analyst.scenario.setup.leaks] == [("recovered",)]

    analyst = Analyst(leaking())
    choose(analyst.session, "confirm_all")
    assert is_open(analyst)
    assert is_open(analyst.edit("recovered", change="fake", max="500"))
    assert is_open(Analyst().upload(scenario_file(analyst.scenario).content, "scenario.zip"))
    analyst.press("Leave it out").agrees(loans())
    assert is_open(analyst.model(fitted(leaking(), "income", "recovered")))
    assert not is_open(analyst.press("It is known before the decision"))
    assert "recovered" in analyst.scenario.parameters.features


def test_a_model_of_unnamed_columns_is_checked_at_once_and_told_its_columns():
    table = loans()[["income", "city", "account", "home_owns", "repaid"]]
    analyst = Analyst(table).model(fitted(table, "income", "home_owns", named=False))
    assert "fitted on 2 unnamed columns" in analyst.scenario.obstacle
    run = analyst.edit("city", change="out").edit("account", change="out").simulate()
    inputs = table[["income", "home_owns"]].to_numpy()
    assert (run.record.first.accepted[0] == analyst.scenario.model.predict(inputs)).all()


def test_a_column_that_cannot_be_the_outcome_says_why_and_no_other_takes_its_place():
    form = Analyst(loans()[["income"]].assign(SEX=[1, 2] * 100, default=1)).cards
    assert form["label"] == {"options": ["SEX", "None: no outcomes are known"], "chosen": None}
    assert form["near_misses"] == ["default cannot be the outcome: it has only one value."]


def test_unknown_outcomes_row_weights_and_knockouts_reach_the_run():
    table = loans()[["income", "account", "repaid"]].replace({"repaid": {0: "Charged Off", 1: "Paid"}})
    table.loc[:19, "repaid"] = [None, "Current"] * 10
    table["sampling_weight"], table["chance"] = [1.5, 4.0] * 100, np.linspace(0.1, 0.9, 200).round(3)
    analyst = Analyst(table).pick(label="repaid (3 values)")
    choose(analyst.session, "side", 2, "favorable")
    assert "Choose the outcome" in analyst.scenario.obstacle
    choose(analyst.session, "side", 0, "unfavorable")
    assert "Row weights" in [each["title"] for each in analyst.cards["checks"]["found"]]
    analyst.pick(sample_weight="sampling_weight", outcome="chance").type(
        knockouts="income < 45; account == 1"
    )
    assert "The outcome is unknown in 20 of 200 rows" in analyst.cards["checks"]["notes"][-1]
    sides = {"favorable": "Paid", "unfavorable": "Charged Off"}
    settings = {"sample_weight": "sampling_weight", "outcome": "chance", **sides}
    analyst.agrees(table, knockouts=["income < 45", "account == 1"], **settings)
    assert "'debt'" in analyst.type(knockouts="debt > 3").scenario.obstacle


def test_a_table_without_outcomes_has_an_exposure_under_a_points_table():
    table = loans()[["income", "account"]]
    analyst = Analyst(table).pick(label="None: no outcomes are known").model(POINTS, "points.csv")
    found = exposure_tab.searched(analyst.type(threshold="30").scenario, None, lambda *_: None).shown
    point = next(each for each in json.loads(found["curve_json"]) if each["size"] == 0.1)
    base = np.maximum(table["income"], table["income"].quantile(0.25))
    assert point["admitted"] == ((table["income"] < 50) & (table["income"] + 0.1 * base >= 50)).sum()
    assert point["loss"] is None


@pytest.mark.parametrize("digits", [0, 2])
def test_a_column_that_cannot_be_read_is_mended_by_a_word_or_left_out(digits):
    table = loans().assign(rate=np.linspace(1, 19, 200).round(digits))
    table.loc[:2, "rate"] = np.nan
    analyst = Analyst(table.astype({"rate": object}).fillna({"rate": "Exempt"}))
    assert re.search("'Exempt'.*“Words for no value”", analyst.scenario.obstacle)
    analyst.press("Leave it out").agrees(table.drop(columns="rate"))
    analyst.type(missing_values="Exempt").agrees(table)


def test_a_formula_is_found_and_only_untouched_columns_stay_guesses():
    table = loans().assign(debt=np.random.default_rng(1).uniform(5, 40, 200).round(1))
    table["debt_ratio"] = (table["debt"] / table["income"]).round(5)
    analyst = Analyst(table)
    assert analyst.row("debt_ratio")["change"] == "formula"
    inferred = analyst.edit("city", confirm=None).agrees(table).model.setup
    assert set(inferred.guesses) - set(analyst.edit("income", max="90").scenario.setup.guesses) == {
        "income",
        "city",
    }
    freed = analyst.edit("debt_ratio", change="fake")
    assert freed.scenario.parameters.features["debt_ratio"].max == table["debt_ratio"].max()
    assert freed.cards["checks"]["found"][0]["text"].endswith("which no applicant could do.")


def test_blanks_and_checks_reach_the_run_and_end_when_a_column_cannot_be_faked():
    table = loans()[["income", "account", "repaid"]]
    table.loc[:39, "income"] = np.nan
    keys = {"blank": "fill", "check_rate": 0.2, "catch_rate": 0.5, "check_cost": 3}
    analyst = Analyst(table).edit("income", **keys)
    dotted = {f"features.income.{key}": value for key, value in keys.items()}
    assert analyst.agrees(table, **dotted).metrics["checks_cost"].item() > 0
    analyst.edit("income", blank="fixed", change="improve")
    assert analyst.scenario.parameters.features["income"].check_rate == 0


def test_an_uploaded_model_decides_as_it_does_alone_and_its_categories_stay_categories():
    table = loans().assign(account=lambda table: table["account"] * 7 + table.index % 7)
    inputs = table[["income", "account"]]
    encoder = make_column_transformer((OneHotEncoder(), ["account"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression(max_iter=500)).fit(inputs, table["repaid"])
    analyst = Analyst(table)
    analyst.session.set("learner", "svm")
    analyst.model(skops.io.dumps(model), "../m.skops")
    assert [key for key, _ in analyst.row("account")["options"]] == ["none", "fake"]
    assert [each["name"] for each in analyst.cards["inputs"]] == ["income", "account"]
    run = analyst.simulate()
    assert (run.record.first.accepted[0] == model.predict(inputs)).all()
    assert "your model as it is" in scene(run, View().settled(run.record))["stages"][0]["caption"]
    analyst.session.set("learner", "logistic")
    analyst.agrees(table)


def test_a_downloaded_scenario_is_uploaded_to_go_on(tmp_path):
    analyst = worked_on().model(fitted(loans(), "income", "account")).edit("account", change="fake")
    for name, value in {"detection": 0.9, "seed": 4, "rounds": 2, "lie_size": 0.3}.items():
        analyst.session.set(name, value)
    analyst.session.edit(exposure_tab.with_verified(analyst.scenario, 1, True))
    content, metrics = scenario_file(analyst.scenario).content, analyst.simulate().metrics
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path)
    pd.testing.assert_frame_equal(gameable.run(tmp_path / "scenario").metrics, metrics)
    again = Analyst().upload(content, "scenario.zip")
    pd.testing.assert_frame_equal(again.simulate().metrics, metrics)
    assert (again.scenario.verified, again.scenario.parameters.lie_size) == (("account",), 0.3)
    for card in ("name", "typed", "model"):
        assert again.cards[card] == analyst.cards[card]
    for each in (analyst, again):  # and it can be worked on as the first could
        each.edit("income", min="40").upload(csv(loans().head(150))).model(
            fitted(loans(), "account", "income")
        )
        each.edit("account", max="4")
    pd.testing.assert_frame_equal(again.simulate().metrics, analyst.simulate().metrics)


@pytest.mark.parametrize("box", ["knockouts", "cutoff", "fp_loss"])
def test_clearing_a_box_of_an_uploaded_scenario_replays_the_run(box):
    analyst = Analyst(loans()).type(knockouts="income < 55", cutoff="0.8", fp_loss="3")
    again = Analyst().upload(scenario_file(analyst.scenario).content, "scenario.zip")
    before = again.simulate().metrics
    after, expected = (each.type(**{box: ""}).simulate().metrics for each in (again, analyst))
    pd.testing.assert_frame_equal(after, expected)
    assert not after.equals(before)


def test_a_cleared_setting_counts_as_a_change_even_if_that_leaves_the_scenario_unfinished():
    analyst = Analyst(loans()).model(POINTS, "points.csv").type(threshold="10")
    again = Analyst().upload(scenario_file(analyst.scenario).content, "scenario.zip")
    before = monitor_tab.monitor_facts(again.scenario)
    assert not again.type(threshold="").scenario.is_complete
    assert what_changed(before, monitor_tab.monitor_facts(again.scenario)) == "“Cutoff, in points”"


def test_the_pins_caption_names_what_was_edited_outside_the_sidebar_too():
    analyst = Analyst(loans())

    def caption():
        analyst.simulate()
        return pin_caption(analyst.session.state.value).removeprefix("Pinned at round 1: ")

    assert caption() == ""
    analyst.session.answer({"number": 1, "action": "pin"})
    analyst.session.set("rounds", 2)
    assert caption() == "now change a setting to compare"
    analyst.edit("account", change="fake")
    assert caption() == "you have changed the columns"
    analyst.session.set("seed", 4)
    analyst.type(cutoff="0.6", knockouts="income < 40")
    settings, seed, others = caption().split("; ")
    assert (settings.endswith(" 0.5 → 0.6"), seed) == (True, "Seed 0 → 4")
    assert others == "you have changed the columns and “Knock-out rules”"


def test_thresholds_by_group_are_refused_as_a_later_table_is_uploaded():
    analyst = Analyst(loans()).pick(group="city")
    analyst.session.set("group_thresholds", "demographic_parity")
    with pytest.raises(InputError) as refusal:
        monitor_tab.with_later(analyst.scenario, "later.csv", csv(loans()))
    assert "one for each group. Remove “Thresholds by group”" in explained(refusal.value)


@pytest.mark.parametrize("button", ["afresh", "no_model"])
def test_a_double_click_can_be_undone(button):
    analyst = Analyst(loans()).model(POINTS, "points.csv")
    before = analyst.scenario
    for _ in range(2):
        choose(analyst.session, button)
    analyst.session.undo()
    assert analyst.scenario is before


def test_pmml_and_catboost_files_decide_as_they_do_elsewhere(tmp_path):
    from catboost import CatBoostClassifier

    bins = "".join(
        f'<Attribute partialScore="{points}"><SimplePredicate field="income" operator="{sign}" value="50"/>'
        "</Attribute>"
        for points, sign in ((0, "lessThan"), (30, "greaterOrEqual"))
    )
    pmml = f"""<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><DataDictionary>
    <DataField name="income" optype="continuous"/></DataDictionary><Scorecard><MiningSchema/>
    <Characteristics><Characteristic>{bins}</Characteristic></Characteristics></Scorecard></PMML>"""
    analyst, inputs = (
        Analyst(loans()).model(pmml.encode(), "card.pmml").type(threshold="30"),
        loans()[["income"]],
    )
    assert (analyst.simulate().record.first.accepted[0] == (inputs["income"] >= 50)).all()
    model = CatBoostClassifier(iterations=5, verbose=0, allow_writing_files=False, thread_count=1)
    model.fit(inputs, loans()["repaid"]).save_model(tmp_path / "m.cbm")
    analyst.model((tmp_path / "m.cbm").read_bytes(), "m.cbm").session.set("explanation", "none")
    assert (analyst.simulate().record.first.accepted[0] == model.predict(inputs)).all()


def test_a_served_scenario_with_a_table_is_edited_under_your_data_too(tmp_path):
    table = loans().assign(repaid=lambda table: np.where(table["repaid"], table["city"], "lost"))
    (tmp_path / "loans.csv").write_bytes(csv(table))
    features = {"income": {"change": "fake", "unit": 9}, "account": "none"}
    settings = {"label": "REPAID", "favorable": ["P", "Q", "R"], "features": features, "cutoff": 0.6}
    analyst = Analyst()
    analyst.session = Session(opening_scenario(None, {"data": tmp_path / "loans.csv", **settings}))
    assert [side for _, side in analyst.cards["sides"]] == [*["favorable"] * 3, "unfavorable"]
    analyst.agrees(table, **settings)
    features["income"]["max"], features["city"] = 55, "none"
    analyst.edit("income", max="55").edit("city", change="none").agrees(table, **settings)
    analyst.upload(csv(table.head(150))).agrees(table.head(150), **settings)


def test_a_presets_scenario_file_is_uploaded_too():
    file = scenario_file(opening_scenario("lending", {"n_people": 80, "detection": 0.1}, seed=2))
    expected = gameable.run("lending", n_people=80, detection=0.1, seed=2).metrics
    pd.testing.assert_frame_equal(Analyst().upload(file.content, file.name).simulate().metrics, expected)


@pytest.mark.parametrize("key", ["data", "Test Data", "learner", "network"])
def test_an_uploaded_scenario_reads_no_path_on_the_server(key, tmp_path):
    (path := tmp_path / "private.csv").write_bytes(csv(loans()))
    content = f'label = "repaid"\n"{key}" = {json.dumps(str(path))}\n'.encode()
    with pytest.raises(InputError, match=r"mine.toml needs private.csv\. Upload that first"):
        Analyst().upload(content, "mine.toml")


def test_an_uploaded_scenario_finds_its_table_among_the_uploads():
    content = b'data = "C:/tables/loans.csv"\nlabel = "repaid"\nfp_loss = 4\n'
    Analyst(loans()).upload(content, "mine.toml").agrees(loans(), fp_loss=4)


class Opens:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return packed.getvalue()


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
        assert explained(refusal.value).startswith(f"{sound} ")
        assert "trust" not in explained(refusal.value)
    with pytest.raises(InputError, match="is a pickle"):
        Analyst().upload(zipped(scenario_toml='learner = "m.pkl"', m_pkl=pickle.dumps(Opens(made))), "s.zip")
    assert not made.exists()
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more"):
        uploaded_model("model.skops", zipped(schema_json="{}", a_npy=bytes(2000)))


def test_a_calibration_outlasts_the_money_and_the_shift_but_not_its_own_form():
    table = loans()[["income", "repaid"]].assign(id=range(200))
    scenario = monitor_tab.with_later(
        Analyst(table).scenario, "later.csv", csv(table.assign(case=table["id"]))
    )
    assert monitor_tab.options(scenario, "id") == ["repaid", "id"]
    scenario = monitor_tab.with_column(scenario, "id", 1)
    draws = Draws.read(pd.DataFrame({"responsive_share": [0.0]}))
    job = Job(monitor_tab.calibration_facts, None)
    job.result.set(Result(monitor_tab.Calibrated({}, draws), job.facts(scenario)))

    def used(scenario):
        return audit_facts(job, scenario)["the calibration"].value

    assert used(scenario.changed({"currency": "EUR", "fp_loss": 3, "threshold_shift": 0.1})) is draws
    unpaired = monitor_tab.with_column(scenario, "id", None)
    assert used(unpaired) is None
    assert "you have changed the later table's columns" in behaviour(job, unpaired)
    assert used(monitor_tab.with_column(unpaired, "id", 1)) is draws


@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [("CALIBRATION_ROWS", 300_000, "Use at most 300 simulations"), ("CALIBRATION_MINUTES", 0, "would take")],
)
def test_a_calibration_past_a_limit_is_refused(limit, value, words, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    table = pd.concat([loans()[["income", "repaid"]]] * 5)
    table["income"] += np.linspace(0, 0.1, 1000)
    scenario, reports = monitor_tab.with_later(Analyst(table).scenario, "later.csv", csv(table)), []
    with pytest.raises(InputError, match=words):
        monitor_tab.calibrated(scenario, 400, lambda done, _: reports.append(done))
    assert max(reports, default=0) <= 2
