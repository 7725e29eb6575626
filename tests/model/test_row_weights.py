"""A row that stands for several applicants, and groups of too few rows to show."""

import numpy as np
import pandas as pd
import pytest
from lender_cases import ABOUT, CARD, SCORECARD, applicants, fitted, pipeline
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gameable
from gameable.core import counting
from gameable.views.run_plots import course_figure
from gameable.views.run_text import run_tables

FIRST = [f"{name}_before" for name in ("tp", "fp", "tn", "fn", "institution_utility", "bad_rate")]
LATER = ["movers", "improvers", "fakers", "gamed", "welfare", "social_burden"]
RULES = [
    {"learner": "logistic"},
    {"learner": "svm"},
    {"learner": "simplex-logistic"},
    {"learner": pipeline()},
    {"learner": fitted(pipeline()), "favorable_class": 1},
    {"learner": CARD, "threshold": 22},
    SCORECARD,
]


def weighted(seed=0, count=200):
    table = applicants(count, seed)
    return table.assign(w=np.random.default_rng(seed).integers(0, np.where(table.repaid == "yes", 6, 3)))


def repeated(table):
    return table.loc[table.index.repeat(table.w)].drop(columns="w").reset_index(drop=True)


@pytest.mark.parametrize("seed", range(3 * len(RULES)))
def test_whole_weights_are_repeated_rows(seed):
    table, rule = weighted(seed), RULES[seed % len(RULES)]
    table["size"] = np.where(np.arange(200) % 9, table.years.abs(), np.nan)
    if seed % 3 == 1:
        table["income"] = table.income.where(table.income > 62, 50.0)  # its middle half is a point
    settings = ABOUT | rule | {"group": "area", "amount": "size" if seed % 2 else None}
    got = gameable.run(data=table, sample_weight="w", **settings)
    full = gameable.run(data=repeated(table), **settings)
    assert got.model.setup.source.schema.spread == pytest.approx(full.model.setup.source.schema.spread)
    for name in ("metrics", "groups"):
        ours, theirs = getattr(got, name), getattr(full, name)
        assert ours[FIRST].to_numpy() == pytest.approx(theirs[FIRST].to_numpy())
        if rule is not RULES[1]:  # the SVM's solver stops early
            assert ours[LATER].to_numpy() == pytest.approx(theirs[LATER].to_numpy(), rel=1e-4)


def test_quantiles_means_and_effective_sizes():
    random = np.random.default_rng(0)
    values, weight, shares = random.normal(size=30), random.integers(0, 5, 30), np.linspace(0, 1, 9)
    assert counting.quantile(values, shares, weight) == pytest.approx(
        np.quantile(values.repeat(weight), shares)
    )
    assert counting.quantile(values, shares, np.full(30, 1 / 30)) == pytest.approx(
        np.quantile(values, shares)
    )
    high = values > 0
    assert counting.mean(values, weight, high) == pytest.approx(values[high].repeat(weight[high]).mean())
    assert counting.effective_size(np.array([True, True, False]), np.array([1, 3, 9])) == 1.6


def test_weights_that_add_up_to_1_fit_the_unweighted_rule():
    table = applicants(200)
    got = gameable.run(data=table.assign(w=1 / 200), sample_weight="w", **ABOUT)
    pd.testing.assert_frame_equal(got.rules, gameable.run(data=table, **ABOUT).rules)
    assert " of 1 " in str(got)


@pytest.mark.parametrize(
    "learner", ["forest", "boosting", GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2)], ids=str
)
def test_other_fits_follow_the_weights(learner):
    table = applicants(200)
    settings = ABOUT | {"learner": learner, "sample_weight": "w", "explanation": "none"}
    settings["features"] = {"income": "none", "years": "none"}
    good, bad = (
        gameable.run(data=table.assign(w=np.where(table.repaid == side, 20, 1)), **settings).people
        for side in ("yes", "no")
    )
    assert good.accepted_before.mean() > bad.accepted_before.mean() + 0.1


