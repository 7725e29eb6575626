"""A result folder holds the columns that were used and a plain row key, and nothing that is personal."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gameable
from gameable.data.tables.identifiers import is_personal, is_row_key

ROWS = 240
RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.choice(np.arange(100_000_000, 900_000_000, 997), ROWS, replace=False)
COUNTED = np.arange(ROWS) * 3 + 500_000
TABLE = pd.DataFrame(
    {
        "customer_id": COUNTED,
        "income": RANDOM.normal(50, 10, ROWS),
        "dti": RANDOM.uniform(5, 60, ROWS),
        "loan": RANDOM.uniform(1, 9, ROWS),
        "town": RANDOM.choice(["north", "south"], ROWS),
        "Job": RANDOM.choice(["None at all", "Clerk"], ROWS),
        "name": [f"Person {row}" for row in range(ROWS)],
        "tax_number": NUMBERS,
    }
).assign(repaid=lambda table: (table.income + RANDOM.normal(0, 8, ROWS) > 48).astype(int))
BANK = {"data": TABLE, "label": "repaid", "favorable": 1}


def kept(folder):
    return set(pd.read_parquet(folder / "data.parquet").dropna(axis=1, how="all"))


def holds_a_tax_number(folder):
    texts = [
        pd.read_parquet(file).to_csv() if file.suffix == ".parquet" else file.read_text(errors="ignore")
        for file in folder.rglob("*.*")
    ]
    return any(str(number) in text for text in texts for number in (NUMBERS[0], NUMBERS.min(), NUMBERS.max()))


def test_numbers_that_identify_people_are_no_row_keys():
    names = """national_id NationalIDNumber passport_no PassportID tax_id TaxNumber ssn social_security_id CPF
        customer_ssn id_number Steuernummer Personalausweisnummer codice_fiscale pesel aadhaar_no phone_number
        drivers_license_id card_number numero_securite_sociale DNI"""
    columns = [pd.Series(COUNTED, name=name) for name in names.split()]
    assert [each.name for each in columns if is_row_key(each) or not is_personal(each)] == []
    social = [f"{n // 10**6}-{n // 10**4 % 100:02}-{n % 10**4:04}" for n in NUMBERS]
    for cells in (NUMBERS, social, [f"P{n}" for n in NUMBERS], [f"a{n}@example.org" for n in COUNTED]):
        assert not is_row_key(pd.Series(cells, name="customer_id"))
    assert not is_row_key(pd.Series(COUNTED, name="voter_id"))  # unknown, so in doubt


def test_a_lender_s_own_keys_are_row_keys_and_flags_are_not_personal():
    for name in ("id", "ID", "customerID", "loan_no", "SK_ID_CURR", "application number", "Kundennummer"):
        assert is_row_key(pd.Series(COUNTED, name=name)), name
        assert is_row_key(pd.Series([f"C{n:012}" for n in COUNTED], name=name)), name
    assert not is_personal(pd.Series(COUNTED % 2, name="has_passport"))
    assert not is_personal(pd.Series(COUNTED, name="social_security_income"))


@pytest.mark.parametrize("data", [TABLE, TABLE.set_index("tax_number")], ids=["column", "index"])
def test_a_guess_or_an_index_does_not_let_a_tax_number_in(data, tmp_path):
    gameable.run(**BANK | {"data": data}, track_people=True, out=tmp_path)
    assert kept(tmp_path) == set(TABLE) - {"name", "tax_number"}
    assert not holds_a_tax_number(tmp_path)


def test_a_table_is_not_stored_if_the_model_reads_a_tax_number(tmp_path):
    model = LogisticRegression().fit(TABLE[["income", "tax_number"]], TABLE.repaid)
    with pytest.warns(UserWarning, match="cannot be stored"):
        first = gameable.run(**BANK, learner=model, track_people=True, out=tmp_path)
    assert not holds_a_tax_number(tmp_path)
    with pytest.raises(gameable.InputError, match="identifies people in 'tax_number'"):
        gameable.run(tmp_path)
    assert gameable.run(tmp_path, data=TABLE).metrics.equals(first.metrics)


def test_every_column_that_was_used_is_kept_and_the_folder_replays(tmp_path):
    table = TABLE.assign(ratio=TABLE.loan / TABLE.income, size=TABLE.loan * 2, unused=TABLE.dti)
    first = gameable.run(
        **BANK | {"data": table},
        features={"income": "fake", "ratio": {"formula": "loan / income"}},
        knockouts=["dti > 45", "Job == 'None at all'"],
        amount="size",
        group="town",
        out=tmp_path,
    )
    assert kept(tmp_path) == set(table) - {"name", "tax_number", "unused"}
    assert gameable.run(tmp_path).people.equals(first.people)


def test_a_folder_with_weights_and_unknown_outcomes_replays(tmp_path):
    table = TABLE.assign(
        repaid=TABLE.repaid.where(TABLE.income > 42), N=1 + COUNTED % 4, Pd=TABLE.income / 100
    )
    first = gameable.run(
        **BANK | {"data": table}, features=["income"], sample_weight="n", outcome="pd", out=tmp_path
    )
    assert kept(tmp_path) == {"customer_id", "income", "repaid", "N", "Pd"}
    again = gameable.run(tmp_path)
    assert again.people.equals(first.people)
    assert again.metrics.equals(first.metrics)
    assert len(again.people) == ROWS


@pytest.mark.parametrize(
    ("vary", "columns"),
    [
        ({"group": ["town", "Job"]}, {"town", "Job"}),
        ({"amount": ["loan", "dti"]}, {"loan", "dti"}),
        ({"exclude": ["name", "dti"]}, set()),
    ],
)
def test_a_sweep_keeps_what_any_of_its_cells_reads(vary, columns, tmp_path):
    first = gameable.sweep(
        **BANK, features=["income"], vary=vary, replicates=1, workers=1, out=tmp_path / "a"
    )
    assert kept(tmp_path / "a") == {"customer_id", "income", "repaid", *columns}
    assert gameable.sweep(tmp_path / "a", workers=1).summary.equals(first.summary)


def test_an_audit_asks_about_weights_and_keeps_no_tax_number(tmp_path):
    table = TABLE.assign(weight=1 + COUNTED % 4)
    gameable.audit(table, label="repaid", favorable=1, features={"income": "fake"}, out=tmp_path)
    assert kept(tmp_path) == {"customer_id", "income", "repaid"}
    assert not holds_a_tax_number(tmp_path)
    assert "how many applicants each row stands for" in (tmp_path / "report.html").read_text()
