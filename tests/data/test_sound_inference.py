"""What can move follows from what a column is, and not from how it happens to be written."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler

import gameable
from gameable.cli.parsing import parse_settings
from gameable.data.tables.inference import guess
from gameable.model.saving import write_scenario
from gameable.model.scenario import prepare

FIXED = """county_code score_type lien_status denial_reason-1 census_tract tract_minority_population_percent
ffiec_msa_md_median_family_income activity_year interest_rate delinq_2yrs inq_last_6mths pub_rec recoveries
mths_since_last_record mo_sin_old_rev_tl_op num_tl_90g_dpd_24m NumberOfTime30-59DaysPastDueNotWorse
NumberOfTimes90DaysLate euribor3m emp.var.rate cons.price.idx nr.employed pdays previous day AverageMInFile
MSinceOldestTradeOpen NumTrades60Ever2DerogPubRec PercentTradesNeverDelq DEROG DELINQ CLAGE NINQ
accounts_opened_24m TimesAppliedLastYear paid_interest total_pymnt out_prncp"""
MOVABLE = """income property_value market_value annual_inc dti revol_util open_acc MonthlyIncome
DebtRatio NumberRealEstateLoansOrLines balance NetFractionRevolvingBurden MORTDUE DEBTINC
years_in_state income_last_year BILL_AMT1"""


def applicants(seed, rows=400):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": random.lognormal(10, 0.4, rows),
            "notice": random.integers(0, 14, rows),
            "owed": random.exponential(1000, rows) * (random.random(rows) < 0.2),
        }
    )
    merit = table.income / 8000 - table.notice / 4 - table.owed / 500 - 1
    return table.assign(repaid=merit + random.logistic(size=rows) > 0)


def on(table, **settings):
    return {"data": table, "label": "repaid", "favorable": True, **settings}


def fates(table):
    people = gameable.run(**on(table), feedback_noise=0).people.set_index(table.index).sort_index()
    assert people.gamed.any()
    return people[["accepted_before", "accepted", "gamed", "action"]]


@pytest.mark.parametrize("seed", range(3))
def test_units_do_not_matter(seed):
    table = applicants(seed)
    factors = {"income": 10.0 ** (seed - 4), "notice": [30, 1 / 12, 0.5][seed], "owed": 137.0}
    assert fates(table.assign(**{name: table[name] * k for name, k in factors.items()})).equals(fates(table))


@pytest.mark.parametrize("seed", range(3))
def test_offsets_do_not_matter(seed):
    table = applicants(seed)
    offsets = {"income": -3e4 * seed, "notice": [3000, 0.5, -7][seed], "owed": 1e5}
    assert fates(table.assign(**{name: table[name] + k for name, k in offsets.items()})).equals(fates(table))


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_rows_and_columns_does_not_matter(seed):
    table = applicants(seed)
    shuffled = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    assert fates(shuffled).equals(fates(table))


@pytest.mark.parametrize("seed", range(3))
def test_pennies_hardly_matter(seed):
    table, random = applicants(seed), np.random.default_rng(seed + 10)
    pennies = random.random(len(table)) * (random.random(len(table)) < 0.15 * (seed + 1))
    assert (fates(table.assign(owed=table.owed + pennies)) != fates(table)).any(axis=1).mean() <= 0.01


def test_codes_the_past_the_area_and_the_market_do_not_move():
    values = np.random.default_rng(0).integers(100, 160, 300)
    moves = {
        name: guess(pd.Series(values, name=name)).feature.change for name in f"{FIXED} {MOVABLE}".split()
    }
    assert moves == dict.fromkeys(FIXED.split(), "none") | dict.fromkeys(MOVABLE.split(), "both")


@pytest.mark.parametrize(
    ("values", "change", "doubtful"),
    [
        (np.repeat(range(-2, 9), 30), "none", True),  # months late, or paid in full, or not used
        (np.repeat(range(-5, 6), 30), "both", True),
        ([*np.repeat(range(1, 7), 30), 2.116], "none", True),  # a gap filled with the mean
        (np.repeat([1.8, 2, 3.1, 3.2, 4.3, 10.6], 30), "none", True),  # a trade's unemployment
        (np.repeat([-0.41, 2.44], 30), "none", True),  # a standardized flag
        (np.repeat([0.5, 1, 2, 5, 30], 30), "both", False),  # terms in years
        ([*[0] * 300, *range(1, 13)], "both", True),
    ],
)
def test_a_few_values_tell_what_a_name_does_not(values, change, doubtful):
    found = guess(pd.Series(values, name="figure"))
    assert (found.feature.change, found.doubtful) == (change, doubtful)


def test_doubtful_guesses_are_told_apart():
    table = applicants(0).assign(fico=lambda t: 600 + t.index % 97, housing=lambda t: t.index % 3 + 1)
    assert guess(table.income.rename("income_12m")).doubtful
    assert guess(table.income.rename("BILL_AMT1")).doubtful
    assert list(prepare(None, on(table)).doubtful) == ["fico", "housing"]
    assert list(prepare(None, on(table, **{"features.housing.change": "none"})).doubtful) == ["fico"]


@pytest.mark.parametrize(
    ("values", "step"), [([15, 45, 75, 135], 30), ([0.5, 0.75, 2], 0.25), ([10_000, 16_000, 327_680], None)]
)
def test_a_shared_step_is_inferred(values, step):
    assert guess(pd.Series(values * 10, name="term")).feature.step == step


def test_a_fractional_placeholder_is_a_code():
    feature = guess(pd.Series([999999.99] * 5 + list(range(12, 85)), name="term")).feature
    assert (feature.missing_codes, feature.max) == ((999999.99,), 84)


def test_a_column_made_movable_keeps_its_range(tmp_path):
    write_scenario(
        setup := prepare(None, on(applicants(0).assign(age=lambda t: 20 + t.index % 50))), 0, tmp_path
    )
    for scenario in (setup, tmp_path):
        age = prepare(scenario, {"features.age.change": "fake"}).parameters.features["age"]
        assert (age.min, age.max) == (20, 69)


def encoding(encoder, columns):
    encode = make_column_transformer((encoder, columns), remainder=StandardScaler())
    return make_pipeline(encode, LogisticRegression())


@pytest.mark.parametrize(
    ("model", "named", "encoded"),
    [
        (encoding(OneHotEncoder(), ["notice"]), True, True),
        (encoding(make_pipeline(SimpleImputer(), OrdinalEncoder()), [1]), False, True),
        (CalibratedClassifierCV(encoding(OneHotEncoder(), [False, True, False]), cv=2), True, True),
        (HistGradientBoostingClassifier(max_iter=2, categorical_features=["notice"]), True, True),
        (
            encoding(
                make_pipeline(KBinsDiscretizer(3, encode="ordinal", strategy="uniform"), OneHotEncoder()), [1]
            ),
            True,
            False,
        ),
    ],
)
def test_what_the_model_encodes_is_a_category(model, named, encoded):
    table = applicants(0)
    inputs = table.drop(columns="repaid")
    model.fit(inputs if named else inputs.to_numpy(), table.repaid)
    assert prepare(None, on(table, learner=model)).source.schema.categories == ("notice",) * encoded


def test_a_fitted_model_meets_the_cells_as_they_were_written(tmp_path):
    table = applicants(0).assign(town=lambda t: np.where(t.repaid ^ (t.index % 4 == 0), " north", "?"))
    table.to_csv(tmp_path / "t.csv", index=False)
    inputs = pd.read_csv(tmp_path / "t.csv").drop(columns="repaid")
    model = encoding(OneHotEncoder(), ["town"]).fit(inputs, table.repaid)
    write_scenario(prepare(None, on(tmp_path / "t.csv", learner=model)), 0, tmp_path)
    assert (gameable.run(tmp_path, benefit=0).people.accepted_before == model.predict(inputs)).all()


def book():
    table = applicants(0)
    every = table.index.to_numpy()
    status = np.where(table.repaid, np.where(every % 2, "Paid", "Paid, late"), "Lost")
    return table.drop(columns="repaid").assign(
        status=np.where(every % 10 == 0, "Current", np.where(every == 1, None, status)),
        rate=np.where(every % 7 == 3, "Exempt", (every % 53 / 7).astype(str)),
        sex=np.where(every % 3, "f", "m"),
        zone=every % 2,
    )


def test_lists_work_as_keywords_and_on_the_command_line_and_are_replayed(tmp_path):
    book().to_csv(path := tmp_path / "book.csv", index=False)
    keywords = {"favorable": ["Paid", "Paid, late"], "unfavorable": "Lost", "group": ("sex", "zone")}
    result = gameable.run(data=path, label="status", exclude=["owed"], missing_values="Exempt", **keywords)
    table = book()
    known = table.status.notna() & (table.status != "Current")
    assert result.people.qualified_before[known].tolist() == (table.status[known] != "Lost").tolist()
    assert result.people.group.tolist() == (table.sex + " / " + table.zone.astype(str)).tolist()
    assert result.people.start_rate.isna().tolist() == (table.rate == "Exempt").tolist()
    assert list(result.parameters.features) == ["income", "notice", "rate"]
    assert any("counts as unknown: 'Current'" in note for note in result.notes)
    typed = [
        'favorable=Paid,"Paid, late"',
        "unfavorable=lost",
        "group=sex,zone",
        "exclude=Owed",
        "missing_values=Exempt",
    ]
    assert gameable.run(data=path, label="status", **parse_settings(typed)).people.equals(result.people)
    write_scenario(result.model.setup, 0, tmp_path)
    replay = gameable.run(tmp_path)
    assert (replay.people.equals(result.people), replay.notes) == (True, result.notes)
    assert pd.read_parquet(tmp_path / "data.parquet").owed.isna().all()
    assert (
        result.model.setup.varied({"unfavorable": ["Lost", "Current"]}).source.everyone.outcome_known.sum()
        == 399
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"favorable": "Paid"}, "`unfavorable`"),
        ({"data": book().dropna(), "favorable": "Paid"}, "`unfavorable`"),
        ({"favorable": "Paid", "unfavorable": ["Lost", "Lots"]}, "names 'Lots'"),
        ({"favorable": "Paid", "unfavorable": "paid"}, "is both"),
        ({"unfavorable": "Lost"}, "Which is the good outcome"),
        ({"exclude": "incom"}, "excluded column 'incom'"),
        ({"group": ["sex", "status"]}, "both the label and the group"),
    ],
)
def test_slips_name_their_cause(settings, words):
    with pytest.raises(gameable.InputError, match=words):
        prepare(None, {"data": book(), "label": "status", **settings})
