"""The result of `exposure`: its sums, its words, its folder and its command."""

import numpy as np
import pandas as pd
import pytest

import gameable
from gameable.cli import main

WEIGHTS = pd.Series({"income": 1.0, "debt": -2.0, "owner": 12.0})
FEATURES = {
    "income": {"min": 0, "blank": "fill", "check_cost": 3, "catch_rate": 0.8},
    "debt": {"min": 0, "check_cost": 40},
    "owner": {"change": "fake"},
}


def applicants(n=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.lognormal(4, 0.5, n), "debt": rng.lognormal(3, 0.5, n)})
    table["owner"], table["loan"], table["rows"] = (
        rng.integers(0, 2, n),
        rng.uniform(50, 150, n),
        rng.integers(1, 4, n),
    )
    table["good"] = (table[WEIGHTS.index] @ WEIGHTS + rng.normal(0, 30, n) > 25).astype(int)
    table.loc[:19, "income"] = np.nan
    return table


def found_in(table, **parameters):
    usual = {
        "label": "good",
        "favorable": 1,
        "weights": WEIGHTS.to_dict(),
        "threshold": 40,
        "features": FEATURES,
    }
    return gameable.exposure(table, **usual | parameters)


def test_losses_and_break_even_shares_equal_a_recount():
    table = applicants()
    found = found_in(table, amount="loan", sample_weight="rows", tp_gain=0.2, fp_loss=0.9, liar_risk=1.3)
    declined = table.iloc[found.people.person]

    def loss(admitted, risk=1.3):
        own = declined[np.asarray(admitted)]
        lent = own.loan * own.rows
        bad = min(1, risk * (lent * (1 - own.good)).sum() / lent.sum()) if len(own) else 0
        return lent.sum() * (0.9 * bad - 0.2 * (1 - bad))

    for row in found.table.itertuples():
        admitted = (found.people["size_with_switch" if row.switches else "size"] <= row.size).to_numpy()
        assert row.admitted == declined.rows[admitted].sum()
        assert row.loss == pytest.approx(loss(admitted))
    admitted = (found.people.size_with_switch <= 0.33).to_numpy()
    assert found.at(0.33, liar_share=0.05, liar_risk=9)["loss"] == pytest.approx(0.05 * loss(admitted, 9))

    admitted, fields = (found.people.size_with_switch <= 0.2).to_numpy(), found.fields.set_index("feature")
    for name, price, catches in (("income", 3, 0.8), ("debt", 40, 1)):
        again = found.verifying(name)
        left = (again.people.size_with_switch <= 0.2).to_numpy()
        assert fields.if_verified[name] == declined.rows[left].sum()
        assert again.people[f"reported_{name}"].equals(again.people[f"real_{name}"])
        checks = price * (table.rows.sum() - declined.rows.sum())
        gain_if_all_lie = catches * (loss(admitted) - loss(left)) - price * declined.rows[admitted].sum()
        expected = checks / gain_if_all_lie if gain_if_all_lie > 0 else np.inf
        assert fields.break_even_share[name] == pytest.approx(expected)
    assert np.isfinite(fields.break_even_share["income"])


def test_weights_count_as_repeated_rows():
    table = applicants().dropna()
    weighted, repeated = (
        found_in(table, sample_weight="rows"),
        found_in(table.loc[table.index.repeat(table.rows)]),
    )
    pd.testing.assert_frame_equal(weighted.table, repeated.table, check_dtype=False)


def test_doors_and_one_lie_in_words():
    table = applicants()
    found = found_in(table)
    declined = table.iloc[found.people.person]
    gap = 40 - declined[WEIGHTS.index].fillna(table.income.median()) @ WEIGHTS
    by_box = (declined.owner == 0) & (gap <= 12)
    by_blank = declined.income.isna() & (gap <= table.income.max() - table.income.median())
    assert set(map(tuple, found.doors.to_numpy())) == {
        ("owner", "give another value", by_box.sum()),
        ("income", "fill a blank", by_blank.sum()),
    }
    assert f"{by_blank.sum()} need only fill a blank, in income." in repr(found)
    person = (by_box & ~by_blank).idxmax()
    assert found.lie_of(person) == (
        f"Applicant {person} gets in by reporting owner as 1 instead of 0. Every other figure is true."
    )
    assert "no smaller lie works" in found.lie_of(person, switches=0)
    with pytest.raises(gameable.InputError, match="not among the declined"):
        found.lie_of(table.index.difference(declined.index)[0])
    with pytest.raises(gameable.InputError, match="from 0 to 1"):
        found.at(1.5)