def test_an_estimator_that_takes_no_weights_is_refused_by_name():
    learner = make_pipeline(StandardScaler(), KNeighborsClassifier())
    with pytest.raises(gameable.InputError, match="KNeighborsClassifier cannot be fitted with row weights"):
        gameable.run(data=weighted(), sample_weight="w", learner=learner, **ABOUT)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([1, -2], r"negative in 25 of 50 rows, first in data row 2 \(-2\)"),
        ([1, None], "is blank in 25"),
        (["1", "many"], "not a number.*'many'"),
        ([1, np.inf], "'w'"),
        ([0, 0], "0 in every row"),
        (list(pd.to_datetime(["2020-01-01"] * 2)), "not a number"),
    ],
)
def test_bad_weights_are_refused(cells, cause):
    with pytest.raises(gameable.InputError, match=cause):
        gameable.run(data=applicants(50).assign(w=cells * 25), sample_weight="w", **ABOUT)


def test_the_weight_is_no_input():
    result = gameable.run(data=weighted(), sample_weight="W", label="repaid", favorable="yes")
    assert "w" not in result.parameters.features
    assert result.people.weight.tolist() == weighted().w.tolist()


@pytest.mark.parametrize("places", [1, 57, 300])
def test_places_go_to_the_best_rows_for_as_long_as_they_last(places):
    table = weighted()
    result = gameable.run(data=table, sample_weight="w", capacity=places, **ABOUT, **SCORECARD)
    ranked = table.w[(table.income + 2 * table.years).sort_values(ascending=False).index].cumsum()
    first = result.metrics.iloc[0]
    assert first.tp_before + first.fp_before == max([0, *ranked[ranked <= places]])
    assert places - table.w.max() < first.tp + first.fp <= places


def test_samples_and_newcomers_are_drawn_by_weight():
    table = weighted(count=2000)
    good = np.average(table.repaid == "yes", weights=table.w)
    settings = {"data": table, "sample_weight": "w", "group": "area", **ABOUT, **SCORECARD}
    settings["features"] = {"income": "fake", "years": "none"}
    for more, people in [({"n_people": 1000}, 1000), ({"turnover": 1, "rounds": 2}, table.w.sum())]:
        result = gameable.run(**settings, **more)
        last = result.metrics.iloc[-1]
        assert last.tp + last.fp + last.tn + last.fn == people
        assert (last.tp + last.fn) / people == pytest.approx(good, abs=0.03)
        assert table.w[result.people.row].min() > 0
    assert good > (table.repaid == "yes").mean() + 0.1


def test_imitators_and_onlookers_see_peers_by_weight():
    table = applicants(200).assign(w=lambda table: 1.0 * (table.area == "north"))
    settings = {"sample_weight": "w", **ABOUT, **SCORECARD, "features": {"income": "fake", "years": "none"}}
    other = table.assign(years=table.years.where(table.w > 0, table.years - 2))
    for more in ({"imitator_share": 0.5}, {"explanation": "peers"}):
        one, two = (gameable.run(data=each, **settings, **more).metrics for each in (table, other))
        assert one.movers.item() > 0
        assert one[LATER].to_numpy() == pytest.approx(two[LATER].to_numpy())


def test_a_sweep_keeps_the_fractions_of_single_runs():
    settings = {"data": weighted().assign(w=lambda table: table.w / 3), "sample_weight": "w", **ABOUT}
    for more in ({"imitator_share": 0.3}, {"capacity": 50}):  # in a block, and run by run
        for row in gameable.sweep(
            vary={"detection": [0.1, 0.9]}, replicates=2, **settings, **more
        ).runs.itertuples():
            alone = gameable.run(**settings, **more, detection=row.detection, seed=row.seed).metrics.iloc[0]
            assert (row.tp, row.gamed, row.welfare) == (alone.tp, alone.gamed, alone.welfare)


def test_nothing_shows_what_became_of_a_group_of_a_few_rows(tmp_path):
    table = applicants(200).assign(w=50)
    table.loc[:2, "area"] = "isle"
    result = gameable.run(data=table, group="area", sample_weight="w", rounds=2, **ABOUT)
    result.save(tmp_path / "run")
    isle = pd.read_csv(tmp_path / "run" / "groups.csv").query("group == 'isle'")
    assert isle.dropna(axis="columns", how="all").columns.tolist() == ["round", "group", "people"]
    assert "withheld" in str(result)
    assert not any(each.isdigit() for each in "".join(run_tables(result.model)[-1][1][2:]))
    drawn = {line.get_label() for axes in course_figure(result.model).axes for line in axes.lines}
    assert {each for each in drawn if each.startswith("Group")} == {"Group north", "Group south"}
