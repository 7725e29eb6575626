"""Reading a later table against a scenario's."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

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


def quarter(seed, rows=3000):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"pay": random.lognormal(3.4, 0.3, rows), "owed": random.beta(3, 6, rows)})
    return table.assign(repaid=(table.pay - 30 * table.owed + random.normal(0, 5, rows) > 20).astype(int))


def checked(later, earlier=None, id=None, **rule):
    rule = rule or {"weights": {"pay": 1, "owed": -30}, "threshold": 20}
    earlier = quarter(0) if earlier is None else earlier
    setup = prepare(
        None, {"data": earlier, "label": "repaid", "features": {"pay": "fake", "owed": "none"}, **rule}
    )
    return read_later(later, setup, first_rule(setup, 0), id=id, pair=False)


SOME = np.arange(3000) % 5 == 0


@pytest.mark.parametrize(
    ("spoil", "kinds"),
    [
        (lambda t: t.pay * 1.5, []),
        (
            lambda t: t.pay.mask((t.pay - 30 * t.owed).between(14, 20), np.ceil((20 + 30 * t.owed) / 5) * 5),
            [],
        ),
        (lambda t: t.pay * 12, ["unit"]),
        (lambda t: t.pay / 1000, ["unit"]),
        (lambda t: 30.0, ["collapsed"]),
        (lambda t: t.pay.mask(SOME, -999), ["code"]),
        (lambda t: t.pay.mask(SOME, 99999), ["code"]),
        (lambda t: t.pay.mask(SOME, 29.7), ["code"]),
        (lambda t: t.pay.mask(SOME, (t.pay / 5).round() * 5), ["rounding"]),
    ],
)
def test_a_change_of_recording_is_named_and_a_response_is_none(spoil, kinds):
    later = checked(quarter(1).assign(pay=spoil))
    assert [(each.kind, each.column) for each in later.changes] == [(kind, "pay") for kind in kinds]
    assert len(later.frame) == later.people.count == (2400 if kinds == ["code"] else 3000)
    if kinds == ["rounding"]:
        assert (later.changes[0].value, later.changes[0].share) == pytest.approx((5, 0.2), abs=0.01)


def test_more_blanks_and_a_table_of_accepted_loans_are_named():
    earlier = quarter(0).assign(pay=lambda t: t.pay.mask(t.index < 30))
    later = quarter(1).assign(pay=lambda t: t.pay.mask(SOME))
    assert [each.kind for each in checked(later, earlier, learner="logistic").changes] == ["blanks"]
    assert [each.kind for each in checked(quarter(1).query("pay - 30 * owed >= 20")).changes] == [
        "accepted_only"
    ]


def test_repeated_people_keep_their_first_row():
    later = quarter(1).assign(customer_id=range(3000))
    copied, again = (
        pd.concat([later, later[SOME]]),
        pd.concat([later, later[SOME].assign(pay=lambda t: t.pay + 1)]),
    )
    for found in (checked(copied), checked(again, id="customer_id")):
        assert found.frame["pay"].tolist() == later["pay"].tolist()
        assert "600 later rows repeated" in found.changes[0].sentence
    assert "give it as `id`" in checked(again).changes[0].sentence
    coarse = later.round({"pay": 0, "owed": 1})
    assert len(checked(coarse, quarter(0).round({"pay": 0, "owed": 1})).frame) == 3000


def test_blanks_that_a_model_refuses_are_left_out():
    model = LogisticRegression().fit(quarter(0)[["pay", "owed"]], quarter(0).repaid)
    later = checked(quarter(1).assign(pay=lambda t: t.pay.mask(t.index < 40)), learner=model)
    assert len(later.frame) == 2960
    assert "a blank in 'pay'" in later.notes[0]


def test_the_record_names_the_file_and_its_content(tmp_path):
    quarter(1).to_csv(tmp_path / "third.csv", index=False)
    digest = hashlib.sha256((tmp_path / "third.csv").read_bytes()).hexdigest()
    assert checked(tmp_path / "third.csv").given[1:] == ("third.csv", digest)
    assert len({checked(quarter(seed)).given.sha256 for seed in (1, 1, 2)}) == 2


def test_a_hidden_column_is_not_compared_and_a_response_through_its_follower_is_found():
    def table(seed):
        skill, noise, luck = np.random.default_rng(seed).normal(size=(3, 1500))
        return pd.DataFrame({"skill": skill, "score": skill + noise, "repaid": skill + luck > 0})

    features = {
        "skill": {"hidden": True, "change": "improve"},
        "score": {"change": "none", "follows": "skill"},
    }
    settings = {
        "data": table(0),
        "label": "repaid",
        "features": features,
        "weights": {"score": 1},
        "threshold": 0,
    }
    score = table(1)["score"]
    near = score.between(-0.3, 0)
    seen = gameable.monitor(later=score.mask(near, 0.01).to_frame(), **settings)
    assert seen.crossed.low < near.sum() < seen.crossed.high
    assert seen.fields["field"].tolist() == ["score"]


def test_a_column_named_by_a_numpy_number_is_called_by_that_number():
    names = dict(zip(["pay", "owed"], np.arange(2), strict=True))
    earlier, later = quarter(0).rename(columns=names), quarter(1).rename(columns=names)
    later.loc[::10, 1] = -999
    features = dict.fromkeys(names.values(), "fake")
    seen = gameable.monitor(later=later, data=earlier, label="repaid", features=features)
    assert seen.summary["changes"] == [{"kind": "code", "column": 1}]
    assert any(each.startswith("1 is -999 in 10%") for each in seen.findings)
