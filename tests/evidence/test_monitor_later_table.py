"""Reading a later table against a scenario's."""

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.batch.later import first_rule, read_later
from gameable.model.saving import write_scenario
from gameable.model.scenario import prepare


@pytest.fixture(scope="module")
def earlier():
    random = np.random.default_rng(0)
    income = random.normal(50, 10, 300)
    return pd.DataFrame(
        {
            "id": np.arange(300) + 1000,
            "income": income,
            "home": random.choice(["own", "rent"], 300),
            "repaid": (income + random.normal(0, 10, 300) > 50).astype(int),
        }
    )


@pytest.fixture(scope="module")
def read(earlier):
    setup = prepare(None, {"data": earlier, "label": "repaid", "features": {"income": {}, "home": {}}})
    return lambda later, **options: read_later(later, setup, first_rule(setup, 0), **options)


@pytest.mark.parametrize("settings", [{}, {"threshold_shift": 0.2}, {"capacity": 40}])
def test_first_rule_makes_the_first_decisions_of_a_run(earlier, settings):
    settings = {"data": earlier, "label": "repaid", **settings}
    setup = prepare(None, settings)
    rule = first_rule(setup, 3)
    people = read_later(earlier, setup, rule).people
    expected = gameable.run(seed=3, **settings).people["accepted_before"]
    assert rule.accepts(people, people.reported)[0].tolist() == expected.tolist()


def test_an_untidy_export_reads_like_the_clean_table(earlier, read, tmp_path):
    untidy = earlier.assign(home=earlier["home"].str.upper()).rename(columns={"income": " Income"})
    untidy.iloc[::-1].to_csv(tmp_path / "later.csv", sep=";", decimal=",", index=False)
    later = read(tmp_path / "later.csv", id="ID")
    assert later.earlier_rows.tolist() == list(range(299, -1, -1))
    assert later.frame["home"].tolist() == earlier["home"].tolist()[::-1]
    assert later.people.arrivals.values[0, ::-1, 0] == pytest.approx(earlier["income"])


def test_a_few_unscorable_rows_are_left_out_and_ids_still_match(earlier, read):
    later = earlier.astype({"id": object})
    later.loc[0, "home"], later.loc[1, "income"] = "boat", np.nan
    later.loc[2, "id"], later.loc[3, "id"] = "new", None
    found = read(later, id="id")
    assert found.earlier_rows.tolist() == [-1, -1, *range(4, 300)]
    assert "Left out 2 of" in found.notes[0]
    assert "'boat' in 'home'" in found.notes[0]
    assert "2 of the later table's 298 rows cannot be paired" in found.notes[1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="income"), "lacks 1 column that the rule reads: 'income'"),
        (lambda t: t.assign(income=["high", *t["income"][1:]]), "data row 1 has 'high'"),
        (lambda t: t.assign(income=np.nan), "'income' is empty"),
        (lambda t: t.assign(income=np.inf), "'income' is infinite"),
        (lambda t: t.assign(home="boat"), "no score for 300 of"),
        (lambda t: t.assign(id=[1001, *t["id"][1:]]), "later table repeats 1 ID in 'id', such as 1001"),
        (lambda t: t.assign(id=t["id"] + 5000), "No ID"),
        (lambda t: t.drop(columns="id"), "not in the later table"),
        (lambda t: t.iloc[:0], "no rows"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(earlier, read, spoil, message):
    with pytest.raises(gameable.InputError, match=message):
        read(spoil(earlier), id="id")


@pytest.mark.parametrize(
    ("id", "settings", "kept"), [("id", {}, True), ("id", {"exclude": "id"}, False), ("ssn", {}, False)]
)
def test_a_result_folder_pairs_by_id_or_asks_for_the_original(earlier, tmp_path, id, settings, kept):
    table = earlier.rename(columns={"id": id})
    write_scenario(prepare(None, {"data": table, "label": "repaid", **settings}), 0, tmp_path)

    def rows(**given):
        setup = prepare(tmp_path, given)
        return read_later(table[::-1], setup, first_rule(setup, 0), id=id).earlier_rows.tolist()

    if not kept:
        with pytest.raises(gameable.InputError, match="--set data=FILE"):
            rows()
    assert rows(**({} if kept else {"data": table})) == list(range(299, -1, -1))
