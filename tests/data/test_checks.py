"""A table or a rule that cannot support an answer is named, and a sound one raises no alarm."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gameable
from gameable.cli.init import command as init
from gameable.model.saving import write_scenario
from gameable.model.scenario import prepare
from gameable.views.run_text import run_tables

REAL = Path(__file__).resolve().parents[3] / "shared" / "data"
RANDOM, ROWS = np.random.default_rng(0), 600
LOANS = pd.DataFrame(
    {
        "income": RANDOM.lognormal(10, 0.4, ROWS).round(),
        "loan": RANDOM.lognormal(9, 0.5, ROWS).round(),
        "home value": RANDOM.lognormal(10.5, 0.5, ROWS).round(),
    }
)
GOOD = 2 * np.log(LOANS.income / LOANS.loan) - 1 + RANDOM.logistic(size=ROWS) > 0
LUCK = pd.Series(RANDOM.random(ROWS))
OUTCOME = {"label": "repaid", "favorable": True}


def on(**columns):
    return {"data": LOANS.assign(**columns, repaid=GOOD), **OUTCOME}


def named(concerns):
    return [(each.kind, each.columns[:1]) for each in concerns]


@pytest.mark.parametrize(
    ("column", "where"),
    [
        ((~GOOD ^ (LUCK < 0.02)).astype(int), "it is 1"),
        ((1000 * LUCK).where(~GOOD & (LUCK > 0.6), 0), "it is not 0"),
        (LUCK.where(GOOD), "it is blank"),
        (LUCK.where(~GOOD & (LUCK > 0.5)), "it is filled in"),
        ((10 + 10 * LUCK).where(GOOD, 999999), "it is blank"),
        (np.where(~GOOD & (LUCK > 0.5), "sold", np.where(LUCK < 0.2, "new", "kept")), "it is 'sold'"),
        (LUCK + 0.95 * GOOD, "it is at most"),
    ],
)
def test_a_column_that_gives_the_outcome_away_is_named(column, where):
    setup = prepare(None, on(after=column))
    assert named(setup.leaks) == [("leak", ("after",))]
    assert where in setup.notes[0]
    assert not setup.varied({"exclude": "after"}).concerns
    assert not setup.varied({"features": ["income", "after"]}).leaks


@pytest.mark.parametrize("seed", range(20))
def test_strong_honest_predictors_are_no_leaks(seed):
    random = np.random.default_rng(seed)
    rows = random.choice([40, 300, 5000])
    good = np.append([True, False], random.random(rows - 2) < random.choice([0.5, 0.8, 0.97]))
    score = 1.8 * good + random.normal(size=rows)  # an AUC of 0.9
    table = {
        "score": score,
        "band": (score + random.normal(size=rows)).round(),
        "town": random.integers(rows // 30 + 2, size=rows).astype(str),
        "sparse": random.exponential(size=rows) * (random.random(rows) < 0.05),
    }
    assert not prepare(None, {"data": pd.DataFrame(table).assign(repaid=good), **OUTCOME}).concerns


@pytest.mark.parametrize(
    ("file", "label", "favorable"),
    [("taiwan_default.csv.gz", "default payment next month", 0), ("SouthGermanCredit.asc", "kredit", 1)],
)
def test_real_clean_tables_raise_no_alarm(file, label, favorable):
    if not (REAL / file).exists():
        pytest.skip("The table is not here.")
    assert not gameable.run(data=REAL / file, label=label, favorable=favorable, benefit=0).concerns


def test_writing_a_scenario_does_not_vouch_for_a_leak(tmp_path):
    on(written_off=(~GOOD).astype(int))["data"].to_csv(table := tmp_path / "loans.csv", index=False)
    init(table, "repaid", "true", out=(starter := tmp_path / "loans.toml"))
    write_scenario(prepare(starter), 0, tmp_path)
    for scenario in (starter, tmp_path):
        assert named(prepare(scenario).leaks) == [("leak", ("written_off",))]
        assert not prepare(scenario, {"exclude": ["written_off"]}).concerns
    starter.write_text(starter.read_text().replace(', "written_off"]', "]"))
    assert not prepare(starter).leaks
    assert list(prepare(starter).guesses) == list(LOANS)


@pytest.mark.parametrize(
    ("formula", "digits"),
    [
        ("loan / income", 2),
        ("100 * loan / `home value`", 1),
        ("12 * loan / income", 12),
        ("income * loan", 0),
        ("income / 12", 0),
        ("income + loan", 0),
        ("`home value` - loan", 0),
        ("income + `home value` - loan", 0),
        ("income + 400", 0),
        ("0.17 * loan", 2),
        ("1.19 * loan", 2),
        ("loan / (income + `home value`)", 3),
        ("(income - loan) / `home value`", 2),
        ("100 * (income - loan) / income", 1),
    ],
)
def test_a_computed_column_is_found_and_follows_its_parents(formula, digits):
    figure = LOANS.eval(formula).round(digits).mask(LUCK < 0.05)
    result = gameable.run(**on(figure=figure))
    assert result.parameters.features["figure"].formula == formula
    assert named(result.concerns) == [("derived", ("figure",))]
    reported = result.people.filter(like="reported_").rename(columns=lambda name: name[9:])
    assert (reported.loan != LOANS.loan).any()
    assert (reported.eval(formula) - reported.figure).abs().max() <= 0.51 * 10.0**-digits + 1e-9


def test_a_formula_is_applied_only_where_it_holds_and_nothing_else_was_stated(tmp_path):
    ratio = LOANS.loan / LOANS.income
    patchy = prepare(None, on(ratio=ratio.where(LUCK > 0.08, LUCK + 1)))
    assert (patchy.parameters.features["ratio"].change, list(patchy.doubtful)) == ("none", ["ratio"])
    write_scenario(patchy, 0, tmp_path)
    assert (prepare(tmp_path).guesses, prepare(tmp_path).concerns) == (patchy.guesses, patchy.concerns)
    listed = prepare(None, {**on(ratio=ratio), "features": ["income", "loan", "ratio"]})
    assert listed.parameters.features["ratio"].formula == "loan / income"
    for otherwise in ({"change": "fake"}, {"formula": "none"}):
        free = prepare(None, {**on(ratio=ratio), "features": {"income": {}, "loan": {}, "ratio": otherwise}})
        assert free.source.schema.space.formulas is None
        assert "can move alone" in free.notes[0]
        write_scenario(free, 0, tmp_path)
        assert prepare(tmp_path).source.schema.space.formulas is None
    assert not prepare(None, {**on(ratio=ratio), "features.loan.formula": "ratio * income"}).concerns


def test_columns_that_are_mostly_one_value_are_not_computed_from_each_other():
    other, units = (RANDOM.integers(1, 30, ROWS) * (RANDOM.random(ROWS) < 0.04) for _ in range(2))
    assert not prepare(None, on(other=other, units=units + 1)).concerns


def test_a_small_group_is_named_and_compared_with_none():
    region = np.where(
        LOANS.index == (LOANS.income / LOANS.loan).argmin(), "isle", np.where(LUCK < 0.5, "a", "b")
    )
    result = gameable.run(**on(region=region), group="region", benefit=0)
    assert named(result.concerns) == [("small_group", ("region",))]
    assert "isle" not in str(result)
    rates = result.groups.set_index("group").acceptance_rate
    assert run_tables(result.model)[-1][-1][2] == f"{100 * abs(rates['a'] - rates['b']):.1f} pts"


@pytest.mark.parametrize(
    ("settings", "kinds", "words"),
    [
        ({"cutoff": 0.01}, ["rule"], "almost nobody"),
        ({"weights": {"loan": 1}, "threshold": 8000}, ["rule"], "no better"),
        ({"weights": {"loan": 1}, "threshold": 8000, "amount": "loan"}, ["rule"], "no better"),
        ({"fp_loss": 5}, ["cutoff"], "0.83"),
        ({"fp_loss": 5, "cutoff": 0.8}, [], ""),
    ],
)
def test_a_rule_that_is_not_worth_studying_is_named(settings, kinds, words):
    result = gameable.run(**on(), **settings)
    assert [each.kind for each in result.concerns] == kinds
    assert words in " ".join(result.notes)


def test_init_takes_a_model_and_proposes_formulas(tmp_path):
    import skops.io

    table = on(ratio=(LOANS.loan / LOANS.income).round(3))["data"]
    table.to_csv(tmp_path / "loans.csv", index=False)
    inputs = table[["income", "loan", "ratio"]]
    skops.io.dump(model := LogisticRegression(max_iter=500).fit(inputs, GOOD), tmp_path / "model.skops")
    init(tmp_path / "loans.csv", "repaid", "true", model=tmp_path / "model.skops", out=tmp_path / "s.toml")
    assert 'formula = "loan / income"' in (tmp_path / "s.toml").read_text()
    assert (gameable.run(tmp_path / "s.toml").people.accepted_before == model.predict(inputs)).all()
    with pytest.raises(gameable.InputError, match="The rule reads 'loan'"):
        prepare(tmp_path / "s.toml", {"exclude": "loan"})