def test_nothing_fakeable_nobody_declined_and_a_base_of_0_get_clear_answers(tmp_path):
    table = applicants().assign(arrears=0.0)
    fixed = found_in(
        table,
        features={name: {"change": "improve"} for name in ("income", "debt", "owner")},
        out=tmp_path / "a",
    )
    assert "No input can be faked" in repr(fixed)
    assert fixed.fields.empty
    assert fixed.proved
    assert not fixed.table.admitted_at_most.any()
    assert "declines nobody" in repr(found_in(table, threshold=-1e6, out=tmp_path / "b"))

    zeros = {"weights": {"arrears": 1}, "threshold": 1, "features": {"arrears": {}}}
    found = found_in(table, **zeros)
    assert np.isinf(found.people["size"]).all()
    assert "features.arrears.lie_base" in found.notes[0]
    given = found_in(table, **zeros, **{"features.arrears.lie_base": 4})
    np.testing.assert_allclose(given.people["size"], 0.25)
    with pytest.raises(gameable.InputError, match="lie_base"):
        found_in(table, **zeros, **{"features.arrears.lie_base": 0})


def test_without_outcomes_the_counts_stand_and_the_loss_is_unknown():
    found = found_in(applicants().drop(columns="good"), label=None, favorable=None)
    assert found.table.admitted.equals(found_in(applicants()).table.admitted)
    assert np.isnan(found.at()["loss"])
    assert "The loss is not known" in repr(found)


def test_an_unknown_outcome_counts_by_its_chance():
    table = applicants().assign(chance=np.linspace(0.1, 0.9, 300))
    table["good"] = table.good.where(table.index % 2 == 0)
    found = found_in(table, outcome="chance")
    own = table.iloc[found.people.person[found.admitted()]]
    assert found.at()["loss"] == pytest.approx((1 - 2 * own.good.fillna(own.chance)).sum())


@pytest.mark.parametrize(
    "policy", [{}, {"capacity": 30}, {"threshold_shift": 0.1}, {"anticipate": "rational"}, {"rounds": 3}]
)
def test_the_rule_is_the_one_that_a_run_publishes(policy):
    found, run = (
        gameable.exposure("transparency", **policy),
        gameable.run("transparency", **policy | {"rounds": 1}),
    )
    people = run.people
    assert found.people.person.tolist() == people.person[~people.accepted_before].tolist()
    lies = found.people[np.isfinite(found.people["size"])]
    assert len(lies)
    assert (lies.reported_x > people.start_x[~people.accepted_before].max()).all()
    assert (lies.reported_x <= people.start_x[people.accepted_before].min() + 1e-6).all()


def test_a_lottery_is_not_drawn_and_a_test_table_is_the_one_searched():
    table = applicants()
    drawn = found_in(table, lottery=0.3)
    assert drawn.table.equals(found_in(table).table)
    assert "lottery is not drawn" in drawn.notes[0]
    later = found_in(table, test_data=table.iloc[100:])
    assert (later.people.person + 100).tolist() == [each for each in drawn.people.person if each >= 100]


def test_an_institution_that_decides_by_itself_is_refused():
    class Strict(gameable.Institution):
        def classify(self, people, features):
            return features[..., 0] > 0.9

    with pytest.raises(gameable.InputError, match="decides by itself"):
        gameable.exposure("transparency", agent_classes=[Strict])


def test_the_command_replays_a_folder(tmp_path, capsys):
    steps = []
    found = found_in(
        applicants(), verified="debt", out=tmp_path / "first", progress=lambda *s: steps.append(s)
    )
    assert steps == [(done, len(steps) - 1) for done in range(len(steps))]
    with pytest.raises(SystemExit) as stop:
        main(["exposure", str(tmp_path / "first"), "--out", str(tmp_path / "again")])
    assert not stop.value.code
    assert "Taken as verified: debt" in capsys.readouterr().out
    for name in ("exposure.csv", "fields.csv", "doors.csv"):
        assert (tmp_path / "first" / name).read_text() == (tmp_path / "again" / name).read_text()
    assert pd.read_parquet(tmp_path / "again" / "people.parquet")["size"].equals(found.people["size"])


def test_the_sentences_tell_no_outcomes_of_a_few_rows():
    found = found_in(applicants(), verified=["income", "owner"], lie_size=0.05)
    assert 0 < found.admitted().sum() < 10
    assert "withheld" in repr(found)
    assert "the lender" not in repr(found)
    assert "go bad" not in repr(found)
