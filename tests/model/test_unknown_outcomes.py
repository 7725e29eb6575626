"""A lender knows outcomes only for those whom it accepted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lender_cases import ABOUT, CARD, INPUTS, SCORECARD, applicants, fitted, pipeline, true_chance
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import gameable
from gameable.data.tables.labels import NO_LABEL
from gameable.model.scenario import prepare

MODEL = {"learner": fitted(pipeline()), "favorable_class": 1, "cutoff": 0.65}


def booked(table, known=None):
    known = table.income + 2 * table.years >= 64 if known is None else known
    return table.assign(repaid=table.repaid.where(known))


def first_people(result):
    return result.model.history.latest.first.people


def xgboost():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=15, max_depth=2, n_jobs=1)
    return MODEL | {"learner": fitted(model)}


@pytest.mark.parametrize("rule", [lambda: MODEL, xgboost, lambda: {"learner": CARD, "threshold": 22}])
def test_the_declined_game_as_in_the_full_table(rule):
    table, settings = applicants(1500), ABOUT | rule()
    full = gameable.run(data=table, **settings)
    got = gameable.run(data=booked(table, full.people.accepted_before), **settings)
    assert got.people.gamed.equals(full.people.gamed)
    assert got.metrics.gamed.item() > 100
    assert got.people.outcome_known.equals(full.people.accepted_before)
    assert got.metrics.bad_rate_before.item() == full.metrics.bad_rate_before.item()
    assert got.metrics.bad_rate.item() == pytest.approx(full.metrics.bad_rate.item(), abs=0.05)


def test_the_chance_is_the_first_that_exists_and_is_named():
    table = booked(applicants())
    unknown = table.repaid.isna().to_numpy()
    score = (table.income + 2 * table.years).to_numpy()[:, None]
    on_score = LogisticRegression(C=1e9).fit(score[~unknown], table.repaid[~unknown]).predict_proba(score)
    by_model = MODEL["learner"].predict_proba(table[INPUTS])[:, 1]
    for settings, origin, expected, error in [
        (MODEL | {"outcome": "inferred"}, "outcome", 0.25, 0),
        (MODEL | {"outcome": true_chance}, "outcome", true_chance(table).to_numpy()[unknown], 1e-9),
        (MODEL, "model", by_model[unknown], 1e-9),
        (SCORECARD, "score", on_score[unknown, 1], 0.02),
    ]:
        result = gameable.run(data=table.assign(inferred=0.25), **ABOUT, **settings)
        found = result.model.setup.dataset.unknown_outcomes
        assert found.origin.tolist() == np.where(unknown, origin, "known").tolist()
        assert first_people(result).chance[0, unknown] == pytest.approx(expected, abs=error)
        assert ("extrapolates" in str(result)) == found.extrapolates == (origin == "score")
        assert found.sentence in result.assumptions


def test_a_booster_as_the_outcome_law_gets_its_own_categories():
    table = applicants(300)[["income", "area", "repaid"]]
    inputs = table[["income", "area"]].astype({"area": "category"})
    law = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1)
    law.fit(inputs, (table.area == "south") & (table.repaid == "yes"))
    south = (table.area == "south").to_numpy()  # so that the other level is in no batch of the unknown
    result = gameable.run(data=booked(table, ~south), outcome=law, label="repaid", favorable="yes")
    assert first_people(result).arrivals.chance[0, south] == pytest.approx(
        law.predict_proba(inputs)[south, 1]
    )


def test_a_model_without_probabilities_is_read_by_its_score():
    setup = prepare(None, {"data": booked(applicants()), **ABOUT, "learner": LinearSVC()})
    assert setup.dataset.unknown_outcomes.extrapolates


def test_a_column_of_chances_is_no_input_and_its_blanks_fall_to_the_model():
    table = booked(applicants()).drop(columns="area")
    table["inferred"] = np.where(table.repaid.isna() & (table.years > 9), 0.1, np.nan)
    result = gameable.run(data=table, label="repaid", favorable="yes", outcome="Inferred", cost_ratio=2)
    assert list(result.parameters.features) == INPUTS
    assert "fitted to the known outcomes alone" in str(result)
    assert set(result.model.setup.dataset.unknown_outcomes.origin) == {"known", "outcome", "model"}
    # Improving adds to the stated log odds what it adds to the model's.
    stated, people = table.inferred.notna().to_numpy(), result.people
    gain = sum(
        result.rules[f"weight_{name}"].item() * (people[f"real_{name}"] - people[f"start_{name}"])
        for name in INPUTS
    ).to_numpy()[stated]
    assert gain.max() > 0.1
    assert result.model.history.latest.people.chance[0, stated] == pytest.approx(expit(logit(0.1) + gain))


@pytest.mark.parametrize(("cell", "cause"), [(25, "not a probability"), ("high", "not a number")])
def test_a_bad_column_of_chances_is_refused(cell, cause):
    with pytest.raises(gameable.InputError, match=f"'inferred' is {cause}"):
        gameable.run(data=booked(applicants(50)).assign(inferred=cell), outcome="inferred", **ABOUT)


def test_an_outcome_rests_on_the_fixed_luck_before_and_after_improving():
    result = gameable.run(data=booked(applicants()), **ABOUT, **MODEL, detection=0.9, seed=3)
    before, after = first_people(result), result.model.history.latest.people
    unknown = ~before.outcome_known
    for people in (before, after):
        assert (people.qualified == (people.traits["luck"] < people.chance))[unknown].all()
    assert (after.qualified & ~before.qualified)[unknown].any()


@pytest.mark.parametrize("learner", ["logistic", "svm", "simplex-logistic", pipeline()])
def test_the_first_fit_and_the_outcome_law_are_those_of_the_known_rows(learner):
    table = booked(applicants(300), np.arange(300) % 3 > 0)
    known, settings = table.repaid.notna().to_numpy(), ABOUT | {"learner": learner, "standardize": False}
    got, alone = (gameable.run(data=each, **settings) for each in (table, table[known]))
    pd.testing.assert_frame_equal(got.rules, alone.rules, rtol=1e-6)
    assert first_people(got).chance[0, known] == pytest.approx(first_people(alone).chance[0], abs=0.03)


@pytest.mark.parametrize("more", [{}, {"selective_labels": True}, {"holdout": 0.3}, {"turnover": 0.5}])
def test_no_retraining_sees_a_drawn_outcome(more):
    table = booked(applicants(300)).assign(never=0.0, always=1.0)
    table.loc[table.repaid.notna(), ["never", "always"]] = np.nan
    settings = {"data": table, "rounds": 3, "retrain_every": 1, "cutoff": 0.7, **ABOUT, **more}
    never, always = (gameable.run(outcome=name, **settings) for name in ("never", "always"))
    assert never.rules.equals(always.rules)
    assert (never.metrics.fp > always.metrics.fp).all()


def test_leaks_are_judged_on_the_known_outcomes_and_include_what_only_loans_have():
    table = booked(applicants())
    table["collected"] = table.repaid.map({"yes": 0, "no": 1}).fillna(0)
    table["rate"] = np.where(table.repaid.isna(), np.nan, np.random.default_rng(0).uniform(4, 9, 600))
    setup = prepare(None, {"data": table, "label": "repaid", "favorable": "yes"})
    assert [each.columns for each in setup.concerns if each.kind == "leak"] == [("collected",), ("rate",)]


def test_a_fitted_rule_is_prepared_without_a_label_but_a_round_needs_chances():
    table = {"data": applicants(100)[INPUTS], "label": NO_LABEL}
    assert not gameable.run(**table, **MODEL).people.outcome_known.any()
    assert prepare(None, table | SCORECARD).source.size == 100
    for settings, cause in [(SCORECARD, "nothing says how likely"), ({}, "cannot be fitted without")]:
        with pytest.raises(gameable.InputError, match=cause):
            gameable.run(**table, **settings)


def test_new_applicants_without_any_outcome_are_judged_by_the_rule_of_past_ones():
    past, new = applicants(300), applicants(100, seed=1).assign(repaid=None)
    result = gameable.run(data=past, test_data=new, learner=pipeline(), **ABOUT)
    expected = pipeline().fit(past[INPUTS], past.repaid).predict_proba(new[INPUTS])[:, 1]
    assert first_people(result).chance[0] == pytest.approx(expected)


def test_a_sweep_gives_each_rule_its_own_chances():
    settings = {"data": booked(applicants(200)), **ABOUT}
    vary = {"learner": ["logistic", "svm"], "detection": [0.1, 0.9]}
    for row in gameable.sweep(vary=vary, replicates=2, **settings).runs.itertuples():
        alone = gameable.run(**settings, learner=row.learner, detection=row.detection, seed=row.seed)
        assert (row.fp, row.fn_before) == (alone.metrics.fp.item(), alone.metrics.fn_before.item())


def test_a_folder_replays_unknown_outcomes_chances_and_weights(tmp_path):
    table = booked(applicants(200)).assign(inferred=true_chance, count=np.arange(200) % 3 + 0.5)
    result = gameable.run(data=table, outcome="inferred", sample_weight="count", out=tmp_path / "a", **ABOUT)
    again = gameable.run(tmp_path / "a")
    assert again.people.equals(result.people)
    assert again.metrics.equals(result.metrics)


@pytest.mark.filterwarnings("ignore:.*was written with")
def test_a_format_1_folder_still_leaves_such_rows_out_and_says_so(tmp_path):
    folder = Path(__file__).parents[1] / "fixtures" / "format-1" / "undecided"
    result, kept = gameable.run(folder, out=tmp_path / "new"), pd.read_csv(folder / "metrics.csv")
    for each in (result, gameable.run(tmp_path / "new")):
        pd.testing.assert_frame_equal(each.metrics[kept.columns], kept, check_dtype=False, rtol=1e-6)
    assert any("Left out 18 of 80 rows" in note for note in result.notes)
