"""What inference must never let move or be faked, by name and by value, and the look-alikes that may."""

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.data.tables.inference import guess
from gameable.model.scenario import prepare

ROWS = 600
RANDOM = np.random.default_rng(0)
SCATTERED = RANDOM.choice(np.arange(200_000, 900_000), ROWS, replace=False)
MONEY = RANDOM.lognormal(9, 0.5, ROWS).round()
PAY = RANDOM.normal(30, 6, ROWS)
REPAID = (PAY + RANDOM.normal(0, 5, ROWS) > 30).astype(int)
SOME = RANDOM.random(ROWS) < 0.15


def part(name, values):
    found = guess(pd.Series(values, name=name))
    return found if isinstance(found, str) else found.feature.change


def on(**columns):
    return {
        "data": pd.DataFrame({"pay": PAY, **columns, "repaid": REPAID}),
        "label": "repaid",
        "favorable": 1,
    }


def test_identifiers_are_known_by_name_wherever_the_word_stands():
    names = """SK_ID_CURR LoanNr_ChkDgt custid CUSTNO acct_num Kundennummer Vertragsnr id_cliente num_contrat
        numero_de_cuenta ApplicationRef app_key_v2 IDCLIENTE klantnummer member-id cod_cliente row"""
    repeated = np.repeat(MONEY[: ROWS // 2], 2)  # nothing in these values gives them away
    assert {name for name in names.split() if part(name, repeated) != "It is an identifier."} == set()


@pytest.mark.parametrize(
    "values",
    [SCATTERED, RANDOM.permutation(3 * ROWS)[:ROWS] + 50, RANDOM.integers(10**9, 10**10, ROWS)],
    ids=["evenly spread", "crowded without a repeat", "long"],
)
def test_identifiers_are_known_by_their_values(values):
    assert part("zq", values) == "It is an identifier."
    assert part("house price", values) == "both"


def test_quantities_are_not_taken_for_identifiers():
    names = ["number of loans", "DAYS_ID_PUBLISH", "paid", "liquid", "social_security_income", "tax", "zq"]
    assert {name: part(name, MONEY) for name in names} == dict.fromkeys(names, "both")
    assert part("zq", RANDOM.lognormal(17, 0.1, ROWS).round()) == part("zq", 5 * np.arange(ROWS)) == "both"
    assert part("phone_bill", MONEY * 100) == part("zq", RANDOM.lognormal(13, 0.6, ROWS).round()) == "both"


def test_years_and_dates_in_numbers_are_fixed():
    years, months = RANDOM.integers(1985, 2024, ROWS), RANDOM.integers(1, 13, ROWS)
    for values in (years, np.where(SOME, 0, years), np.where(SOME, 9999, years), 100 * years + months):
        assert part("opened", values) == "none"
    assert part("BookingFY", years % 100) == "none"
    assert part("income_per_year", MONEY) == "both"


@pytest.mark.parametrize(
    ("name", "rest", "code", "is_code"),
    [
        ("job_start", -RANDOM.integers(30, 9000, ROWS), 365243, True),
        ("ratio", RANDOM.normal(0, 1, ROWS), -12345.0, True),
        ("months_at_bank", RANDOM.integers(0, 120, ROWS), 888, True),
        ("bureau", RANDOM.integers(450, 850, ROWS), 0, True),
        ("income", RANDOM.integers(450, 850, ROWS), 0, False),
        ("income", MONEY, MONEY.max() + 1000, False),  # a cap
    ],
)
def test_a_far_value_that_recurs_is_a_code(name, rest, code, is_code):
    feature = guess(pd.Series(np.where(SOME, code, rest), name=name)).feature
    assert feature.missing_codes == ((code,) if is_code else ())
    assert (feature.min <= code <= feature.max) != is_code


def test_the_loan_asked_for_is_chosen_and_never_faked():
    loans = """loan_amnt funded_amnt AMT_CREDIT LoanAmount Loan_Amount_Term Amount LOAN requested_amount hoehe
        Kreditbetrag Darlehenssumme laufzeit montant_du_pret importe_solicitado plazo term_months tenor
        duration_in_month loan_size"""
    others = (
        "long_term_debt other_loan_amount AMT_INCOME_TOTAL employment_duration savings_amount size months"
    )
    assert {name for name in f"{loans} {others}".split() if part(name, MONEY) == "improve"} == set(
        loans.split()
    )
    term = guess(pd.Series(np.where(SOME, 60, 36), name="term")).feature
    assert (term.change, term.min, term.max, term.step) == ("improve", 36, 60, 24)


def test_a_smaller_loan_is_a_real_one():
    result = gameable.run(**on(loan_amount=MONEY * (2 - REPAID)))
    assert (result.people.real_loan_amount < result.people.start_loan_amount).any()
    assert result.people.reported_loan_amount.equals(result.people.real_loan_amount)


@pytest.mark.parametrize("name", ["weight", "SampleWeight", "fnlwgt", "Gewicht", "w"])
def test_a_column_like_row_weights_is_asked_about(name):
    table = on(**{name: np.where(SOME, 1, 4)})

    def asked(**more):
        return [each.columns for each in prepare(None, table | more).concerns if each.kind == "weight"]

    assert name not in prepare(None, table).parameters.features
    assert asked() == asked(features=["pay"]) == asked(weights={"pay": 1, name: 1}, threshold=1) == [(name,)]
    assert asked(exclude=name) == asked(features=["pay", name]) == asked(sample_weight=name) == []


def test_the_question_about_weights_outlives_the_column(tmp_path):
    first = gameable.run(**on(weight=np.where(SOME, 1, 4)), out=tmp_path)
    assert "sample_weight" in first.notes[0]
    assert gameable.run(tmp_path).notes == first.notes


def test_feedback_is_exact_on_a_table_unless_a_scenario_says_otherwise(tmp_path):
    on()["data"].to_csv(tmp_path / "t.csv", index=False)

    def noise(lines):
        (tmp_path / "s.toml").write_text(f'data = "t.csv"\nlabel = "repaid"\nfavorable = 1\n{lines}')
        return prepare(tmp_path / "s.toml").parameters.feedback_noise

    assert prepare(None, on()).parameters.feedback_noise == noise("") == noise("format = 2") == 0
    assert noise("format = 1\nfeedback_noise = 0.2") == 0.2
    assert prepare().parameters.feedback_noise == 0.01
    with pytest.warns(UserWarning, match="written with format 1"):
        assert noise("format = 1") == 0.01


@pytest.mark.parametrize("formula", ["log(-pay)", "pay / 0", "(-pay) ** 0.5"])
def test_a_formula_that_never_has_a_value_is_refused(formula):
    with pytest.raises(gameable.InputError, match="no value in any row"):
        prepare(None, on(ratio=PAY / 2) | {"features": {"pay": "fake", "ratio": {"formula": formula}}})
