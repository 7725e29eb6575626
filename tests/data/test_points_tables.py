"""Points tables as people write them, their faults, and optbinning's cards."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable import InputError
from gameable.core.rules.card.notation import as_categories
from gameable.data.models.cards.reading import (
    as_scorecard,
    is_points_table,
    read_points_table,
    write_points_table,
)

SHEET = """Variable;Bin;Points
Base points;;500
age;(-inf, 20);-3,5
;[20; 35];10
;(35, inf);20
;Missing;1
;Special: -9;2

job;fixed, freelance;4
job;None;5
job;yes, own firm;6
flag;0;0
flag;1;7
""".replace("[20; 35]", '"[20; 35]"')
TABLE = pd.DataFrame(
    {
        "age": [19.5, 20, 35, 35.5, np.nan, -9],
        "job": ["fixed", "Freelance", "None", "yes, own firm", "fixed", "fixed"],
        "flag": [0, 1, 0, 1, 0, 0],
        "y": [0, 1, 0, 1, 1, 0],
    }
)
TOTALS = np.array([500.5, 521, 515, 533, 505, 506])


def card_of(*rows):
    return as_scorecard(pd.DataFrame(rows, columns=["feature", "bin", "points"]))


def first_decisions(card, table=TABLE, **settings):
    run = gameable.run(data=table, label="y", learner=card, **({"favorable": 1} | settings))
    return run.people.accepted_before.to_numpy()


@pytest.fixture
def path(tmp_path):
    (tmp_path / "card.csv").write_text(SHEET)
    return tmp_path / "card.csv"


def test_each_cell_gets_its_bins_points(path):
    card = read_points_table(path)
    assert list(card.feature_names_in_) == ["age", "job", "flag"]
    for threshold in (*TOTALS, 532.99):
        assert (first_decisions(card, threshold=threshold) == (threshold <= TOTALS)).all()


def test_a_workbook_and_a_frame_read_alike(path, tmp_path):
    frame = pd.read_csv(path, sep=";", decimal=",", keep_default_na=False)
    frame.to_excel(tmp_path / "card.xlsx", index=False)
    assert read_points_table(tmp_path / "card.xlsx") == as_scorecard(frame) == read_points_table(path)
    TABLE.to_csv(tmp_path / "people.csv")
    assert is_points_table(tmp_path / "card.xlsx")
    assert not is_points_table(tmp_path / "people.csv")


@pytest.mark.parametrize("array", [np.array, pd.array, pd.Categorical])
def test_categories_are_read_as_pandas_and_numpy_print_them(array):
    jobs = ["fixed", "yes, own firm", *(f"a long name of a job {each}" for each in range(6))]
    assert as_categories(card_of(("job", str(array(jobs)), 1)).bins[0], ()).values == tuple(jobs)


def test_round_trip_is_exact_and_text_stays_text(path, tmp_path):
    odd = ["=1+1", "Missing", "[1, 2)", 'it\'s "so"', " a\\b\n", "1", "a, b; c", "}"]
    rows = [("=cmd()", [each], place / 3) for place, each in enumerate(odd)]
    rows += [("'Base'", pd.Interval(0.1 + 0.2, 1e22), 1e-7), ("@x", "-1", 1234.567), ("@x", "{2, 3}", -1)]
    for card in (card_of(*rows), read_points_table(path)):
        write_points_table(card, tmp_path / "copy.csv")
        assert read_points_table(tmp_path / "copy.csv") == card == pickle.loads(pickle.dumps(card))
        written = pd.read_csv(tmp_path / "copy.csv", keep_default_na=False)
        assert not any(cell.startswith(tuple("=+-@")) for cell in [*written.feature, *written["bin"]])
    assert [as_categories(each, ()).values[0] for each in card_of(*rows).bins[: len(odd)]] == odd


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        (["[0, 20]", "[20, 99)"], r"overlapping bins: \[0, 20\] and \[20, 99\)"),
        (["Missing", "missing"], "overlapping bins: Missing"),
        (["[20, 0)"], "holds no number"),
        (["[0, 20)", "15-35"], "overlapping bins"),
        (["[0, 20)", "Special"], "does not say which codes"),
        (["[1 000, 2 000)"], "was not understood"),
        (["(-inf, 20)", "(20, inf)", "Missing"], r"'age' falls in a gap.*row 2\): 20\."),
        (["(-inf, inf)"], "'age' is blank in 1 of .* no Missing bin"),
    ],
)
def test_faults_in_bins(bins, message):
    with pytest.raises(InputError, match=message):
        first_decisions(card_of(*(("age", each, 1) for each in bins)), threshold=1)


@pytest.mark.parametrize(
    ("row", "settings", "message"),
    [
        (("job", "fixed", 1), {}, "'job' has a category that is in no bin.*'Freelance'"),
        (("job", "[0, 1)", 1), {}, "that column holds categories"),
        (("jobs", "fixed", 1), {}, "no such column. Did you mean 'job'"),
        (("job", "else", 1), {"features": ["flag"]}, "List it in `features`"),
        (("job", "else", "many"), {}, "row 2: points must be a number"),
        (("job", "else", 1), {"threshold": None}, "needs `threshold`"),
        (("job", "else", 1), {"retrain_every": 1, "rounds": 2}, "cannot be retrained"),
        (("job", "else", 1), {"cost": lambda real, improve, fake: 0}, "`cost` cannot apply"),
        (("job", "else", 1), {"budget": 1, "budget_on": "score"}, "budget on the score"),
    ],
)
def test_other_faults(row, settings, message):
    with pytest.raises(InputError, match=message):
        first_decisions(card_of(("flag", "0, 1", 1), row), **({"threshold": 1} | settings))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("good", "options", "higher_is_better"),
    [
        (0, {"scaling_method": "pdo_odds", "rounding": True, "intercept_based": True}, True),
        (1, {"scaling_method": "min_max", "reverse_scorecard": True}, True),
        (0, {}, False),
    ],
)
def test_optbinning_decides_as_it_does_itself(good, options, higher_is_better, tmp_path):
    import optbinning
    from sklearn.linear_model import LogisticRegression

    r = np.random.default_rng(0)
    x = pd.DataFrame({"a": r.normal(size=600), "n": r.integers(0, 9, 600), "job": r.choice([*"pqrs"], 600)})
    y = ((x.a + x.n / 4 + (x.job < "r") + r.normal(size=600) > 1.5) == good).astype(int)
    x.loc[:40, "a"], x.loc[41:80, "n"], x.loc[81:99, "n"], x.loc[100:130, "job"] = np.nan, -9, -8, np.nan
    scaling = {"pdo_odds": {"pdo": 20, "odds": 50, "scorecard_points": 600}, "min_max": {"min": 0, "max": 99}}
    model = optbinning.Scorecard(
        optbinning.BinningProcess([*x], max_n_prebins=8, special_codes={"none": -9, "new": [-8, -7]}),
        LogisticRegression(),
        scaling_method_params=scaling.get(options.get("scaling_method")),
        **options,
    ).fit(x, y, metric_special="empirical", metric_missing="empirical" if good else 0)
    x.loc[599, "job"] = "never met"
    write_points_table(as_scorecard(model), tmp_path / "card.csv")
    card, table, scores = read_points_table(tmp_path / "card.csv"), x.assign(y=y), model.score(x)
    assert (first_decisions(card, table, favorable=good) == (model.predict(x) == good)).all()
    threshold = np.sort(scores)[300]
    own = scores >= threshold if higher_is_better else scores <= threshold
    assert (first_decisions(card, table, favorable=good, threshold=threshold) == own).all()
